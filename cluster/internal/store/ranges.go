package store

import (
	"bytes"

	"github.com/heliograph-kv/heliograph/messages"
)

// What one entry's range deletes may do in all, so that other writes never wait long.
const (
	maxRangeRows  = 2048
	maxRangeBytes = 512 << 10
)

// readDiscount is how many times cheaper it is to read a byte than to write one.
// Removing a key writes little, but reads its value, which may be a megabyte.
const readDiscount = 16

// budget bounds a piece of work.
type budget struct{ rows, bytes int }

func (b *budget) spend(bytes int) { b.rows, b.bytes = b.rows-1, b.bytes-bytes }

func (b *budget) spent() bool { return b.rows <= 0 || b.bytes <= 0 }

func (b *budget) overdrawn() bool { return b.rows < 0 || b.bytes < 0 }

// deleteRange does the next part of a range delete or a drop, as plain deletes.
// Watchers and other sites then need no other kind of record.
func (a *applier) deleteRange(name string, op *messages.Op) (*messages.WriteException, error) {
	t, outcome := a.trees[name], new(messages.WriteException)
	if t == nil || t.Dropped {
		return outcome, nil
	}
	rows := spanOf(name, t.Mode, op.Key, op.End)
	if op.Kind == messages.Op_DROP_TREE {
		a.touch(t)
		rows, t.Dropping = spanOf(name, t.Mode, nil, nil), t.Dropping || len(op.Resume) == 0
	}
	group := a.beginGroup(t, false)
	err := eachRow(a.batch, rows.after(op.Resume), func(suffix, row []byte) (bool, error) {
		suffix = bytes.Clone(suffix)
		deleted, err := a.deleteRow(&group, suffix, row)
		if deleted {
			outcome.Deleted++
		}
		if a.rangeBudget.spend(len(suffix) + len(row)/readDiscount); a.rangeBudget.spent() {
			outcome.Resume = suffix
		}
		return outcome.Resume == nil, err
	})
	if err == nil {
		err = a.endGroup(&group)
	}
	// A key that was put meanwhile keeps the tree.
	if err == nil && op.Kind == messages.Op_DROP_TREE && outcome.Resume == nil && t.Dropping {
		a.setDropped(t, true)
		err = a.forgetDropped()
	}
	return outcome, err
}

func (a *applier) deleteRow(g *group, suffix, row []byte) (deleted bool, err error) {
	r := a.newRecord(g, suffix)
	if g.tree.Mode == lww {
		var stored messages.StoredValue
		if err := stored.UnmarshalVTUnsafe(row); err != nil || stored.Buried != 0 {
			return false, malformedRow(err)
		}
		r.Kind = messages.Record_DELETE
		return true, a.storeValue(g, r)
	}
	change := &edit{suffix: suffix, before: new(messages.StoredCells)}
	if err := change.before.UnmarshalVT(row); err != nil {
		return false, malformedRow(err)
	}
	change.cut()
	return len(change.after.Since(change.before.Cells)) > 0, a.storeCells(g, change, r)
}
