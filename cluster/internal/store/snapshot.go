package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot is a span of rows as of one moment, which an Install does not disturb.
// It belongs to one goroutine, and holds disk space until it is closed.
//
// It is read a page at a time, each with an iterator of its own, because an open
// iterator would pin memtables for as long as a slow reader liked.
type Snapshot struct {
	store  *Store
	source *pebble.EventuallyFileOnlySnapshot
	// feed is set only for a dump.
	feed *feedReader
	// rest is the rows not yet visited.
	rest      Span
	reverse   bool
	exhausted bool
	// lastPage is what rest was before the last visit.
	lastPage Span
}

// Snapshot captures a span, to be visited in rising order or in reverse. It outlives the view.
func (v View) Snapshot(rows Span, reverse bool) *Snapshot {
	s := &Snapshot{store: v.store, rest: rows, reverse: reverse, exhausted: rows.empty()}
	if s.exhausted {
		rows.Upper = prefixEnd(rows.Lower) // Pebble takes no empty or inverted range.
	}
	s.source = v.store.db.NewEventuallyFileOnlySnapshot([]pebble.KeyRange{{Start: rows.Lower, End: rows.Upper}})
	v.store.snapshotsMu.Lock()
	defer v.store.snapshotsMu.Unlock()
	v.store.snapshots[s] = struct{}{}
	return s
}

// VisitPage visits rows from where the last call stopped. An error from visit fails the store.
func (s *Snapshot) VisitPage(visit Visitor) error {
	return s.store.use(func() error {
		if s.source == nil {
			return ErrClosed
		}
		if s.lastPage = (Span{}); s.exhausted {
			return nil
		}
		s.lastPage = s.rest
		iter, err := s.source.NewIter(&pebble.IterOptions{LowerBound: s.rest.Lower, UpperBound: s.rest.Upper})
		if err != nil {
			return err
		}
		err = s.walk(iter, visit)
		return errors.Join(iter.Close(), err)
	})
}

func (s *Snapshot) walk(iter *pebble.Iterator, visit Visitor) error {
	start, step := iter.First, iter.Next
	if s.reverse {
		start, step = iter.Last, iter.Prev
	}
	for ok := start(); ok; ok = step() {
		row, err := s.feed.rowAt(iter)
		if err != nil {
			return err
		}
		more, err := visit(iter.Key()[s.rest.PrefixBytes:], row)
		if err != nil {
			return err
		}
		if more {
			continue
		}
		if s.reverse {
			s.rest.Upper = slices.Clone(iter.Key())
		} else {
			s.rest.Lower = append(slices.Clone(iter.Key()), 0)
		}
		s.exhausted = s.rest.empty()
		return nil
	}
	s.exhausted = true
	return nil
}

// Rewind makes the next visit begin where the last one did.
func (s *Snapshot) Rewind() { s.rest, s.exhausted = s.lastPage, s.lastPage.empty() }

// SkipRest makes every later page empty.
func (s *Snapshot) SkipRest() { s.exhausted = true }

// Close releases the snapshot. Closing again does nothing. If the store takes no
// more calls, the store's own Close releases it.
func (s *Snapshot) Close() {
	_ = s.store.use(func() error {
		source := s.source
		if source == nil {
			return nil
		}
		s.source = nil
		s.store.snapshotsMu.Lock()
		delete(s.store.snapshots, s)
		s.store.snapshotsMu.Unlock()
		return errors.Join(source.Close(), s.feed.close())
	})
}
