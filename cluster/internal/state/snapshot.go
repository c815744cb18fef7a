package state

import (
	"bytes"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Snapshot is the live keys of a tree as of one position in its feed, as records.
// It belongs to one goroutine, and holds disk space until it is closed.
type Snapshot struct {
	Incarnation, Position uint64

	cursor *Cursor
}

// Snapshot captures the keys with a prefix whose rows come after a row.
func (s *State) Snapshot(name string, prefix, afterRow []byte) (*Snapshot, error) {
	var snapshot *Snapshot
	err := s.readHeld(func(v store.View, meta *messages.StateMeta) error {
		t, err := s.readTree(v, name)
		if err != nil {
			return err
		}
		snapshot = &Snapshot{meta.Incarnation(), t.Head, newCursor(v, t.Mode, spanOfPrefix(name, t.Mode, prefix).After(afterRow), false)}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

// Next returns a page of records, which is empty at the end, and the last one's row.
func (s *Snapshot) Next() (records []*messages.Record, lastRow []byte, err error) {
	err = s.cursor.visitPage(func(suffix, row []byte) (bool, error) {
		found, err := s.cursor.mode.records(bytes.Clone(suffix), bytes.Clone(row), s.Incarnation, false)
		if len(found) > 0 {
			records, lastRow = append(records, found...), append(lastRow[:0], suffix...)
		}
		return len(found) > 0, err
	})
	return records, lastRow, err
}

// Rewind makes Next return its last page again.
func (s *Snapshot) Rewind() { s.cursor.Rewind() }

// Close releases the snapshot.
func (s *Snapshot) Close() { s.cursor.Close() }

// RowOf returns the row that a record is about, for comparing with Snapshot.Next's.
func RowOf(r *messages.Record) []byte {
	var delta messages.Delta
	_ = delta.UnmarshalVTUnsafe(r.Delta) // The applier encoded it.
	return suffixOf(r.Mode, r.Key, delta.Member)
}
