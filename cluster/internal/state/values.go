package state

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// valueRules are those of lww trees. A row is a StoredValue, and the later write wins.
type valueRules struct{}

func (valueRules) check(a *applier, write *messages.Write) (*messages.WriteException, error) {
	for i, op := range write.Ops {
		if !op.HasCondition() && op.Kind != messages.Op_TOUCH {
			continue
		}
		if holds, err := a.conditionHolds(write.Tree, op); err != nil || !holds {
			return refusal(messages.Code_CONDITION_FAILED, i), err
		}
	}
	return nil, nil
}

func (v valueRules) apply(a *applier, write *messages.Write) (*messages.WriteException, error) {
	if refused, err := v.check(a, write); refused != nil || err != nil {
		return refused, err
	}
	t := a.trees[write.Tree]
	if write.Stores() {
		if t = a.treeToStoreIn(write.Tree, lww); t == nil {
			return refusal(messages.Code_TOO_MANY_TREES, 0), nil
		}
	}
	ops := lastForEachKey(write.Ops)
	if t == nil || t.Dropped {
		// There is nothing to delete here, but an earlier put may be on its way.
		if len(ops) == 0 || !a.linksCover(write.Tree) || (t != nil && t.Mode != lww) {
			return nil, nil
		}
		if t = a.findOrMake(write.Tree); t == nil {
			return refusal(messages.Code_TOO_MANY_TREES, 0), nil
		}
	}

	g := a.beginGroup(t, len(ops) > 1)
	for _, op := range ops {
		if err := operationOf(op).onValue(a, g, op); err != nil {
			return nil, err
		}
	}
	return nil, a.endGroup(g)
}

func (a *applier) putValue(g *group, op *messages.Op) error {
	r := a.newRecord(g, op.Key)
	r.Value = present(op.Value)
	if op.Ttl != 0 {
		r.Deadline = a.entry.Stamp + op.Ttl
	}
	r.Leased = op.Lease != 0 && a.isOneWay(g.tree.name)
	return a.replaceValue(g, r, op.Lease)
}

func (a *applier) deleteValue(g *group, op *messages.Op) error {
	// A linked tree records the delete of an absent key, since another site may have it.
	if !g.tree.Linked {
		if stored, err := a.readValue(g.tree.name, op.Key); stored == nil || err != nil {
			return err
		}
	}
	return a.storeDelete(g, op.Key)
}

func (a *applier) storeDelete(g *group, key []byte) error {
	r := a.newRecord(g, key)
	r.Kind = messages.Record_DELETE
	return a.replaceValue(g, r, 0)
}

// present turns nil into an empty value. Protobuf decodes both alike, but in a
// record nil means that the value was elided.
func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// lastForEachKey returns the ops that change a key, and that no later one overrides.
func lastForEachKey(ops []*messages.Op) []*messages.Op {
	if len(ops) == 1 && operationOf(ops[0]).onValue != nil {
		return ops
	}
	seen := make(map[string]bool, len(ops))
	last := make([]*messages.Op, 0, len(ops))
	for _, op := range slices.Backward(ops) {
		if operationOf(op).onValue != nil && !seen[string(op.Key)] {
			seen[string(op.Key)], last = true, append(last, op)
		}
	}
	slices.Reverse(last)
	return last
}

// readValue returns a key's row less its value, or nil.
func (a *applier) readValue(tree string, key []byte) (*messages.StoredValue, error) {
	return a.inspectValue(tree, key, func([]byte) {})
}

// inspectValue is readValue, and lends inspect the value of a live key.
func (a *applier) inspectValue(tree string, key []byte, inspect func(value []byte)) (*messages.StoredValue, error) {
	a.key = appendRowKey(a.key[:0], tree, lww, key)
	var stored *messages.StoredValue
	_, err := a.batch.Get(a.key, func(row []byte) error {
		stored = new(messages.StoredValue)
		err := stored.UnmarshalVTUnsafe(row)
		if stored.Buried == 0 {
			inspect(stored.Value)
		}
		stored.Value = nil
		return err
	})
	return stored, err
}

func (a *applier) conditionHolds(tree string, op *messages.Op) (bool, error) {
	var sameValue bool
	stored, err := a.inspectValue(tree, op.Key, func(value []byte) { sameValue = bytes.Equal(value, op.IfValue) })
	touches := op.Kind == messages.Op_TOUCH
	if stored == nil || stored.Buried != 0 || (touches && stored.Doomed) {
		// A key that is waited for is as good as the first waiter's already.
		queue, queueErr := a.readQueue(a.trees[tree], op.Key)
		return !touches && !op.IfPresent && op.IfVersion == nil && op.IfValue == nil && queue.Waiters == 0, errors.Join(err, queueErr)
	}
	sameVersion := op.IfVersion == nil || (op.IfVersion.Time == stored.Time && op.IfVersion.Writer == stored.Writer)
	return !op.IfAbsent && sameVersion && (op.IfValue == nil || sameValue), err
}

// readsBeforeWriting reports whether the keys of a tree, which may be nil, may have rows
// elsewhere that must go with them. A listing that will soon be due is left to go by itself.
func (t *tree) readsBeforeWriting(now uint64) bool {
	return t != nil && (t.FarDeadline > now+nearNanos || t.Leased > 0)
}

// replaceValue is storeValue for a key that may be listed to expire, or have a lease.
func (a *applier) replaceValue(g *group, r *messages.Record, lease uint64) error {
	if t := g.tree; a.level > messages.FirstLevel && t.readsBeforeWriting(a.entry.Stamp) {
		old, err := a.readValue(t.name, r.Key)
		if err := errors.Join(err, a.unlist(t, r.Key, old.GetDeadline()), a.detach(t, r.Key, old.GetLease())); err != nil {
			return err
		}
	}
	if err := a.storeValue(g, r, lease); err != nil || lease == 0 {
		return err
	}
	return a.attach(g.tree, r.Key, lease)
}

// storeValue makes a record take effect, and adds it to the feed.
func (a *applier) storeValue(g *group, r *messages.Record, lease uint64) error {
	t := g.tree
	if err := a.publish(g, r); err != nil {
		return err
	}
	a.key = appendRowKey(a.key[:0], t.name, lww, r.Key)
	stored := &a.value
	stored.Time, stored.Writer, stored.Value, stored.Deadline, stored.Buried, stored.Expired = r.Time, r.Origin, nil, 0, 0, false
	if stored.Lease, stored.Touched = lease, 0; a.level > messages.FirstLevel {
		stored.Touched = r.Touched
	}
	if r.Kind == messages.Record_PUT {
		a.noteTaken(t, r.Key)
	} else {
		a.noteFreed(t, r.Key)
	}
	switch {
	case r.Kind == messages.Record_PUT:
		stored.Value, stored.Deadline = r.Value, r.Deadline
	case t.Linked:
		stored.Buried, stored.Expired = a.bury(t, r.Key), r.Kind == messages.Record_EXPIRE
	default:
		return a.batch.Delete(a.key)
	}
	err := a.batch.SetMessage(a.key, stored)
	if stored.Value = nil; err != nil || stored.Deadline == 0 {
		return err
	}
	return a.scheduleExpiry(t, r.Key, r.Deadline, len(r.Value))
}

// merge stores another site's record if it is the later. An expiry has the
// timestamp of the put that it ends, and wins that tie.
func (valueRules) merge(a *applier, g *group, r *messages.Record) error {
	stored, err := a.readValue(g.tree.name, r.Key)
	if err != nil {
		return err
	}
	if stored != nil {
		order := cmp.Or(cmp.Compare(r.Time, stored.Time), cmp.Compare(r.Origin, stored.Writer))
		if a.areConcurrent(g.tree, stored, r, order > 0) {
			if err := a.keepConflict(g.tree, stored, r, order > 0); err != nil {
				return err
			}
		}
		if order == 0 && stored.Buried == 0 && a.level > messages.FirstLevel {
			if settled, err := a.mergeSamePut(g, stored, r); settled {
				return err
			}
		}
		if order < 0 || (order == 0 && (r.Kind == messages.Record_PUT || stored.Buried != 0)) {
			if r.Kind == messages.Record_PUT && stored.Buried != 0 {
				a.noteOutlived(r.Key)
			}
			return nil
		}
	}
	// A touch can come ahead of its put only during a seed, whose scan then brings both.
	if r.Kind == messages.Record_TOUCH {
		return nil
	}
	if r.Kind == messages.Record_PUT {
		a.noteLive(g.tree)
	}
	return a.replaceValue(g, r, a.leaseOnArrival(g.tree, r))
}

func (valueRules) deleteRow(a *applier, g *group, key, row []byte) (bool, error) {
	var stored messages.StoredValue
	if err := stored.UnmarshalVTUnsafe(row); err != nil || stored.Buried != 0 {
		return false, store.Malformed(err)
	}
	return true, a.storeDelete(g, key)
}

func (valueRules) restate(a *applier, g *group, key []byte) error {
	stored, err := a.readValue(g.tree.name, key)
	if err != nil || stored.GetBuried() == 0 {
		return err
	}
	return a.storeValue(g, recordOf(key, stored), 0)
}

func (valueRules) exhume(a *applier, t *tree, key []byte, buried uint64) error {
	if stored, err := a.readValue(t.name, key); err != nil || stored.GetBuried() != buried {
		return err
	}
	return a.batch.Delete(appendRowKey(nil, t.name, lww, key))
}

func (valueRules) read(key, row []byte) (*messages.KeyValue, error) {
	var stored messages.StoredValue
	if err := stored.UnmarshalVTUnsafe(row); err != nil || stored.Buried != 0 {
		return nil, err
	}
	found := newKeyValue(key, stored.Value)
	if found.Time, found.Writer, found.Deadline = stored.Time, stored.Writer, stored.Deadline; stored.Lease != sendersLease {
		found.Lease = stored.Lease
	}
	return found, nil
}

func (valueRules) records(key, row []byte, _ uint64, tombstones bool) ([]*messages.Record, error) {
	var stored messages.StoredValue
	if err := stored.UnmarshalVTUnsafe(row); err != nil || (stored.Buried != 0 && !tombstones) {
		return nil, err
	}
	return []*messages.Record{recordOf(key, &stored)}, nil
}

func recordOf(key []byte, stored *messages.StoredValue) *messages.Record {
	r := &messages.Record{Kind: messages.Record_DELETE, Key: key, Time: stored.Time, Origin: stored.Writer, Touched: stored.Touched}
	if stored.Buried == 0 {
		r.Kind, r.Value, r.Deadline, r.Leased = messages.Record_PUT, present(stored.Value), stored.Deadline, stored.Lease != 0
	} else if stored.Expired {
		r.Kind = messages.Record_EXPIRE
	}
	return r
}
