package store

import (
	"bytes"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// Snapshot is the live keys of a tree as of one position in its feed, as records.
// It belongs to one goroutine, and holds disk space until it is closed.
type Snapshot struct {
	Incarnation, Position uint64

	cursor *Cursor
}

// Snapshot captures the keys with a prefix whose rows come after a row.
func (s *Store) Snapshot(name string, prefix, afterRow []byte) (*Snapshot, error) {
	var snapshot *Snapshot
	err := s.view(func(meta *messages.StateMeta) error {
		t, err := s.readTree(name)
		if err != nil {
			return err
		}
		if t.Mode == messages.Mode_MODE_SET {
			prefix = escaped(prefix)
		}
		rows := spanOfPrefix(appendRowKey(nil, name, t.Mode, prefix))
		rows.prefixBytes -= len(prefix)
		snapshot = &Snapshot{meta.Incarnation(), t.Head, s.newCursor(t.Mode, rows.after(afterRow), false)}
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
		found, err := recordsOf(s.cursor.mode, bytes.Clone(suffix), bytes.Clone(row), s.Incarnation, false)
		if len(found) > 0 {
			records, lastRow = append(records, found...), append(lastRow[:0], suffix...)
		}
		return len(found) > 0, err
	})
	return records, lastRow, err
}

// Close releases the snapshot.
func (s *Snapshot) Close() { s.cursor.Close() }

// RowOf returns the row that a record is about, for comparing with Snapshot.Next's.
func RowOf(r *messages.Record) []byte {
	var delta messages.Delta
	_ = delta.UnmarshalVTUnsafe(r.Delta) // The store wrote it.
	return suffixOf(r.Mode, r.Key, delta.Member)
}

// recordsOf returns the records that would make a row, which they point into.
func recordsOf(mode messages.Mode, suffix, row []byte, incarnation uint64, tombstones bool) ([]*messages.Record, error) {
	if mode == lww {
		var stored messages.StoredValue
		if err := stored.UnmarshalVTUnsafe(row); err != nil || (stored.Buried != 0 && !tombstones) {
			return nil, err
		}
		r := &messages.Record{Kind: messages.Record_DELETE, Key: suffix, Time: stored.Time, Origin: stored.Writer}
		if stored.Buried == 0 {
			r.Kind, r.Value, r.Deadline = messages.Record_PUT, present(stored.Value), stored.Deadline
		} else if stored.Expired {
			r.Kind = messages.Record_EXPIRE
		}
		return []*messages.Record{r}, nil
	}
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
		if err := describeCells(r, mode, suffix, part); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}
