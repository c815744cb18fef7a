package state

import (
	"bytes"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// deleteRange does the next part of a range delete.
func (a *applier) deleteRange(name string, op *messages.Op) (*messages.WriteException, error) {
	t := a.trees[name]
	if t == nil || t.Dropped {
		return new(messages.WriteException), nil
	}
	return a.deleteRows(t, spanOf(name, t.Mode, op.Key, op.End).After(op.Resume))
}

// dropTree does the next part of a drop, and unlists the tree after the last.
func (a *applier) dropTree(name string, op *messages.Op) (*messages.WriteException, error) {
	t := a.trees[name]
	if t == nil || t.Dropped {
		return new(messages.WriteException), nil
	}
	if isHistory(t.StoredTree) {
		return a.dropHistory(t)
	}
	a.touch(t)
	t.Dropping = t.Dropping || len(op.Resume) == 0
	outcome, err := a.deleteRows(t, spanOf(name, t.Mode, nil, nil).After(op.Resume))
	// A key that was put meanwhile has cleared Dropping, and keeps the tree.
	if err != nil || outcome.Resume != nil || !t.Dropping {
		return outcome, err
	}
	a.setDropped(t, true)
	return outcome, a.forgetDropped()
}

// deleteRows deletes as many rows as the entry's budget allows, as plain deletes.
// Watchers and other sites then need no other kind of record.
func (a *applier) deleteRows(t *tree, rows store.Span) (*messages.WriteException, error) {
	outcome, mode, g := new(messages.WriteException), modeOf(t.Mode), a.beginGroup(t, false)
	err := a.batch.Each(rows, func(suffix, row []byte) (bool, error) {
		suffix = bytes.Clone(suffix)
		deleted, err := mode.deleteRow(a, g, suffix, row)
		if deleted {
			outcome.Deleted++
		}
		if a.rangeBudget.spend(len(suffix) + len(row)/readDiscount); a.rangeBudget.spent() {
			outcome.Resume = suffix
		}
		return outcome.Resume == nil, err
	})
	if err != nil {
		return nil, err
	}
	return outcome, a.endGroup(g)
}
