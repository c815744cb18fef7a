// Package state says what the committed entries of the log add up to: what each
// operation means, which rows it leaves, and how those rows are read. Package store
// keeps the rows, and says what a crash or a failing disk does to them.
//
// # Applying
//
// [State.Apply] writes the effects of whole entries and the index of the last in
// atomic batches, and does not sync. The outcome depends on the entries alone:
// not on how they are grouped into calls, on restarts, or on this node's clock.
//
// An entry holds batches. A batch is a step of a link (links.go, deliver.go, oneway.go), or
// independent writes, which take effect once however often they are sent
// (retries.go). A write is ops on one tree (operations.go) or on several
// (transactions.go), all or none. Each change
// to a tree is published as a record in the tree's feed (feed.go). An entry may
// also ask for chores: expiring keys, ending leases (leases.go), and collecting
// tombstones (graves.go). Last, it hands the keys that it has freed to their waiters (queues.go).
//
// A history tree has no feed, and no link ships it. Its writes, reads and chores are in history*.go.
//
// A batch may instead be upkeep, which changes no tree: a check of the copies, or a note of a backup (upkeep.go).
//
// A delivery may show that two sites wrote a key at once (concurrency.go, conflicts.go).
//
// # Levels
//
// An entry names the level whose rules apply it, and the rules find that in
// applier.level. A released level's rules never change, not even to mend a fault,
// because nodes of two releases apply the same log. That includes limits.go.
//
// StateMeta.format is the oldest format of dump that can hold the rows. It rises
// when an entry holds a batch that needs a later level, and never falls.
//
// # Rows
//
// Each value is a message from package messages. A name is a tree's, a site's or a key,
// after its length as a varint. An id is 4 bytes and other integers 8, big-endian.
//
//	02 tree               StoredTree
//	03 epoch lane         StoredLane
//	04 epoch name key     StoredIdempotency
//	05 site               LinkSettings
//	06 id                 StoredDictionary
//	07 name name number   an encoded Record of a tree, prepared by a site
//	08 deadline name key  a key that may expire then: empty, or the last pause as a varint if it was put off
//	09 name position row  StoredGrave
//	0a lease              StoredLease
//	0b lease 00 name key  empty: a key that goes with the lease
//	0b lease 01 name name value   the ticket of a waiter that does
//	0b lease 02 name key  empty: a key of a history tree that does
//	0c time lease         empty: a lease that may end then
//	0d name name          StoredQueue, for a tree's key
//	0d name name ticket   StoredWaiter
//	0e 00                 StoredConflicts
//	0e 01 number          StoredConflictListing
//	0e 02 name time writer key   Conflict
//	0f name revision index   StoredJournal, by its last change; an index is 4 bytes
//	10 name key           StoredValue, in an lww tree
//	11, 12, 13 name row   StoredCells, in a counter, set or register tree
//	14 name key           StoredHead, in a history tree
//	1e                    TreeDigests: the first that were reported in the latest check
//	1f name row           StoredVersion: the key as in a set, then its revision and index, inverted
//	20 generation name position   FeedRow, by its last position
//
// An epoch is ten minutes of the site's clock. Only the current one and the one
// before are kept, so that two range deletions expire all retry records.
//
// # Adding to it
//
// A kind of op is an entry in the table operations, which gives its level and its
// functions; put those in a file of their own. Clients check a write without this
// package, so model.OpsOf must list the kind under its modes, and
// messages.Write.Stores must know it if it adds to a tree.
//
// A mode is an entry in the table modes, and a type that implements rowRules. Its
// space follows from its number. Gets, scans, range deletes, watches and the check
// of dumps then work on it.
//
// A space of rows is a number and an entry in the table spaces, with its key in
// keys.go and a line above. Dumps carry it with no more work. Only a batch for which
// messages.Batch.Level gives the new level may write the first such row, since that
// is what raises the format. Conflicts and checks need none, because no backup holds them.
// If its rows can hold old values, list it in backup.go; if they belong to a tree, in digest.go.
//
// A field of StateMeta needs no code to be kept. It must stay zero at older levels.
package state
