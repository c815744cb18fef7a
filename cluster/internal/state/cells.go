package state

import (
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// cellRules are those of counter, set and register trees. A row is StoredCells,
// which package crdt merges.
type cellRules struct{ mode messages.Mode }

func (cellRules) check(a *applier, write *messages.Write) (*messages.WriteException, error) {
	e := a.beginEdits(write)
	defer e.reset()
	return e.gather()
}

func (cellRules) apply(a *applier, write *messages.Write) (*messages.WriteException, error) {
	e := a.beginEdits(write)
	defer e.reset()
	if refused, err := e.gather(); refused != nil || err != nil {
		return refused, err
	}
	t := a.trees[write.Tree]
	if write.Stores() {
		if t = a.treeToStoreIn(write.Tree, write.Mode); t == nil {
			return refusal(messages.Code_TOO_MANY_TREES, 0), nil
		}
	} else if t == nil || t.Dropped {
		return nil, nil
	}
	g := a.beginGroup(t, len(e.inOrder) > 1)
	for _, row := range e.inOrder {
		if err := a.storeCells(g, row, a.newRecord(g, nil)); err != nil {
			return nil, err
		}
	}
	var outcome *messages.WriteException
	if len(e.counts) > 0 {
		outcome = &messages.WriteException{Counts: e.counts}
	}
	return outcome, a.endGroup(g)
}

func (a *applier) readCells(tree string, mode messages.Mode, suffix []byte) (*messages.StoredCells, error) {
	a.key = appendRowKey(a.key[:0], tree, mode, suffix)
	stored := new(messages.StoredCells)
	_, err := a.batch.Get(a.key, stored.UnmarshalVT)
	return stored, err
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
	if row.deadline != 0 && row.after.Share(row.expiringWriter).Live() {
		stored.Deadline, stored.ExpiringWriter = row.deadline, row.expiringWriter
	}
	return errors.Join(a.relist(t, row.suffix, row.before.Deadline, stored.Deadline), a.setCells(t, row.suffix, stored))
}

// relist moves the listing of a counter's expiring share.
func (a *applier) relist(t *tree, key []byte, before, deadline uint64) error {
	if before == deadline {
		return nil
	}
	if err := a.unlist(t, key, before); err != nil || deadline == 0 {
		return err
	}
	return a.scheduleExpiry(t, key, deadline, 0)
}

func (a *applier) setCells(t *tree, suffix []byte, stored *messages.StoredCells) error {
	a.key = appendRowKey(a.key[:0], t.name, t.Mode, suffix)
	if len(stored.Cells) == 0 {
		return a.batch.Delete(a.key)
	}
	return a.batch.SetMessage(a.key, stored)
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

func (cellRules) merge(a *applier, g *group, r *messages.Record) error {
	var delta messages.Delta
	if err := delta.UnmarshalVTUnsafe(r.Delta); err != nil {
		return err
	}
	suffix := suffixOf(g.tree.Mode, r.Key, delta.Member)
	stored, err := a.readCells(g.tree.name, g.tree.Mode, suffix)
	if err != nil {
		return err
	}
	row := newEdit(suffix, stored)
	if row.after = row.after.Merge(delta.Cells); row.after.Since(stored.Cells).Live() {
		a.noteLive(g.tree)
	}
	if slices.ContainsFunc(delta.Cells, func(c *messages.Cell) bool { return crdt.Live(c) && !row.after.Share(c.Writer).Live() }) {
		a.noteOutlived(suffix)
	}
	return a.storeCells(g, row, r)
}

func (cellRules) deleteRow(a *applier, g *group, suffix, row []byte) (bool, error) {
	change := &edit{suffix: suffix, before: new(messages.StoredCells)}
	if err := change.before.UnmarshalVT(row); err != nil {
		return false, store.Malformed(err)
	}
	change.cut()
	return len(change.after.Since(change.before.Cells)) > 0, a.storeCells(g, change, a.newRecord(g, suffix))
}

func (cellRules) restate(a *applier, g *group, suffix []byte) error {
	stored, err := a.readCells(g.tree.name, g.tree.Mode, suffix)
	if err != nil {
		return err
	}
	row := newEdit(suffix, stored)
	stored.Cells = row.after.Living()
	return a.storeCells(g, row, a.newRecord(g, nil))
}

func (cellRules) exhume(a *applier, t *tree, suffix []byte, buried uint64) error {
	stored, err := a.readCells(t.name, t.Mode, suffix)
	if err != nil || stored.Buried != buried {
		return err
	}
	stored.Cells, stored.Buried = crdt.Row(stored.Cells).Living(), 0
	return a.setCells(t, suffix, stored)
}

func (c cellRules) read(suffix, row []byte) (*messages.KeyValue, error) {
	var stored messages.StoredCells
	err := stored.UnmarshalVT(row)
	cells := crdt.Row(stored.Cells).ByAge()
	if err != nil || len(cells) == 0 {
		return nil, err
	}
	found := newKeyValue(splitSuffix(c.mode, suffix))
	found.Time, found.Writer, found.Count = cells[len(cells)-1].PutTime, cells[len(cells)-1].Writer, cells.Count()
	if found.Deadline = stored.Deadline; c.mode == register {
		for _, cell := range cells {
			found.Values = append(found.Values, cell.Value)
		}
	}
	return found, nil
}

func (c cellRules) records(suffix, row []byte, incarnation uint64, tombstones bool) ([]*messages.Record, error) {
	var stored messages.StoredCells
	if err := stored.UnmarshalVTUnsafe(row); err != nil {
		return nil, err
	}
	cells := crdt.Row(stored.Cells)
	if !tombstones {
		cells = cells.Living()
	}
	// A register's values can together be more than a frame holds.
	perRecord := max(1, len(cells))
	if tombstones && len(row) > pageBytes {
		perRecord = 1
	}
	var records []*messages.Record
	for part := range slices.Chunk(cells, perRecord) {
		// Its origin is this site, the one place known to have all of these cells.
		r := &messages.Record{Time: part.Latest(), Origin: incarnation}
		if err := describeCells(r, c.mode, suffix, part); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}
