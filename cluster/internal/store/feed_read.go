package store

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// view runs read while the rows and the meta stand still.
func (s *Store) view(read func(*messages.StateMeta) error) error {
	return s.use(func() error {
		s.commitMu.RLock()
		defer s.commitMu.RUnlock()
		return read(s.Meta())
	})
}

// ReadFeed returns the rows of a tree's feed that follow a position: at least one
// if there is any, and no more once they hold maxBytes. The first may begin at or
// before the position. With maxBytes 0 it reads none.
func (s *Store) ReadFeed(name string, after uint64, maxBytes int) (*messages.FeedPage, error) {
	page := new(messages.FeedPage)
	err := s.use(func() error {
		rows, err := s.openFeed(name, after, maxBytes > 0, page)
		if rows == nil {
			return err
		}
		err = walkRows(rows, 0, func(_, row []byte) (bool, error) {
			decoded := new(messages.FeedRow)
			page.Rows, maxBytes = append(page.Rows, decoded), maxBytes-len(row)
			return maxBytes > 0, malformedRow(decoded.UnmarshalVTUnsafe(bytes.Clone(row)))
		})
		if err == nil && len(page.Rows) == 0 {
			err = malformedRow(errors.New("the feed lacks a row that its tree lists"))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// openFeed fills in all of a page but its rows, and returns those if there are any
// and they are wanted. They are read after the lock is let go, so that the applier
// does not wait while a reader that is far behind goes to the disk.
func (s *Store) openFeed(name string, after uint64, wantRows bool, page *messages.FeedPage) (*pebble.Iterator, error) {
	s.commitMu.RLock()
	defer s.commitMu.RUnlock()
	meta := s.Meta()
	t, err := s.readTree(name)
	page.Incarnation, page.Head, page.Mode = meta.Incarnation(), t.Head, t.Mode
	if page.Trimmed = after > t.Head; err != nil || after >= t.Head {
		return nil, err
	}
	starts := slices.DeleteFunc(t.Feed, func(start *messages.FeedStart) bool { return start.Generation < meta.FeedGeneration })
	for len(starts) > 1 && starts[1].Position <= after+1 {
		starts = starts[1:]
	}
	if page.Trimmed = len(starts) == 0 || starts[0].Position > after+1; page.Trimmed || !wantRows {
		return nil, nil
	}
	generation := starts[0].Generation
	return s.db.NewIter(&pebble.IterOptions{
		LowerBound: appendFeedKey(nil, generation, name, after+1),
		UpperBound: appendFeedKey(nil, generation, name, math.MaxUint64),
	})
}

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
