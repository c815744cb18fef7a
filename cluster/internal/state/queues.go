package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A lock is an ordinary key, and those who wait for it form a queue. However the key goes,
// the same entry puts it again with the first waiter's value, and a short TTL. A waiter that
// is alive sees that in the feed, and claims the lock by putting the key for itself.

type treeKeyPair struct{ tree, key string }

func queueKey(tree string, key []byte) []byte {
	return appendName(appendName([]byte{spaceQueues}, tree), string(key))
}

func waiterKey(tree string, key []byte, ticket uint64) []byte {
	return binary.BigEndian.AppendUint64(queueKey(tree, key), ticket)
}

func waiterMemberKey(tree string, key []byte, w *messages.StoredWaiter) []byte {
	return memberKey(w.Lease, waiterMember, tree, append(appendName(nil, string(key)), w.Value...))
}

// readQueue returns an empty queue if a key has none. The tree may be nil.
func (a *applier) readQueue(t *tree, key []byte) (queue *messages.StoredQueue, err error) {
	if queue = new(messages.StoredQueue); t != nil && t.Queues > 0 {
		_, err = a.batch.Get(queueKey(t.name, key), queue.UnmarshalVT)
	}
	return queue, err
}

// findTicket returns 0 if there is no such waiter.
func (a *applier) findTicket(tree string, key []byte, w *messages.StoredWaiter) (ticket uint64, err error) {
	_, err = a.batch.Get(waiterMemberKey(tree, key, w), func(row []byte) error {
		_, err := binary.Decode(row, binary.BigEndian, &ticket)
		return err
	})
	return ticket, err
}

// lookAtLock reports whether a key is absent, and whether it has a waiter's value.
func (a *applier) lookAtLock(tree string, op *messages.Op) (free, held bool, err error) {
	free = true
	_, err = a.inspectValue(tree, op.Key, func(value []byte) { free, held = false, bytes.Equal(value, op.Value) })
	return free, held, err
}

// wait does nothing if the waiter has its place already, or its turn.
func (a *applier) wait(name string, op *messages.Op) (*messages.WriteException, error) {
	w := &messages.StoredWaiter{Value: op.Value, Ttl: op.Ttl, Lease: op.Lease}
	lease, err := readLease(a.batch.Reader, op.Lease)
	if lease == nil {
		return refusal(messages.Code_NO_SUCH_LEASE, 0), err
	}
	ticket, ticketErr := a.findTicket(name, op.Key, w)
	free, held, heldErr := a.lookAtLock(name, op)
	if err := errors.Join(ticketErr, heldErr); err != nil || ticket != 0 || held {
		return nil, err
	}
	sizeBytes := len(op.Key) + len(op.Value)
	if lease.Members, lease.Bytes = lease.Members+1, lease.Bytes+uint64(sizeBytes); !fitsLease(lease) {
		return refusal(messages.Code_LEASE_FULL, 0), nil
	}
	if refused, err := a.checkMode(&messages.Write{Tree: name, Ops: []*messages.Op{{Kind: messages.Op_PUT}}}); refused != nil || err != nil {
		return refused, err
	}
	t := a.treeToStoreIn(name, lww)
	if t == nil {
		return refusal(messages.Code_TOO_MANY_TREES, 0), nil
	}
	queue, err := a.readQueue(t, op.Key)
	if ticket = a.meta.Clock; queue.Waiters == 0 {
		a.touch(t)
		t.Queues, queue.First = t.Queues+1, ticket
		if free {
			a.noteFreed(t, op.Key)
		}
	}
	queue.Waiters++
	return nil, errors.Join(err,
		a.batch.SetMessage(queueKey(name, op.Key), queue), a.batch.SetMessage(waiterKey(name, op.Key, ticket), w),
		a.batch.Set(waiterMemberKey(name, op.Key, w), binary.BigEndian.AppendUint64(nil, ticket)), a.batch.SetMessage(leaseKey(op.Lease), lease))
}

func (a *applier) leave(name string, op *messages.Op) (*messages.WriteException, error) {
	t, w := a.trees[name], &messages.StoredWaiter{Value: op.Value, Lease: op.Lease}
	ticket, err := a.findTicket(name, op.Key, w)
	if ticket != 0 {
		return nil, a.dequeue(t, op.Key, ticket, w)
	}
	_, held, heldErr := a.lookAtLock(name, op)
	if err := errors.Join(err, heldErr); err != nil || !held {
		return nil, err
	}
	return nil, a.deleteTogether(t, [][]byte{op.Key})
}

func (a *applier) dequeue(t *tree, key []byte, ticket uint64, w *messages.StoredWaiter) error {
	queue, err := a.readQueue(t, key)
	err = errors.Join(err, a.batch.Delete(waiterKey(t.name, key, ticket)),
		a.batch.Delete(waiterMemberKey(t.name, key, w)), a.countMember(w.Lease, -1, len(key)+len(w.Value)))
	if queue.Waiters--; queue.Waiters > 0 {
		return errors.Join(err, a.batch.SetMessage(queueKey(t.name, key), queue))
	}
	a.touch(t)
	t.Queues--
	return errors.Join(err, a.batch.Delete(queueKey(t.name, key)))
}

// noteFreed follows the removal of a key, which may be waited for.
func (a *applier) noteFreed(t *tree, key []byte) {
	if t.Queues > 0 {
		a.freed[treeKeyPair{t.name, string(key)}] = true
	}
}

// noteTaken follows a put. It spares handOver a read, for which Pebble would step over every
// version of a busy lock.
func (a *applier) noteTaken(t *tree, key []byte) {
	if len(a.freed) > 0 {
		delete(a.freed, treeKeyPair{t.name, string(key)})
	}
}

// noteAllFreed follows the removal of all of a tree's keys.
func (a *applier) noteAllFreed(t *tree) error {
	return a.batch.Each(store.Prefixed(appendName([]byte{spaceQueues}, t.name)), func(row, _ []byte) (bool, error) {
		if key, ticket, _ := cutName(row); len(ticket) == 0 {
			a.noteFreed(t, []byte(key))
		}
		return true, nil
	})
}

// handOver comes last in an entry, since each turn takes a timestamp of its own.
func (a *applier) handOver() (err error) {
	if len(a.freed) == 0 {
		return nil
	}
	inOrder := func(a, b treeKeyPair) int { return cmp.Or(cmp.Compare(a.tree, b.tree), cmp.Compare(a.key, b.key)) }
	for _, freed := range slices.SortedFunc(maps.Keys(a.freed), inOrder) {
		err = errors.Join(err, a.giveTurn(a.trees[freed.tree], []byte(freed.key)))
	}
	a.freed = map[treeKeyPair]bool{}
	return err
}

func (a *applier) giveTurn(t *tree, key []byte) error {
	queue, err := a.readQueue(t, key)
	if queue.Waiters == 0 {
		return err
	}
	waiters, w := store.Prefixed(queueKey(t.name, key)), new(messages.StoredWaiter)
	waiters.Lower = waiterKey(t.name, key, queue.First)
	err = a.batch.Each(waiters, func(ticket, row []byte) (bool, error) {
		_, err := binary.Decode(ticket, binary.BigEndian, &queue.First)
		return false, store.Malformed(errors.Join(err, w.UnmarshalVT(row)))
	})
	if err = errors.Join(err, a.batch.SetMessage(queueKey(t.name, key), queue), a.dequeue(t, key, queue.First, w), a.tick()); err != nil {
		return err
	}
	a.noteLive(t)
	g := a.beginGroup(t, false)
	r := a.newRecord(g, key)
	r.Value, r.Deadline = present(w.Value), a.entry.Stamp+min(w.Ttl, claimNanos)
	return errors.Join(a.storeValue(g, r, 0), a.endGroup(g))
}
