package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	leasedLeft, leasedRight = secret + "local-leased-left", secret + "local-leased-right"
	locksTree, lockKey      = secret + "local-locks", secret + "lock"
)

// holding is the lease that a client keeps, if any.
type holding struct {
	lease uint64
	// waiter is the value with which it last joined the lock's queue.
	waiter string
}

func leasedKey(lease uint64) string { return fmt.Sprint(secret, lease) }

func leaseWrite(kind messages.Op_Kind, lease uint64, ttl time.Duration) *messages.Write {
	return &messages.Write{Ops: ops(&messages.Op{Kind: kind, Lease: lease, Ttl: uint64(ttl)})}
}

func (c *client) useLease() {
	if c.lease == 0 || c.chance(8) {
		// A lease that it had is left to end.
		c.write(leaseWrite(messages.Op_GRANT, 0, pick(c.world, 200*ms, 600*ms, 2*time.Second)), func(result *messages.BatchResult) {
			if c.holding = (holding{}); result != nil {
				c.lease = messages.LeaseID(result.FirstTime, result.Writer)
			}
		})
		return
	}
	c.write(c.leasedWrite(), func(result *messages.BatchResult) {
		if result != nil && isRefused(result) {
			c.holding = holding{}
		}
	})
}

func (c *client) leasedWrite() *messages.Write {
	leased := func(kind messages.Op_Kind, tree, key, value string) *messages.Write {
		next := op(kind, key, value)
		if next.Lease = c.lease; kind != messages.Op_PUT {
			next.Ttl = uint64(150 * ms)
		}
		return &messages.Write{Tree: tree, Ops: ops(next)}
	}
	switch choice := c.random.IntN(12); {
	case choice == 0:
		return leaseWrite(messages.Op_REVOKE, c.lease, 0)
	case choice < 3:
		key := leasedKey(c.lease)
		return transaction(leased(messages.Op_PUT, leasedLeft, key, secret), leased(messages.Op_PUT, leasedRight, key, secret))
	case choice == 3 && len(c.shared) > 0 && c.shared[0].mode == lww && (c.upheavals || c.allLinked()):
		return leased(messages.Op_PUT, c.shared[0].name, c.oneOf(looseKey), c.freshValue())
	case choice < 6:
		c.waiter = c.freshValue()
		return leased(messages.Op_WAIT, locksTree, lockKey, c.waiter)
	case choice == 6 && c.waiter != "":
		return leased(messages.Op_LEAVE, locksTree, lockKey, c.waiter)
	}
	return leaseWrite(messages.Op_RENEW, c.lease, 0)
}

// leaseBook is what a site's leases and its lock must do, by simulated time and the log's order alone.
type leaseBook struct {
	leases map[uint64]*leaseTerms
	// sentAt is when each batch was first sent, and electedAt when each term got its primary.
	sentAt    map[batchID]time.Duration
	electedAt map[uint64]time.Duration
	term      uint64
	// arrivals numbers the lock's waiters, and served is the last that was seen to hold it.
	arrivals map[string]int
	served   int
}

type leaseTerms struct {
	ttl, notBefore    time.Duration
	restored, hasKeys bool
}

func newLeaseBook() leaseBook {
	return leaseBook{
		leases: map[uint64]*leaseTerms{}, sentAt: map[batchID]time.Duration{}, electedAt: map[uint64]time.Duration{}, arrivals: map[string]int{},
	}
}

// enterTerm comes before the batches of an entry.
func (b *leaseBook) enterTerm(term uint64) {
	if term == b.term {
		return
	}
	b.term = term
	for _, l := range b.leases {
		if !l.restored {
			l.notBefore, l.restored = max(l.notBefore, b.electedAt[term]+l.ttl), true
		}
	}
}

func (n *node) enterLeases(id batchID, write *messages.Write, result *messages.BatchResult) {
	op := write.Ops[0]
	switch l := n.leases[op.Lease]; {
	case isRefused(result):
	case op.Kind == messages.Op_GRANT:
		ttl := time.Duration(op.Ttl)
		n.leases[messages.LeaseID(result.FirstTime, result.Writer)] = &leaseTerms{ttl: ttl, notBefore: n.sentAt[id] + ttl}
	case op.Lease == 0, op.Kind == messages.Op_LEAVE:
	case l == nil:
		n.fail("%s takes a write under a lease that has ended", n.name)
	case op.Kind == messages.Op_RENEW:
		l.notBefore, l.restored = n.sentAt[id]+l.ttl, false
	case op.Kind == messages.Op_REVOKE:
		l.notBefore, l.restored = 0, true
	case op.Kind == messages.Op_WAIT:
		n.arrivals[string(op.Value)] = len(n.arrivals) + 1
	case len(write.Trees) > 0:
		l.hasKeys = true
	}
}

func (n *node) checkLeases() {
	for _, id := range slices.Sorted(maps.Keys(n.leases)) {
		l, key := n.leases[id], []byte(leasedKey(id))
		found := must(n.disk.state.Lookup(&messages.LookupRequest{Lease: id, Keys: []*messages.ReadKey{{Tree: leasedLeft, Key: key}, {Tree: leasedRight, Key: key}}}))
		for _, entry := range found.Entries {
			if (entry.Time != 0) != (found.Lease != nil && l.hasKeys) {
				n.fail("at %s, a key has not gone together with its lease", n.name)
			}
		}
		if found.Lease != nil {
			continue
		}
		if n.now < l.notBefore {
			n.fail("%s ends a lease of %v that has %v to run", n.name, l.ttl, l.notBefore-n.now)
		}
		if delete(n.leases, id); l.restored && l.notBefore != 0 {
			n.Counts["lease ended after a failover"]++
		}
	}
}

func (n *node) checkLock() {
	holder := must(n.disk.state.Get(&messages.ReadKey{Tree: locksTree, Key: []byte(lockKey)}))
	switch arrival := n.arrivals[string(holder.GetValue())]; {
	case arrival > n.served:
		n.served = arrival
		n.Counts["lock handed over"]++
	case arrival != 0 && arrival < n.served:
		n.fail("%s gives the lock to waiter %d after waiter %d", n.name, arrival, n.served)
	}
}
