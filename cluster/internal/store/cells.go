package store

import (
	"bytes"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// The rules of counter, set and register trees.

// What one write may remove by deleting whole sets.
const (
	maxSetDeleteRows  = 10_000
	maxSetDeleteBytes = 4 << 20
)

// edit is one row as a write found it and as it leaves it.
type edit struct {
	suffix []byte
	before *messages.StoredCells
	after  crdt.Row
}

// edits are a write's, held back until all of it is known to be possible.
type edits struct {
	a        *applier
	write    *messages.Write
	bySuffix map[string]*edit
	inOrder  []*edit
	// bySet has the edits of each key of a set tree.
	bySet  map[string][]*edit
	budget budget
}

func (a *applier) readCells(tree string, mode messages.Mode, suffix []byte) (*messages.StoredCells, error) {
	a.key = appendRowKey(a.key[:0], tree, mode, suffix)
	stored := new(messages.StoredCells)
	_, err := getRow(a.batch, a.key, stored.UnmarshalVT)
	return stored, err
}

func (e *edits) row(key, member []byte) (*edit, error) {
	suffix := suffixOf(e.write.Mode, key, member)
	if found := e.bySuffix[string(suffix)]; found != nil {
		return found, nil
	}
	stored, err := e.a.readCells(e.write.Tree, e.write.Mode, suffix)
	row := &edit{suffix: suffix, before: stored, after: stored.Cells}
	e.bySuffix[string(suffix)], e.inOrder = row, append(e.inOrder, row)
	if e.write.Mode == messages.Mode_MODE_SET {
		e.bySet[string(key)] = append(e.bySet[string(key)], row)
	}
	return row, err
}

// cut starts again from before the write. All its ops have one timestamp, so a
// cut of its own put would also kill any put that followed.
func (row *edit) cut() { row.after = crdt.Row(row.before.Cells).Cut() }

// deleteSet reports whether the set was small enough.
func (e *edits) deleteSet(key []byte) (bool, error) {
	members := spanOf(e.write.Tree, e.write.Mode, key, append(slices.Clip(key), 0))
	err := eachRow(e.a.batch, members, func(suffix, _ []byte) (bool, error) {
		e.budget.spend(len(suffix))
		_, err := e.row(splitSuffix(e.write.Mode, bytes.Clone(suffix)))
		return !e.budget.overdrawn(), err
	})
	for _, row := range e.bySet[string(key)] {
		row.cut()
	}
	return !e.budget.overdrawn(), err
}

// apply makes one op's edit. It returns an op's count, or why it cannot be done.
func (e *edits) apply(op *messages.Op) (count int64, code messages.Code, err error) {
	writer, now := e.a.meta.Incarnation(), e.a.meta.Clock
	if t := e.a.trees[e.write.Tree]; t != nil {
		writer ^= t.WriterSalt
	}
	if op.Kind == messages.Op_DELETE && e.write.Mode == messages.Mode_MODE_SET {
		if fits, err := e.deleteSet(op.Key); !fits || err != nil {
			return 0, messages.Code_TOO_LARGE, err
		}
		return 0, messages.Code_OK, nil
	}
	row, err := e.row(op.Key, op.Value)
	switch op.Kind {
	case messages.Op_ADD:
		var fits bool
		if row.after, fits = row.after.Add(writer, now, op.Amount); !fits {
			code = messages.Code_OVERFLOW
		}
		count = row.after.Count()
	case messages.Op_INSERT:
		row.after = row.after.Put(writer, now, 0, nil)
	case messages.Op_PUT:
		row.cut()
		row.after = row.after.Put(writer, now, 0, op.Value)
	default:
		row.cut()
	}
	return count, code, err
}

func (a *applier) applyCells(write *messages.Write) (*messages.WriteException, error) {
	e := edits{
		a: a, write: write, bySuffix: map[string]*edit{}, bySet: map[string][]*edit{},
		budget: budget{rows: maxSetDeleteRows, bytes: maxSetDeleteBytes},
	}
	var outcome *messages.WriteException
	for i, op := range write.Ops {
		count, code, err := e.apply(op)
		if err != nil || code != messages.Code_OK {
			return refusal(code, i), err
		}
		if op.Kind == messages.Op_ADD {
			outcome = &messages.WriteException{Counts: append(outcome.GetCounts(), count)}
		}
	}
	t := a.trees[write.Tree]
	if write.Stores() {
		if t = a.treeToStoreIn(write.Tree, write.Mode); t == nil {
			return refusal(messages.Code_TOO_MANY_TREES, 0), nil
		}
	} else if t == nil || t.Dropped {
		return nil, nil
	}
	group := a.beginGroup(t, len(e.inOrder) > 1)
	for _, row := range e.inOrder {
		if err := a.storeCells(&group, row, a.newRecord(&group, nil)); err != nil {
			return nil, err
		}
	}
	return outcome, a.endGroup(&group)
}

// storeCells makes an edit take effect, if it changes anything, and adds it to
// the feed as r, which has its timestamp.
func (a *applier) storeCells(g *group, row *edit, r *messages.Record) error {
	t := g.tree
	delta := row.after.Since(row.before.Cells)
	if len(delta) == 0 {
		return nil
	}
	if err := describeCells(r, t.Mode, row.suffix, delta); err != nil {
		return err
	}
	// A merged cell can keep a half that is later than the record which came.
	r.Time = max(r.Time, delta.Latest())
	if err := a.publish(g, r); err != nil {
		return err
	}
	stored := &messages.StoredCells{Cells: row.after, Buried: row.before.Buried}
	if !t.Linked {
		stored.Cells = row.after.Living()
	} else if delta.HasDead() {
		stored.Buried = a.bury(t, row.suffix)
	}
	return a.setCells(t, row.suffix, stored)
}

func (a *applier) setCells(t *tree, suffix []byte, stored *messages.StoredCells) error {
	a.key = appendRowKey(a.key[:0], t.name, t.Mode, suffix)
	if len(stored.Cells) == 0 {
		return a.batch.Delete(a.key, nil)
	}
	return setRow(a.batch, a.key, stored)
}

// describeCells fills in the part of a record that says what became of a row.
func describeCells(r *messages.Record, mode messages.Mode, suffix []byte, cells crdt.Row) (err error) {
	delta := &messages.Delta{Cells: cells}
	r.Key, delta.Member = splitSuffix(mode, suffix)
	r.Kind, r.Mode, r.Value = messages.Record_DELETE, mode, nil
	if cells.Live() {
		r.Kind = messages.Record_PUT
	}
	r.Delta, err = delta.MarshalVT()
	return err
}

// mergeCells merges another site's record.
func (a *applier) mergeCells(g *group, r *messages.Record) error {
	var delta messages.Delta
	if err := delta.UnmarshalVTUnsafe(r.Delta); err != nil {
		return err
	}
	suffix := suffixOf(g.tree.Mode, r.Key, delta.Member)
	stored, err := a.readCells(g.tree.name, g.tree.Mode, suffix)
	if err != nil {
		return err
	}
	row := &edit{suffix: suffix, before: stored, after: crdt.Row(stored.Cells).Merge(delta.Cells)}
	if row.after.Since(stored.Cells).Live() {
		a.noteLive(g.tree)
	}
	return a.storeCells(g, row, r)
}
