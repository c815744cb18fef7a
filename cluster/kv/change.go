package kv

import (
	"cmp"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// Change is one event of a watch.
type Change struct {
	Kind ChangeKind
	// Entry is set for a put, a delete and an expiry. Only a put in a [Tree] or a [History]
	// has a value. An expiry has the version of the put that it ends.
	Entry Entry
	// Delta takes the place of a value in a tree of counters, sets or registers.
	Delta *Delta
	// Position is for [ResumeFrom]. It is zero before [ChangeSynced] in a watch
	// [WithInitial].
	Position Position
	// EndOfBatch is set on the last change that the watch gets of one write.
	EndOfBatch bool
}

// ChangeKind says what a [Change] is.
type ChangeKind string

const (
	// ChangePut is a key that was written, or one of the initial state.
	ChangePut ChangeKind = "put"
	// ChangeDelete is a key that was deleted.
	ChangeDelete ChangeKind = "delete"
	// ChangeExpire is a key whose [TTL] has ended.
	ChangeExpire ChangeKind = "expire"
	// ChangeSynced follows the initial state.
	ChangeSynced ChangeKind = "synced"
	// ChangeProgress has only a position. One comes each second while the tree
	// is quiet and the site is in touch.
	ChangeProgress ChangeKind = "progress"
)

// Delta is what changed in a counter, a register, or one member of a set. Each of
// those has a [Cell] for every site that writes to it. To follow one, keep the
// latest cell of each writer: it is present while any is live.
type Delta struct {
	Mode Mode
	// Member is set in a tree of sets.
	Member string
	// Cells are those that changed. The change is a put if any of these is live.
	Cells []Cell
}

// Cell is one writer's share of a counter, a register or a set's member.
type Cell struct {
	// Writer is an opaque name for a site, which changes if the site is restored.
	Writer string
	Live   bool
	// Count is the writer's whole share of a counter, not the latest add. The
	// counter's value is the sum of its cells' counts.
	Count int64
	// Value is the writer's value of a register, while the cell is live.
	Value []byte
}

var changeKinds = map[messages.Change_Kind]ChangeKind{
	messages.Change_PUT:      ChangePut,
	messages.Change_DELETE:   ChangeDelete,
	messages.Change_EXPIRE:   ChangeExpire,
	messages.Change_SYNCED:   ChangeSynced,
	messages.Change_PROGRESS: ChangeProgress,
}

func newChange(feed uint64, from *messages.Change) (change Change, err error) {
	change = Change{Kind: changeKinds[from.Kind], EndOfBatch: from.EndOfBatch}
	if from.Index != nil {
		change.Position = Position{cmp.Or(from.Feed, feed), *from.Index}
	}
	if entry := from.Entry; entry != nil {
		change.Entry = newEntry(string(entry.Key), entry)
		if change.Entry.Revision = int64(entry.Time); change.Kind != ChangePut {
			change.Entry.Value = nil
		}
	}
	record := from.Record
	if record == nil {
		return change, nil
	}
	change.Entry = Entry{Key: string(record.Key), Version: Version{record.Time, record.Origin}, Expires: expiryOf(record.Deadline)}
	switch {
	case record.Mode != messages.Mode_MODE_LWW:
		change.Delta, err = newDelta(record)
	case change.Kind == ChangePut:
		change.Entry.Value = ownValue(record.Value)
	}
	return change, err
}

func newDelta(record *messages.Record) (*Delta, error) {
	var from messages.Delta
	if err := from.UnmarshalVT(record.Delta); err != nil {
		return nil, fmt.Errorf("the site sent a malformed delta: %w", err)
	}
	delta := &Delta{Mode: Mode(messages.Word(record.Mode)), Member: string(from.Member), Cells: make([]Cell, len(from.Cells))}
	for i, c := range from.Cells {
		cell := Cell{Writer: fmt.Sprintf("%016x", c.Writer), Live: crdt.Live(c), Count: crdt.Row{c}.Count()}
		if cell.Live && delta.Mode == ModeRegister {
			cell.Value = ownValue(c.Value)
		}
		delta.Cells[i] = cell
	}
	return delta, nil
}
