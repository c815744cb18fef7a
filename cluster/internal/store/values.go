package store

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// The rules of lww trees.

func (a *applier) applyValues(write *messages.Write) (*messages.WriteException, error) {
	for i, op := range write.Ops {
		if !op.HasCondition() {
			continue
		}
		if holds, err := a.conditionHolds(write.Tree, op); err != nil || !holds {
			return refusal(messages.Code_CONDITION_FAILED, i), err
		}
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

	group := a.beginGroup(t, len(ops) > 1)
	for _, op := range ops {
		r := a.newRecord(&group, op.Key)
		if op.Kind == messages.Op_PUT {
			r.Value = present(op.Value)
			if op.Ttl != 0 {
				r.Deadline = a.entry.Stamp + op.Ttl
			}
		} else if r.Kind = messages.Record_DELETE; !t.Linked {
			// Only another site could have the key, so there is nothing to tell.
			if stored, err := a.readValue(t.name, op.Key); err != nil {
				return nil, err
			} else if stored == nil {
				continue
			}
		}
		if err := a.storeValue(&group, r); err != nil {
			return nil, err
		}
	}
	return nil, a.endGroup(&group)
}

// present tells an empty value from none, which protobuf has forgotten.
func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// lastForEachKey returns the puts and deletes that no later one overrides.
func lastForEachKey(ops []*messages.Op) []*messages.Op {
	if len(ops) == 1 && ops[0].Kind != messages.Op_CHECK {
		return ops
	}
	seen := make(map[string]bool, len(ops))
	last := make([]*messages.Op, 0, len(ops))
	for _, op := range slices.Backward(ops) {
		if op.Kind != messages.Op_CHECK && !seen[string(op.Key)] {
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
	_, err := getRow(a.batch, a.key, func(row []byte) error {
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
	if stored == nil || stored.Buried != 0 {
		return !op.IfPresent && op.IfVersion == nil && op.IfValue == nil, err
	}
	sameVersion := op.IfVersion == nil || (op.IfVersion.Time == stored.Time && op.IfVersion.Writer == stored.Writer)
	return !op.IfAbsent && sameVersion && (op.IfValue == nil || sameValue), err
}

// storeValue makes a record take effect, and adds it to the feed.
func (a *applier) storeValue(g *group, r *messages.Record) error {
	t := g.tree
	if err := a.publish(g, r); err != nil {
		return err
	}
	a.key = appendRowKey(a.key[:0], t.name, lww, r.Key)
	stored := &a.value
	stored.Time, stored.Writer, stored.Value, stored.Deadline, stored.Buried, stored.Expired = r.Time, r.Origin, nil, 0, 0, false
	switch {
	case r.Kind == messages.Record_PUT:
		stored.Value, stored.Deadline = r.Value, r.Deadline
	case t.Linked:
		stored.Buried, stored.Expired = a.bury(t, r.Key), r.Kind == messages.Record_EXPIRE
	default:
		return a.batch.Delete(a.key, nil)
	}
	err := setRow(a.batch, a.key, stored)
	if stored.Value = nil; err != nil || stored.Deadline == 0 {
		return err
	}
	return a.scheduleExpiry(t.name, r.Key, r.Deadline)
}

// mergeValue stores another site's record if it is the later. An expiry has the
// timestamp of the put that it ends, and wins that tie.
func (a *applier) mergeValue(g *group, r *messages.Record) error {
	stored, err := a.readValue(g.tree.name, r.Key)
	if err != nil {
		return err
	}
	if stored != nil {
		order := cmp.Or(cmp.Compare(r.Time, stored.Time), cmp.Compare(r.Origin, stored.Writer))
		if order < 0 || (order == 0 && (r.Kind == messages.Record_PUT || stored.Buried != 0)) {
			return nil
		}
	}
	if r.Kind == messages.Record_PUT {
		a.noteLive(g.tree)
	}
	return a.storeValue(g, r)
}
