package store

import (
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// Snapshot is a span of rows as of one moment, which an Install does not disturb.
// It belongs to one goroutine, and holds disk space until it is closed or ends in [ErrPinned].
//
// It is read a page at a time, each with an iterator of its own, because an open
// iterator would pin memtables for as long as a slow reader liked.
type Snapshot struct {
	store *Store
	// mu is held to use source, which is nil once ended says why it has gone.
	mu     sync.Mutex
	source *pebble.EventuallyFileOnlySnapshot
	ended  error
	// These two are set only for a dump. A row that omits wants left out is not even read.
	feed  *feedReader
	omits func(key []byte) bool
	// rest is the rows not yet visited.
	rest      Span
	reverse   bool
	exhausted bool
	// lastPage is what rest was before the last visit, and steps how many rows that passed.
	lastPage Span
	steps    int
	// gaps are leapt over.
	gaps gapList
}

// Snapshot captures a span, to be visited in rising order or in reverse. It outlives the view.
// It may leave out rows that were found dead by [Snapshot.NoteLive].
func (v View) Snapshot(rows Span, reverse bool) *Snapshot {
	s := &Snapshot{store: v.store, rest: rows, reverse: reverse, exhausted: rows.empty()}
	if s.exhausted {
		rows.Upper = prefixEnd(rows.Lower) // Pebble takes no empty or inverted range.
	}
	gaps := v.store.gaps.load()
	s.source = v.store.db.NewEventuallyFileOnlySnapshot([]pebble.KeyRange{{Start: rows.Lower, End: rows.Upper}})
	s.gaps = v.store.gaps.still(gaps)
	v.store.pins.add(s)
	return s
}

// VisitPage visits rows from where the last call stopped. An error from visit fails the store.
func (s *Snapshot) VisitPage(visit Visitor) error { return s.visitPage(s.store.use, visit) }

// visitPage reads within use, which says what becomes of an error.
func (s *Snapshot) visitPage(use func(work func() error) error, visit Visitor) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended != nil {
		return s.ended
	}
	return use(func() error {
		if s.lastPage, s.steps = (Span{}), 0; s.exhausted {
			return nil
		}
		s.lastPage = s.rest
		iter, err := s.source.NewIter(&pebble.IterOptions{LowerBound: s.rest.Lower, UpperBound: s.rest.Upper})
		if err != nil {
			return err
		}
		more := true
		for lower, upper := range s.gaps.around(s.rest, s.reverse) {
			iter.SetBounds(lower, upper)
			if more, err = s.walk(iter, visit); !more || err != nil {
				break
			}
		}
		s.feed.dropBuffers()
		s.exhausted, s.steps = more || s.rest.empty(), stepsOf(iter)
		return errors.Join(iter.Close(), err)
	})
}

// walk reports whether visit wants more than the iterator has.
func (s *Snapshot) walk(iter *pebble.Iterator, visit Visitor) (more bool, err error) {
	start, step := iter.First, iter.Next
	if s.reverse {
		start, step = iter.Last, iter.Prev
	}
	for ok := start(); ok; ok = step() {
		if s.omits != nil && s.omits(iter.Key()) {
			continue
		}
		row, err := s.feed.rowAt(iter)
		if err != nil {
			return false, err
		}
		more, err := visit(iter.Key()[s.rest.PrefixBytes:], row)
		if err != nil {
			return false, err
		}
		if more {
			continue
		}
		if s.reverse {
			s.rest.Upper = slices.Clone(iter.Key())
		} else {
			s.rest.Lower = keyAfter(iter.Key())
		}
		return false, nil
	}
	return true, iter.Error()
}

// NoteLive says how many rows of the last page were live. If it passed far more, later snapshots
// are spared the others. isLive must give the same verdict on a row for every reader.
func (s *Snapshot) NoteLive(liveRows int, isLive func(suffix, row []byte) bool) error {
	if s.steps < 2*(liveRows+minGapRows) {
		return nil
	}
	passed := s.lastPage
	switch {
	case s.exhausted:
	case s.reverse:
		passed.Lower = s.rest.Upper
	default:
		passed.Upper = s.rest.Lower
	}
	return s.store.use(func() error { return s.store.searchForGaps(passed, liveRows+minGapRows, isLive) })
}

// Rewind makes the next visit begin where the last one did.
func (s *Snapshot) Rewind() { s.rest, s.exhausted = s.lastPage, s.lastPage.empty() }

// SkipRest makes every later page empty.
func (s *Snapshot) SkipRest() { s.exhausted = true }

// Close releases the snapshot. Closing again does nothing. If the store takes no
// more calls, the store's own Close releases it.
func (s *Snapshot) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.store.use(func() error { return s.release(ErrClosed) })
}

// release must be called with mu held, while Pebble is open.
func (s *Snapshot) release(cause error) error {
	source := s.source
	if source == nil {
		return nil
	}
	s.source, s.ended = nil, cause
	s.store.pins.remove(s)
	return errors.Join(source.Close(), s.feed.close())
}
