package state

import (
	"bytes"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxKeptEdits keeps one large write from making the maps slow to clear for good.
const maxKeptEdits = 64

// edit is one row of cells, as a write found it and as it leaves it.
type edit struct {
	suffix []byte
	before *messages.StoredCells
	after  crdt.Row
	// deadline is when one writer's share is to be removed, or 0.
	deadline, expiringWriter uint64
}

func newEdit(suffix []byte, before *messages.StoredCells) *edit {
	return &edit{suffix, before, before.Cells, before.Deadline, before.ExpiringWriter}
}

func (row *edit) cutExpiringShare() {
	row.after, row.deadline = row.after.Merge(row.after.Share(row.expiringWriter).Cut()), 0
}

// cut starts again from before the write. All its ops have one timestamp, so a
// cut of its own put would also kill any put that followed.
func (row *edit) cut() { row.after, row.deadline = crdt.Row(row.before.Cells).Cut(), 0 }

// edits are a write's, held back until all of it is known to be possible.
type edits struct {
	a           *applier
	write       *messages.Write
	writer, now uint64

	inOrder  []*edit
	bySuffix map[string]*edit
	// bySet has the edits of each key of a set tree.
	bySet map[string][]*edit
	// counts has the result of each add.
	counts []int64
}

func (a *applier) resetSetBudget() {
	a.setBudget = budget{rows: maxSetDeleteRows, bytes: maxSetDeleteBytes}
}

// beginEdits returns empty edits, which the caller must reset when it is done.
func (a *applier) beginEdits(write *messages.Write) *edits {
	e := &a.edits
	e.a, e.write, e.writer, e.now = a, write, a.meta.Incarnation(), a.meta.Clock
	if t := a.trees[write.Tree]; t != nil {
		e.writer ^= t.WriterSalt
	}
	if e.bySuffix == nil {
		e.bySuffix, e.bySet = map[string]*edit{}, map[string][]*edit{}
	}
	return e
}

// gather adds each of the write's ops, or says why the write is refused.
func (e *edits) gather() (*messages.WriteException, error) {
	for i, op := range e.write.Ops {
		if code, err := operationOf(op).onCells(e, op); err != nil || code != messages.Code_OK {
			return refusal(code, i), err
		}
	}
	return nil, nil
}

func (e *edits) reset() {
	if len(e.inOrder) > maxKeptEdits {
		*e = edits{}
		return
	}
	clear(e.inOrder)
	clear(e.bySuffix)
	clear(e.bySet)
	e.write, e.inOrder, e.counts = nil, e.inOrder[:0], nil
}

// row returns a row's edit, which is usable even with an error.
func (e *edits) row(key, member []byte) (*edit, error) {
	suffix := suffixOf(e.write.Mode, key, member)
	if found := e.bySuffix[string(suffix)]; found != nil {
		return found, nil
	}
	stored, err := e.a.readCells(e.write.Tree, e.write.Mode, suffix)
	row := newEdit(suffix, stored)
	e.bySuffix[string(suffix)], e.inOrder = row, append(e.inOrder, row)
	if modeOf(e.write.Mode).hasMembers {
		e.bySet[string(key)] = append(e.bySet[string(key)], row)
	}
	return row, err
}

// add adds to a counter.
func (e *edits) add(op *messages.Op) (messages.Code, error) {
	row, err := e.row(op.Key, nil)
	// An add that comes after the share's time begins a new one, whether or not that has been removed.
	now := e.a.entry.Stamp
	if row.deadline != 0 && row.deadline <= now {
		row.cutExpiringShare()
	}
	var fits bool
	if row.after, fits = row.after.Add(e.writer, e.now, op.Amount); !fits {
		return messages.Code_OVERFLOW, err
	}
	count := row.after.Count()
	if (op.AtLeast != nil && count < *op.AtLeast) || (op.AtMost != nil && count > *op.AtMost) {
		return messages.Code_CONDITION_FAILED, err
	}
	if op.Ttl != 0 && row.deadline == 0 {
		row.deadline, row.expiringWriter = now+op.Ttl, e.writer
	}
	e.counts = append(e.counts, count)
	return messages.Code_OK, err
}

// put replaces all the values of a register.
func (e *edits) put(op *messages.Op) (messages.Code, error) {
	row, err := e.row(op.Key, nil)
	row.cut()
	row.after = row.after.Put(e.writer, e.now, 0, op.Value)
	return messages.Code_OK, err
}

// insert adds a member to a set.
func (e *edits) insert(op *messages.Op) (messages.Code, error) {
	row, err := e.row(op.Key, op.Value)
	row.after = row.after.Put(e.writer, e.now, 0, nil)
	return messages.Code_OK, err
}

// remove cuts one row, which in a set is one member.
func (e *edits) remove(op *messages.Op) (messages.Code, error) {
	row, err := e.row(op.Key, op.Value)
	row.cut()
	return messages.Code_OK, err
}

// delete cuts all the rows of a key, unless it is a set with too many.
func (e *edits) delete(op *messages.Op) (messages.Code, error) {
	if !modeOf(e.write.Mode).hasMembers {
		return e.remove(op)
	}
	members := spanOf(e.write.Tree, e.write.Mode, op.Key, append(slices.Clip(op.Key), 0))
	err := e.a.batch.Each(members, func(suffix, _ []byte) (bool, error) {
		e.a.setBudget.spend(len(suffix))
		_, err := e.row(splitSuffix(e.write.Mode, bytes.Clone(suffix)))
		return !e.a.setBudget.overdrawn(), err
	})
	if e.a.setBudget.overdrawn() {
		return messages.Code_TOO_LARGE, err
	}
	for _, row := range e.bySet[string(op.Key)] {
		row.cut()
	}
	return messages.Code_OK, err
}
