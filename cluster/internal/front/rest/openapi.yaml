openapi: 3.0.3
info:
  title: Heliograph
  version: '1'
  description: |
    A replicated, ordered key-value store. Any data node answers, and forwards to the primary
    what it must. A witness answers only the operations tagged `node`.

    An unknown query parameter or JSON field is a 400. Only after a 504, or no reply at all, may
    a failed write have taken effect. `x-access` is the least token that an operation needs;
    `admin` may do everything. A token with `trees=` gets a 403 for any other tree.
  license: {name: Apache-2.0}
servers:
  - url: ..
    description: The node that served this description.
security:
  - token: []
  - {}
tags:
  - {name: keys, description: 'Plain values, in trees of the mode `lww`.'}
  - {name: counters, description: Numbers to which every linked site may add.}
  - {name: sets, description: Sets in which an add beats a concurrent remove.}
  - {name: registers, description: Values that keep all concurrent writes.}
  - {name: history, description: Plain values in trees that keep their past.}
  - {name: leases, description: Keys and locks that go when their holder does.}
  - {name: trees, description: What works on a tree of any mode.}
  - {name: site, description: 'Members, failovers, backups and links.'}
  - {name: node, description: 'What any node answers by itself, a witness too.'}

paths:
  /v1/trees/{tree}/keys/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getKey
      tags: [keys]
      summary: Read a value
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '200':
          description: The value.
          headers:
            ETag: {$ref: '#/components/headers/ETag'}
            Heliograph-Expires: {description: 'When the key expires, if it does.', schema: {type: string, format: date-time}}
            Heliograph-Lease: {description: 'The lease that the key goes with, if any.', schema: {type: string}}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        '304': {description: The key still has the version in If-None-Match.}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putKey
      tags: [keys]
      summary: Store a value
      x-access: write
      parameters:
        - $ref: '#/components/parameters/ttl'
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteKey
      tags: [keys]
      summary: Delete a key, if it exists
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/keys:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listKeys
      tags: [keys]
      summary: List a page of keys
      x-access: read
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: One page, as of one moment.
          content: {application/json: {schema: {$ref: '#/components/schemas/KeyPage'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteKeys
      tags: [keys]
      summary: Delete a range of keys
      description: Takes a prefix, or else a start or an end. It is not atomic.
      x-access: write
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/min_copies'
      responses:
        '200': {$ref: '#/components/responses/Deleted'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/history/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getHistoryKey
      tags: [history]
      summary: Read a value, as it is or as it was
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '200':
          description: The value.
          headers:
            ETag: {$ref: '#/components/headers/ETag'}
            Heliograph-Revision: {description: The revision of the key's last put., schema: {type: integer, format: int64}}
            Heliograph-Created: {description: The revision of the put that made it., schema: {type: integer, format: int64}}
            Heliograph-Writes: {description: Its puts from that one on., schema: {type: integer, format: int64}}
            Heliograph-Lease: {description: 'The lease that the key goes with, if any.', schema: {type: string}}
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        '304': {description: The key still has the version in If-None-Match.}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putHistoryKey
      tags: [history]
      summary: Store a value, as a new revision
      x-access: write
      parameters:
        - $ref: '#/components/parameters/lease'
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteHistoryKey
      tags: [history]
      summary: Delete a key, if it exists
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
        - $ref: '#/components/parameters/If-Match'
        - $ref: '#/components/parameters/If-None-Match'
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/history:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listHistory
      tags: [history]
      summary: List a page of keys, as they are or as they were
      x-access: read
      parameters:
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: One page.
          headers:
            Heliograph-Revision: {description: The revision that is listed. Give it for the next page., schema: {type: integer, format: int64}}
          content: {application/json: {schema: {$ref: '#/components/schemas/KeyPage'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteHistoryKeys
      tags: [history]
      summary: Delete a prefix or a range of keys, as one revision
      x-access: write
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200': {$ref: '#/components/responses/Deleted'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/revisions:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: getRevisions
      tags: [history]
      summary: Say which revisions can be read
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: The first and the latest.
          content: {application/json: {schema: {$ref: '#/components/schemas/Revisions'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: compact
      tags: [history]
      summary: Give up the revisions before one
      x-access: write
      parameters:
        - $ref: '#/components/parameters/firstKept'
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200':
          description: The tree is compacted.
          content: {application/json: {schema: {$ref: '#/components/schemas/Revisions'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/counters/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getCounter
      tags: [counters]
      summary: Read a counter
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: The counter; an absent one is 0.
          content: {application/json: {schema: {$ref: '#/components/schemas/Counter'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: addToCounter
      tags: [counters]
      summary: Add to a counter
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/CounterChange'}}}
      responses:
        '200':
          description: The counter after the write.
          content: {application/json: {schema: {$ref: '#/components/schemas/Counter'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteCounter
      tags: [counters]
      summary: Delete a counter
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/counters:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listCounters
      tags: [counters]
      summary: List a page of counters
      x-access: read
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: One page, as of one moment.
          content: {application/json: {schema: {$ref: '#/components/schemas/CounterPage'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteCounters
      tags: [counters]
      summary: Delete a range of counters
      description: Takes a prefix, or else a start or an end. It is not atomic.
      x-access: write
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/min_copies'
      responses:
        '200': {$ref: '#/components/responses/Deleted'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/sets/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getSet
      tags: [sets]
      summary: Read a set, or ask whether it has a member
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
        - $ref: '#/components/parameters/member'
      responses:
        '200':
          description: The members, or with `member`, only `contains`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Set'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: changeSet
      tags: [sets]
      summary: Remove members, and then add others
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/SetChange'}}}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteSet
      tags: [sets]
      summary: Delete a set
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/sets:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listSets
      tags: [sets]
      summary: List a page of sets
      x-access: read
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: One page, as of one moment.
          content: {application/json: {schema: {$ref: '#/components/schemas/SetPage'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteSets
      tags: [sets]
      summary: Delete a range of sets
      description: Takes a prefix, or else a start or an end. It is not atomic.
      x-access: write
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/min_copies'
      responses:
        '200': {$ref: '#/components/responses/Deleted'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/registers/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getRegister
      tags: [registers]
      summary: Read a register
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: The concurrent values, oldest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/Register'}}}
        default: {$ref: '#/components/responses/Problem'}
    put:
      operationId: putRegister
      tags: [registers]
      summary: Replace the values that this site has seen
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody: {$ref: '#/components/requestBodies/Value'}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteRegister
      tags: [registers]
      summary: Delete a register
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/registers:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: listRegisters
      tags: [registers]
      summary: List a page of registers
      x-access: read
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/reverse'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: One page, as of one moment.
          content: {application/json: {schema: {$ref: '#/components/schemas/RegisterPage'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: deleteRegisters
      tags: [registers]
      summary: Delete a range of registers
      description: Takes a prefix, or else a start or an end. It is not atomic.
      x-access: write
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/start'
        - $ref: '#/components/parameters/end'
        - $ref: '#/components/parameters/min_copies'
      responses:
        '200': {$ref: '#/components/responses/Deleted'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/batch:
    parameters:
      - $ref: '#/components/parameters/tree'
    post:
      operationId: applyBatch
      tags: [trees]
      summary: Apply an atomic batch
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Batch'}}}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/txn:
    post:
      operationId: commit
      tags: [trees]
      summary: Apply an atomic batch over several trees
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Transaction'}}}
      responses:
        '200': {$ref: '#/components/responses/Written'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/read:
    post:
      operationId: read
      tags: [trees]
      summary: Read keys of several trees as of one moment
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Read'}}}
      responses:
        '200':
          description: One entry for each key, in order.
          content: {application/json: {schema: {$ref: '#/components/schemas/Found'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/leases:
    get:
      operationId: listLeases
      tags: [leases]
      summary: List the leases, in the order of their ids
      description: A page has at most 100. For the next, give the last one's id as `start_after`.
      x-access: read
      parameters:
        - $ref: '#/components/parameters/start_after'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: The leases that the token may use.
          content: {application/json: {schema: {$ref: '#/components/schemas/Leases'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: grantLease
      tags: [leases]
      summary: Grant a lease
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Grant'}}}
      responses:
        '200':
          description: The new lease.
          content: {application/json: {schema: {$ref: '#/components/schemas/Lease'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/leases/{id}:
    parameters:
      - $ref: '#/components/parameters/id'
    get:
      operationId: getLease
      tags: [leases]
      summary: Describe a lease
      x-access: read
      responses:
        '200':
          description: The lease, with `remaining` and `keys`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Lease'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: revokeLease
      tags: [leases]
      summary: End a lease, and delete its keys
      x-access: write
      parameters:
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200':
          description: The lease has ended.
          content: {application/json: {schema: {$ref: '#/components/schemas/Revoked'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/leases/{id}/renew:
    parameters:
      - $ref: '#/components/parameters/id'
    post:
      operationId: renewLease
      tags: [leases]
      summary: Have a lease last for its TTL from now
      x-access: write
      responses:
        '200':
          description: The lease.
          content: {application/json: {schema: {$ref: '#/components/schemas/Lease'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/locks/{key}:
    parameters:
      - $ref: '#/components/parameters/tree'
      - $ref: '#/components/parameters/key'
    get:
      operationId: getLock
      tags: [leases]
      summary: Name a lock's holder
      x-access: read
      responses:
        '200':
          description: The holder. A free lock is a 404.
          content: {application/json: {schema: {$ref: '#/components/schemas/Holder'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: acquireLock
      tags: [leases]
      summary: Take a lock, in order of arrival
      x-access: write
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Acquire'}}}
      responses:
        '200':
          description: The lock is held. After the wait it is a 409, `locked`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Holder'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: releaseLock
      tags: [leases]
      summary: Free a lock
      x-access: write
      parameters:
        - $ref: '#/components/parameters/fence'
        - $ref: '#/components/parameters/min_copies'
        - $ref: '#/components/parameters/Idempotency-Key'
      responses:
        '200':
          description: The lock is free. A fence that is no longer the holder's is a 409, `lock_lost`.
          content: {application/json: {schema: {$ref: '#/components/schemas/Released'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}/watch:
    parameters:
      - $ref: '#/components/parameters/tree'
    get:
      operationId: watch
      tags: [trees]
      summary: Follow a tree's changes
      x-access: read
      parameters:
        - $ref: '#/components/parameters/prefix'
        - $ref: '#/components/parameters/initial'
        - $ref: '#/components/parameters/revision'
        - $ref: '#/components/parameters/Last-Event-ID'
      responses:
        '200':
          description: |
            Server-sent events. `event` is `put`, `delete`, `expire`, `synced`, `progress` or `error`.
            `id` is the position. `data` is a Change or, for an error, a Problem.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees/{tree}:
    parameters:
      - $ref: '#/components/parameters/tree'
    delete:
      operationId: dropTree
      tags: [trees]
      summary: Drop a tree
      description: It is not atomic.
      x-access: write
      responses:
        '200':
          description: The tree is gone.
          content: {application/json: {schema: {$ref: '#/components/schemas/Dropped'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/trees:
    get:
      operationId: listTrees
      tags: [trees]
      summary: List the trees
      x-access: read
      parameters:
        - $ref: '#/components/parameters/stale'
      responses:
        '200':
          description: Each tree that has been written to.
          content: {application/json: {schema: {$ref: '#/components/schemas/Trees'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/members:
    get:
      operationId: listMembers
      tags: [site]
      summary: List the members
      x-access: read
      responses:
        '200':
          description: The members, as in the status.
          content: {application/json: {schema: {$ref: '#/components/schemas/Members'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: changeMember
      tags: [site]
      summary: Remove, promote or demote a member
      x-access: admin
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/MemberChange'}}}
      responses:
        '200':
          description: The change, once it is committed.
          content: {application/json: {schema: {$ref: '#/components/schemas/MemberChange'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/failover:
    post:
      operationId: failover
      tags: [site]
      summary: Hand over to a mirror
      x-access: admin
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Failover'}}}
      responses:
        '200':
          description: The new primary, once it serves.
          content: {application/json: {schema: {$ref: '#/components/schemas/Primary'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/backup:
    post:
      operationId: backup
      tags: [site]
      summary: Take a backup
      description: If the data does not fit a format that the caller reads, the answer is 409 `needs_upgrade`.
      x-access: backup
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/BackupRequest'}}}
      responses:
        '200':
          description: The backup. A failure midway breaks the connection.
          content: {application/octet-stream: {schema: {type: string, format: binary}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/verify:
    post:
      operationId: verify
      tags: [site]
      summary: Have every data node read through its copy now, and compare the copies
      description: It answers once each live data node has ended its part. What they find is no error. It needs level 2.
      x-access: admin
      parameters:
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: The outcome.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: '#/components/schemas/Check'
                  - type: object
                    required: [passed]
                    properties:
                      passed: {type: boolean, description: 'Every copy is sound, and all were compared and found the same.'}
        default: {$ref: '#/components/responses/Problem'}

  /v1/links:
    get:
      operationId: listLinks
      tags: [site]
      summary: List the links
      x-access: read
      responses:
        '200':
          description: Their settings, and how each stands.
          content: {application/json: {schema: {$ref: '#/components/schemas/Links'}}}
        default: {$ref: '#/components/responses/Problem'}
    post:
      operationId: changeLink
      tags: [site]
      summary: Add, remove, wait for, resolve or reverse a link
      x-access: admin
      parameters:
        - $ref: '#/components/parameters/timeout'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/LinkChange'}}}
      responses:
        '200':
          description: The request, once it is done.
          content: {application/json: {schema: {$ref: '#/components/schemas/LinkChange'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/conflicts:
    get:
      operationId: listConflicts
      tags: [site]
      summary: List the keys that this site and another wrote without seeing each other's write
      x-access: read
      parameters:
        - $ref: '#/components/parameters/trees'
        - $ref: '#/components/parameters/before'
        - $ref: '#/components/parameters/conflictLimit'
      responses:
        '200':
          description: A page, newest first. The one after the last is empty.
          content:
            application/json:
              schema:
                type: object
                required: [conflicts]
                properties:
                  conflicts: {type: array, items: {$ref: '#/components/schemas/Conflict'}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/drain:
    post:
      operationId: drain
      tags: [site]
      summary: Refuse writes, and wait for every link
      description: The site stays drained even if the wait fails.
      x-access: admin
      parameters:
        - $ref: '#/components/parameters/timeout'
      responses:
        '200':
          description: Every link has caught up.
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Problem'}
    delete:
      operationId: undrain
      tags: [site]
      summary: Take writes again
      x-access: admin
      responses:
        '200':
          description: The site takes writes.
          content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/status:
    get:
      operationId: status
      tags: [node]
      summary: Read this node's view of its site
      x-access: read
      parameters:
        - $ref: '#/components/parameters/brief'
      responses:
        '200':
          description: The status, whatever the health.
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        default: {$ref: '#/components/responses/Problem'}

  /metrics:
    get:
      operationId: metrics
      tags: [node]
      summary: Read the Prometheus metrics
      x-access: read
      responses:
        '200':
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

  /debug/pprof/{profile}:
    parameters:
      - $ref: '#/components/parameters/profile'
    get:
      operationId: profile
      tags: [node]
      summary: Take a profile of the node's process, for `go tool pprof`
      description: One is taken at a time; another meanwhile gets 429.
      x-access: admin
      parameters:
        - $ref: '#/components/parameters/seconds'
        - $ref: '#/components/parameters/debug'
      responses:
        '200':
          description: The profile.
          content:
            application/octet-stream: {schema: {type: string, format: binary}}
            text/plain: {schema: {type: string}}
        default: {$ref: '#/components/responses/Problem'}

  /healthz:
    get:
      operationId: alive
      tags: [node]
      summary: Ask whether the node runs
      x-access: none
      security: []
      responses:
        '200':
          description: It runs.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

  /readyz:
    get:
      operationId: ready
      tags: [node]
      summary: Ask whether the node is caught up and in touch with a primary
      x-access: none
      security: []
      parameters:
        - $ref: '#/components/parameters/role'
      responses:
        '200':
          description: It is.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

  /v1/openapi.yaml:
    get:
      operationId: describe
      tags: [node]
      summary: Read this description
      x-access: none
      security: []
      responses:
        '200':
          description: This description.
          content: {text/yaml: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

  /:
    get:
      operationId: dashboard
      tags: [node]
      summary: Open the dashboard
      x-access: none
      security: []
      responses:
        '200':
          description: The page, which asks for a token if the node does.
          content: {text/html: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: Needed if the node has tokens. An admin token may also write, and a write token may also read.

  parameters:
    brief:
      name: brief
      in: query
      description: Leave `links` empty. `linked_sites` still sums them up, and has the worst.
      schema: {type: boolean}
    profile:
      name: profile
      in: path
      required: true
      description: '`profile` is that of the CPU.'
      schema: {type: string, enum: [profile, heap, allocs, goroutine, threadcreate, block, mutex]}
    seconds:
      name: seconds
      in: query
      description: How long to profile the CPU.
      schema: {type: integer, minimum: 1, maximum: 300, default: 30}
    debug:
      name: debug
      in: query
      description: Asks for text. With 2, `goroutine` gives every stack.
      schema: {type: integer, minimum: 1, maximum: 2}
    tree:
      name: tree
      in: path
      required: true
      description: The tree's name.
      schema: {type: string, pattern: '^[A-Za-z0-9._-]{1,128}$'}
    key:
      name: key
      in: path
      required: true
      description: 1 to 4,096 bytes of any kind, percent-encoded.
      schema: {type: string, minLength: 1}
    stale:
      name: stale
      in: query
      description: Read this node's copy, even with no primary. Other reads are linearizable.
      schema: {type: boolean, default: false}
    prefix:
      name: prefix
      in: query
      description: Only keys that begin with this.
      schema: {type: string}
    start:
      name: start
      in: query
      description: Only keys from this one on.
      schema: {type: string}
    end:
      name: end
      in: query
      description: Only keys before this one.
      schema: {type: string}
    start_after:
      name: start_after
      in: query
      description: Go on after this key, in the direction of the listing.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most entries. A page also ends once it holds 4 MiB.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}
    revision:
      name: revision
      in: query
      description: In a history tree, the revision to read, or to watch from.
      schema: {type: integer, format: int64, minimum: 1}
    firstKept:
      name: before
      in: query
      required: true
      description: The first revision to keep.
      schema: {type: integer, format: int64, minimum: 1}
    conflictLimit:
      name: limit
      in: query
      description: The most conflicts. A page also ends once it holds 4 MiB.
      schema: {type: integer, minimum: 1, maximum: 10000, default: 100}
    before:
      name: before
      in: query
      description: The last `id` of the page before.
      schema: {type: integer, format: int64, minimum: 1}
    trees:
      name: trees
      in: query
      description: Globs of tree names, with commas between them.
      schema: {type: string}
    reverse:
      name: reverse
      in: query
      description: Last key first.
      schema: {type: boolean, default: false}
    member:
      name: member
      in: query
      description: Ask only about this member.
      schema: {type: string}
    initial:
      name: initial
      in: query
      description: Begin with the tree's present state.
      schema: {type: boolean, default: false}
    ttl:
      name: ttl
      in: query
      description: Remove the key after this long.
      schema: {$ref: '#/components/schemas/Duration'}
    lease:
      name: lease
      in: query
      description: Remove the key when this lease ends.
      schema: {type: string}
    id:
      name: id
      in: path
      required: true
      description: The lease's id.
      schema: {type: string}
    fence:
      name: fence
      in: query
      required: true
      description: What taking the lock gave.
      schema: {type: string}
    min_copies:
      name: min_copies
      in: query
      description: Acknowledge only with this many copies.
      schema: {type: integer, minimum: 1, maximum: 7}
    timeout:
      name: timeout
      in: query
      description: How long to wait, at most 1h. The default is 30s, and 1h for a check of the copies.
      schema: {$ref: '#/components/schemas/Duration'}
    role:
      name: role
      in: query
      description: Answer 200 only on the primary.
      schema: {type: string, enum: [primary]}
    If-Match:
      name: If-Match
      in: header
      description: Only if the key has this ETag or, with `*`, exists.
      schema: {type: string}
    If-None-Match:
      name: If-None-Match
      in: header
      description: For a write, `*` means only if the key is absent. For a read, an ETag.
      schema: {type: string}
    Idempotency-Key:
      name: Idempotency-Key
      in: header
      description: For 10 minutes, a repeat in this tree gets the first result, or 422 if it differs.
      schema: {type: string}
    Last-Event-ID:
      name: Last-Event-ID
      in: header
      description: Go on after this position. It overrides `initial`.
      schema: {type: string}

  headers:
    ETag:
      description: The key's version, in quotes.
      schema: {type: string}

  requestBodies:
    Value:
      description: The raw value, of at most 1 MiB, or 1.5 MiB in a history tree.
      content: {application/octet-stream: {schema: {type: string, format: binary}}}

  responses:
    Written:
      description: The write is acknowledged.
      headers:
        Heliograph-Copies: {description: The same as `copies`., schema: {type: integer}}
      content: {application/json: {schema: {$ref: '#/components/schemas/Result'}}}
    Deleted:
      description: How many keys were deleted.
      content:
        application/json:
          schema: {type: object, required: [deleted], properties: {deleted: {type: integer}}}
    Problem:
      description: An error, in the form of RFC 9457.
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}

  schemas:
    Duration:
      type: string
      description: A number with a unit, such as 500ms, 30s or 24h.
      example: 30s
    Key:
      type: object
      description: A key, as text or, if it is not UTF-8, in base64.
      properties:
        key: {type: string}
        key_base64: {type: string, format: byte}
    Value:
      type: object
      description: A value, as text or, if it is not UTF-8, in base64.
      properties:
        value: {type: string}
        value_base64: {type: string, format: byte}
    Bytes:
      description: A set's member or a register's value, as text or, if it is not UTF-8, in base64.
      oneOf:
        - type: string
        - {type: object, required: [value_base64], properties: {value_base64: {type: string, format: byte}}}
    Mode:
      type: string
      description: How linked sites' writes merge. A tree's first write fixes it.
      enum: [lww, counter, set, register, history]
    Result:
      type: object
      required: [version, copies]
      properties:
        version: {type: string}
        copies: {type: integer, description: The voting data nodes that held the write when it was acknowledged.}
        values: {type: array, items: {type: integer, format: int64}, description: 'For a batch of counters or a transaction, the counter after each add.'}
        revision: {type: integer, format: int64, description: A history tree's after the write.}
    Revisions:
      type: object
      required: [first]
      properties:
        first: {type: integer, format: int64}
        latest: {type: integer, format: int64, description: A compaction does not give it.}
    Entry:
      allOf:
        - $ref: '#/components/schemas/Value'
        - type: object
          properties:
            version: {type: string}
            expires: {type: string, format: date-time}
            lease: {type: string, description: Only a history tree's watch gives it.}
            revision: {type: integer, format: int64, description: 'In a history tree, that of the last put, or of the delete in a watch.'}
            created: {type: integer, format: int64, description: The revision of the put that made the key.}
            writes: {type: integer, format: int64, description: Its puts from that one on.}
    Counter:
      type: object
      required: [value]
      properties:
        value: {type: integer, format: int64}
    CounterChange:
      allOf:
        - $ref: '#/components/schemas/Bounds'
        - type: object
          required: [add]
          properties:
            add: {type: integer, format: int64}
            ttl: {$ref: '#/components/schemas/Duration'}
    Bounds:
      type: object
      description: What a counter must be after an add, or else nothing changes. They hold within a site.
      properties:
        at_least: {type: integer, format: int64}
        at_most: {type: integer, format: int64}
    Set:
      type: object
      properties:
        members: {type: array, items: {$ref: '#/components/schemas/Bytes'}}
        contains: {type: boolean}
    SetChange:
      type: object
      properties:
        add: {type: array, items: {$ref: '#/components/schemas/Bytes'}}
        remove: {type: array, items: {$ref: '#/components/schemas/Bytes'}}
    Register:
      type: object
      required: [values]
      properties:
        values: {type: array, items: {$ref: '#/components/schemas/Bytes'}}
    Page:
      type: object
      description: Pass `next`, or the bytes of `next_base64`, as `start_after` until there is neither.
      required: [next]
      properties:
        next: {type: string, nullable: true}
        next_base64: {type: string, format: byte}
    KeyPage:
      allOf:
        - $ref: '#/components/schemas/Page'
        - type: object
          required: [entries]
          properties:
            entries:
              type: array
              items: {allOf: [{$ref: '#/components/schemas/Key'}, {$ref: '#/components/schemas/Entry'}]}
    CounterPage:
      allOf:
        - $ref: '#/components/schemas/Page'
        - type: object
          required: [entries]
          properties:
            entries:
              type: array
              items: {allOf: [{$ref: '#/components/schemas/Key'}, {$ref: '#/components/schemas/Counter'}]}
    SetPage:
      allOf:
        - $ref: '#/components/schemas/Page'
        - type: object
          required: [entries]
          properties:
            entries:
              type: array
              items: {allOf: [{$ref: '#/components/schemas/Key'}, {$ref: '#/components/schemas/Set'}]}
    RegisterPage:
      allOf:
        - $ref: '#/components/schemas/Page'
        - type: object
          required: [entries]
          properties:
            entries:
              type: array
              items: {allOf: [{$ref: '#/components/schemas/Key'}, {$ref: '#/components/schemas/Register'}]}
    Batch:
      type: object
      required: [ops]
      properties:
        mode: {$ref: '#/components/schemas/Mode'}
        ops: {type: array, maxItems: 10000, items: {$ref: '#/components/schemas/Operation'}}
    Operation:
      description: |
        By the mode: `lww` (the default) has put, delete, check and touch; `counter` has add and delete;
        `set` has add, remove and delete; `register` has put and delete; `history`, in a batch only, has put,
        delete and check. Only `lww` and `history` take conditions. All but `history` take `if_lock`.
        They are tested against the trees as they were before the write. A `ttl` is for a put in `lww`,
        a touch, or a counter's add.
      allOf:
        - $ref: '#/components/schemas/Key'
        - $ref: '#/components/schemas/Value'
        - $ref: '#/components/schemas/Bounds'
        - type: object
          required: [op]
          properties:
            op: {type: string, enum: [put, delete, check, touch, add, remove]}
            lease: {type: string, description: For a put in `lww` or `history`.}
            if_lock: {type: string, description: The fence of a lock in any tree.}
            ttl: {$ref: '#/components/schemas/Duration'}
            if_version: {type: string}
            if_absent: {type: boolean}
            if_present: {type: boolean}
            amount: {type: integer, format: int64, description: What to add to a counter.}
            member: {$ref: '#/components/schemas/Bytes'}
    Place:
      type: object
      required: [tree]
      properties:
        tree: {type: string}
        mode: {$ref: '#/components/schemas/Mode'}
    Transaction:
      type: object
      required: [ops]
      properties:
        ops:
          type: array
          maxItems: 10000
          items: {allOf: [{$ref: '#/components/schemas/Place'}, {$ref: '#/components/schemas/Operation'}]}
    Read:
      type: object
      required: [keys]
      properties:
        keys:
          type: array
          maxItems: 1000
          items:
            allOf:
              - $ref: '#/components/schemas/Place'
              - $ref: '#/components/schemas/Key'
              - {type: object, properties: {member: {$ref: '#/components/schemas/Bytes'}}}
    Found:
      type: object
      required: [entries]
      properties:
        entries:
          type: array
          items:
            allOf:
              - $ref: '#/components/schemas/Key'
              - type: object
                required: [tree, present]
                properties:
                  tree: {type: string}
                  present: {type: boolean, description: 'The key exists, or the set has the member.'}
              - anyOf: [{$ref: '#/components/schemas/Entry'}, {$ref: '#/components/schemas/Counter'}, {$ref: '#/components/schemas/Register'}]
    Grant:
      type: object
      required: [ttl]
      properties:
        ttl: {$ref: '#/components/schemas/Duration'}
    Lease:
      type: object
      required: [id, ttl]
      properties:
        id: {type: string}
        ttl: {$ref: '#/components/schemas/Duration'}
        remaining: {$ref: '#/components/schemas/Duration'}
        keys: {type: integer}
    Leases:
      type: object
      required: [leases]
      properties:
        leases:
          type: array
          items:
            allOf:
              - $ref: '#/components/schemas/Lease'
              - type: object
                required: [holds]
                properties:
                  holds: {type: array, items: {$ref: '#/components/schemas/Hold'}, description: Up to five.}
    Hold:
      type: object
      description: A key that has a lease, or a lock that a lease holds or waits for.
      required: [kind, tree]
      properties:
        kind: {type: string, enum: [key, lock, wait]}
        tree: {type: string}
        key: {type: string}
        key_base64: {type: string, format: byte, description: In place of a key that is not UTF-8.}
        holder: {type: string}
        waiters: {type: integer}
    Revoked:
      type: object
      required: [revoked]
      properties:
        revoked: {type: string, description: The lease's id.}
    Acquire:
      type: object
      required: [lease]
      properties:
        lease: {type: string}
        holder: {type: string, description: 'A name for people, of up to 256 bytes.'}
        wait: {$ref: '#/components/schemas/Duration'}
    Holder:
      type: object
      description: A lock that Go's `Tree.Lock` took has no lease or fence.
      required: [holder]
      properties:
        holder: {type: string}
        lease: {type: string}
        fence: {type: string, description: 'Of one lock''s fences, the later sorts after.'}
    Released:
      type: object
      required: [released]
      properties:
        released: {type: string, description: The fence.}
    Change:
      description: The data of a watch's event. For counters, sets and registers, `delta` takes the value's place.
      allOf:
        - $ref: '#/components/schemas/Key'
        - $ref: '#/components/schemas/Entry'
        - type: object
          properties:
            delta: {$ref: '#/components/schemas/Delta'}
            end_of_batch: {type: boolean}
    Delta:
      type: object
      required: [mode, cells]
      properties:
        mode: {$ref: '#/components/schemas/Mode'}
        member: {$ref: '#/components/schemas/Bytes'}
        cells: {type: array, items: {$ref: '#/components/schemas/Cell'}}
    Cell:
      allOf:
        - $ref: '#/components/schemas/Value'
        - type: object
          required: [writer, live]
          properties:
            writer: {type: string}
            live: {type: boolean}
            count: {type: integer, format: int64}
    Trees:
      type: object
      required: [trees]
      properties:
        trees: {type: array, items: {$ref: '#/components/schemas/Tree'}}
    Tree:
      type: object
      required: [name, mode, keys, bytes, approximate]
      properties:
        name: {type: string}
        mode: {$ref: '#/components/schemas/Mode'}
        keys: {type: integer, format: int64, description: Each member of a set counts as one.}
        bytes: {type: integer, format: int64}
        approximate: {type: boolean, description: 'The tree is large, so `keys` and `bytes` are estimates.'}
    Dropped:
      type: object
      required: [dropped]
      properties:
        dropped: {type: string, description: The tree's name.}

    Status:
      type: object
      required: [name, site, role, term, primary, health, reason, advice, ready, level, warnings, members, links, linked_sites, drained, writes, elections, disk, last_backup, check]
      properties:
        name: {type: string, description: The node that answered.}
        site: {type: string}
        role: {$ref: '#/components/schemas/Role'}
        term: {type: integer, format: int64}
        primary: {type: string, description: Empty while the node is in touch with none.}
        health: {type: string, enum: [unavailable, single, exposed, degraded, protected]}
        reason: {type: string, description: Why the health is not `protected` or `single`.}
        advice: {type: string, description: What to do about the reason.}
        ready: {type: boolean}
        level: {type: integer, description: 'The rules that the site runs by: 1 for release 1''s, and 2 once every member supports them. 0 while the node is joining.'}
        warnings: {type: array, items: {type: string}}
        members: {type: array, items: {$ref: '#/components/schemas/Member'}}
        links: {type: array, items: {$ref: '#/components/schemas/LinkStatus'}}
        linked_sites: {type: array, items: {$ref: '#/components/schemas/LinkedSite'}}
        drained: {type: boolean}
        writes: {type: integer, format: int64, description: 'All that the primary has applied; 0 while there is none.'}
        elections: {type: array, items: {$ref: '#/components/schemas/Election'}, description: 'The latest that this node saw, newest first.'}
        disk: {$ref: '#/components/schemas/Disk'}
        last_backup: {type: string, format: date-time, nullable: true, description: 'The moment of the latest backup, or one of the last minute''s while an archive keeps up. A witness knows of none.'}
        check: {allOf: [{$ref: '#/components/schemas/Check'}], nullable: true, description: 'The latest, if there has been one. A witness knows of none.'}
    Check:
      type: object
      description: Each data node's reading of its own copy, and their comparing of what they read.
      required: [number, began, copies, differ, trees]
      properties:
        number: {type: integer, format: int64}
        began: {type: string, format: date-time}
        copies: {type: array, items: {$ref: '#/components/schemas/Copy'}}
        differ: {type: boolean, description: 'Sound copies did not hold the same, when they were last compared.'}
        trees: {type: array, items: {type: string}, description: 'Up to eight in which they did not, of those that the token covers.'}
    Copy:
      type: object
      required: [name, state, damage, digest]
      properties:
        name: {type: string}
        state: {type: string, enum: [checking, sound, damaged, absent]}
        damage: {type: string, description: 'What the node last found wrong, in this check or an earlier one.'}
        digest: {type: string, description: The same for copies that hold the same; empty for one that was not compared.}
    Disk:
      type: object
      description: What the answering node's state takes on its disk, in three parts, and what is left there.
      required: [live_bytes, reclaimable_bytes, pinned_bytes, free_bytes]
      properties:
        live_bytes: {type: integer, format: int64}
        reclaimable_bytes: {type: integer, format: int64, description: 'Deleted or overwritten, as of the last quiet moment.'}
        pinned_bytes: {type: integer, format: int64, description: Needed only by open scans and backups.}
        free_bytes: {type: integer, format: int64}
    Role:
      type: string
      enum: [primary, mirror, witness, replica, standby, joining]
    Election:
      type: object
      required: [term, primary, at, gap_ms]
      properties:
        term: {type: integer, format: int64}
        primary: {type: string}
        at: {type: string, format: date-time}
        gap_ms: {type: integer, format: int64, nullable: true, description: Since the node last heard from the primary before; null for the first.}
    Members:
      type: object
      required: [members]
      properties:
        members: {type: array, items: {$ref: '#/components/schemas/Member'}}
    Member:
      type: object
      description: What is not known is null.
      required: [name, id, address, api, role, state, silence, version, max_level, lag_writes, lag_ms, last_update, alert]
      properties:
        name: {type: string}
        id: {type: string, description: Names the member's data directory.}
        address: {type: string, description: Its peer address.}
        api: {type: string, description: 'The URL of its API and dashboard; empty if it has none, or that is not known.'}
        etcd: {type: string, description: 'The URL at which it speaks etcd''s protocol, if it is known to.'}
        role: {$ref: '#/components/schemas/Role'}
        state: {type: string, enum: [active, suspected, failed, recovering]}
        silence: {type: string, enum: [none, dead, cut_off], description: '`dead` if a majority cannot reach it; `cut_off` if others do, but not the node that answered.'}
        version: {type: string}
        max_level: {type: integer, description: The highest level that it supports; 0 if it has not been heard from.}
        lag_writes: {type: integer, format: int64, nullable: true}
        lag_ms: {type: integer, format: int64, nullable: true}
        last_update: {type: string, format: date-time, nullable: true}
        alert: {type: string, enum: [none, warning, critical, slow]}
        seeding: {$ref: '#/components/schemas/Seeding'}
    Seeding:
      type: object
      description: A snapshot on its way to a member.
      required: [sent_bytes, percent]
      properties:
        sent_bytes: {type: integer, format: int64}
        percent: {type: integer}
    BackupRequest:
      type: object
      properties:
        format:
          type: integer
          format: int64
          minimum: 1
          default: 1
          description: The newest format that the caller reads. The backup is in the newest that the site's level also allows. Format 2 is compressed.
        recipients:
          type: array
          minItems: 1
          maxItems: 32
          items: {type: string}
          description: Public keys of age's, to which the backup is encrypted.
    MemberChange:
      type: object
      required: [action, name]
      properties:
        action: {type: string, enum: [remove, promote, demote]}
        name: {type: string}
    Failover:
      type: object
      properties:
        to: {type: string, description: A mirror's name. The default is the best one.}
    Primary:
      type: object
      required: [primary]
      properties:
        primary: {type: string}
    Links:
      type: object
      required: [links, status, drained]
      properties:
        links: {type: array, items: {$ref: '#/components/schemas/Link'}}
        status: {type: array, items: {$ref: '#/components/schemas/LinkStatus'}}
        drained: {type: boolean}
    Link:
      type: object
      required: [site, addresses, trees, elide]
      properties:
        site: {type: string}
        addresses: {type: array, items: {type: string}}
        trees: {type: array, items: {type: string}, description: Globs of the two-way trees.}
        send: {type: array, items: {type: string}, description: Globs of the trees that only this site writes.}
        receive: {type: array, items: {type: string}, description: Globs of the trees that only the other site writes.}
        reversals: {type: array, items: {$ref: '#/components/schemas/Reversal'}, description: 'They override `send` and `receive`, newest first.'}
        elide: {type: boolean}
    Reversal:
      type: object
      required: [trees, writer, done]
      properties:
        trees: {type: string, description: A glob.}
        writer: {type: string}
        done: {type: boolean, description: The other site is known to have it too.}
    Conflict:
      allOf:
        - $ref: '#/components/schemas/Key'
        - type: object
          required: [id, tree, found, won, lost]
          properties:
            id: {type: integer, format: int64}
            tree: {type: string}
            found: {type: string, format: date-time}
            won: {$ref: '#/components/schemas/ConflictingWrite'}
            lost:
              description: It has no value if it was a delete, or if too many large values lost at once.
              allOf:
                - $ref: '#/components/schemas/ConflictingWrite'
                - $ref: '#/components/schemas/Value'
    ConflictingWrite:
      type: object
      required: [site, time, version, deleted]
      properties:
        site: {type: string}
        time: {type: string, format: date-time}
        version: {type: string}
        deleted: {type: boolean}
    LinkedSite:
      type: object
      description: How the shipping of all trees to one site stands.
      required: [site, state, reason, trees, lag_writes, lag_ms, waiting_tombstones, conflicts, worst]
      properties:
        site: {type: string}
        state: {type: string, enum: [connecting, seeding, streaming, blocked], description: That of the tree which stands worst.}
        reason: {type: string}
        trees: {type: object, additionalProperties: {type: integer}, description: How many trees are in each state.}
        lag_writes: {type: integer, format: int64, nullable: true, description: 'The records that the site has not confirmed, also while the link is down. Null if the primary gave no report.'}
        lag_ms: {type: integer, format: int64, nullable: true, description: The age of the oldest of them.}
        waiting_tombstones: {type: integer, format: int64}
        conflicts: {type: integer, format: int64}
        worst: {type: array, items: {$ref: '#/components/schemas/LinkStatus'}, description: 'Up to 20 trees, worst first.'}
    LinkStatus:
      type: object
      description: How the shipping of one tree to one site stands. What is not known is null.
      required: [site, tree, state, reason, lag_writes, lag_ms, wire_version, dictionary]
      properties:
        site: {type: string}
        tree: {type: string, description: Empty in the one row of a link that covers no tree yet.}
        state: {type: string, enum: [connecting, seeding, streaming, blocked, local]}
        reason: {type: string}
        lag_writes: {type: integer, format: int64, nullable: true}
        lag_ms: {type: integer, format: int64, nullable: true}
        wire_version: {type: integer}
        dictionary: {type: integer, format: int64, description: The id of the compression dictionary; 0 for none.}
        waiting_tombstones: {type: integer, format: int64}
        writer: {type: string, description: The site that writes a one-way tree; empty if both do.}
        conflicts: {type: integer, format: int64, description: How many the other site's records have ever shown.}
        raw_bytes: {type: integer, format: int64, description: 'What was sent, before compression.'}
        wire_bytes: {type: integer, format: int64, description: 'The same, after it.'}
    LinkChange:
      type: object
      required: [action, site]
      properties:
        action: {type: string, enum: [add, remove, wait, resolve, reverse]}
        site: {type: string}
        addresses: {type: array, items: {type: string}, description: 'For add, the other site''s peer addresses.'}
        trees: {type: array, items: {type: string}, description: 'For add, resolve and reverse, globs of tree names. In add they are two-way.'}
        send: {type: array, items: {type: string}, description: 'For add, globs of the trees that only this site writes.'}
        receive: {type: array, items: {type: string}, description: 'For add, globs of the trees that only the other site writes.'}
        force: {type: boolean, description: 'For reverse, take the trees from a site that is gone.'}
        elide: {type: boolean, description: 'For add, ask before sending a large value whether the other site has it.'}
        how: {type: string, enum: [merge, discard-local], description: For resolve.}
    Drain:
      type: object
      required: [drained]
      properties:
        drained: {type: boolean}
        unshipped: {type: array, items: {type: string}, description: The trees that no link ships.}
    Problem:
      description: Go by `code`, which is stable. A failed condition also has its key, and in a batch or a transaction its tree.
      allOf:
        - $ref: '#/components/schemas/Key'
        - type: object
          required: [type, title, status, code, detail]
          properties:
            type: {type: string}
            title: {type: string}
            status: {type: integer}
            code: {$ref: '#/components/schemas/ProblemCode'}
            detail: {type: string}
            tree: {type: string}
    ProblemCode:
      type: string
      enum: [
        invalid, unauthorized, forbidden, not_found, no_such_member, no_such_link, no_such_route, method_not_allowed,
        timeout, refused, wrong_mode, overflow, trimmed, condition_failed, too_large, unsupported_encoding,
        idempotency_mismatch, overloaded, no_such_lease, locked, lock_lost, read_only, compacted, future_revision,
        internal, unavailable, drained, witness, not_ready, unknown_outcome, no_space, needs_upgrade]
