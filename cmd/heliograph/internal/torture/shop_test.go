//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The link ships these too, so each site uses keys that have its name.
const stockTree, salesTree, lockTree, leaseTree = "stock", "sales", "locks", "leased"

// trade moves one item between two trees, neither of which may go below a bound. Their sum is always 0.
func (s *site) trade(random *rand.Rand) error {
	ctx, cancel := s.impatiently(random)
	defer cancel()
	const bound = -3
	amount := pick[int64](random, 1, -1)
	var txn kv.Txn
	txn.Counters(stockTree).Add(s.name, -amount, kv.AtLeast(bound))
	txn.Counters(salesTree).Add(s.name, amount, kv.AtLeast(bound))
	if _, err := s.client.Commit(ctx, &txn); err != nil && !errors.Is(err, kv.ErrConditionFailed) {
		return err
	}
	both := []kv.Ref{{Tree: stockTree, Key: s.name, Mode: kv.ModeCounter}, {Tree: salesTree, Key: s.name, Mode: kv.ModeCounter}}
	found, err := s.client.Read(ctx, both)
	if err != nil {
		return err
	}
	if stock, sales := found[0].Count, found[1].Count; stock+sales != 0 || min(stock, sales) < bound {
		s.failf("%s shows a part of a transaction, or has passed a bound: %d in stock and %d sold", s.name, stock, sales)
	}
	s.tally.add(checks, wholeTransactions, 1)
	return nil
}

// workUnderLock reads a number and writes the next, with no condition but the lock's.
func (s *site) workUnderLock(client *kv.Client) step {
	return func(*rand.Rand) error {
		ctx, cancel := context.WithTimeout(s.ctx, 4*time.Second)
		defer cancel()
		tree := client.Tree(lockTree)
		lock, err := tree.Lock(ctx, s.name, time.Second)
		if errors.Is(err, kv.ErrLocked) {
			return kv.ErrUnavailable
		} else if err != nil {
			return err
		}
		defer lock.Unlock(ctx) //nolint:errcheck // It goes with its TTL.
		entry, err := tree.Get(ctx, s.name+"/work")
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		before, _ := strconv.ParseInt(string(entry.Value), 10, 64) // An absent key is 0.
		if _, err := tree.Put(ctx, s.name+"/work", strconv.AppendInt(nil, before+1, 10), lock.Condition()); err != nil {
			return err
		}
		if _, again := s.lockedWork.LoadOrStore(before, true); again {
			s.failf("two holders of the lock at %s both wrote the number after %d", s.name, before)
		}
		s.tally.add(checks, exclusiveHolders, 1)
		return nil
	}
}

// outliveLease puts two keys under a lease that it never renews, and watches them come and go.
func (s *site) outliveLease(random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(s.ctx, 3*patience)
	defer cancel()
	ttl, began := between(random, 200*time.Millisecond, time.Second), time.Now()
	lease, err := s.client.Leases().Grant(ctx, ttl)
	if err != nil {
		return err
	}
	tree, prefix := s.client.Tree(leaseTree), fmt.Sprint(s.name, "/", lease, "/")
	var batch kv.Batch
	batch.Put(prefix+"a", nil, kv.WithLease(lease))
	batch.Put(prefix+"b", nil, kv.WithLease(lease))
	seen, written := "", false
	for change, err := range tree.Watch(ctx, kv.Prefix(prefix)) {
		if err == nil && !written {
			_, err = tree.Apply(ctx, &batch)
			written = true
		}
		switch {
		case errors.Is(err, kv.ErrTrimmed), errors.Is(err, kv.ErrNoSuchLease) && time.Since(began) >= ttl:
			return kv.ErrUnavailable
		case err != nil:
			return err
		case change.Kind != kv.ChangeProgress:
			seen += fmt.Sprint(change.Kind, " ", change.EndOfBatch, ";")
		}
		if change.Kind == kv.ChangeDelete && change.EndOfBatch {
			break
		}
	}
	if lasted := time.Since(began); lasted < ttl || seen != "put false;put true;delete false;delete true;" {
		s.failf("a lease of %v at %s lasted %v, and a watch of its keys saw %s", ttl, s.name, lasted, seen)
	}
	s.tally.add(checks, watchedLeases, 1)
	return nil
}
