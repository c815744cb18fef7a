package store

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// moment is a range of rows as of one instant, which an Install does not disturb.
// It is read a page at a time, each with an iterator of its own, because an open
// iterator would pin memtables for as long as a slow reader liked.
type moment struct {
	store    *Store
	snapshot *pebble.EventuallyFileOnlySnapshot
	// The rows not yet visited are [lower, upper).
	lower, upper []byte
	reverse      bool
	exhausted    bool
}

// newMoment must be called within Store.use.
func (s *Store) newMoment(lower, upper []byte, reverse bool) *moment {
	m := &moment{
		store:    s,
		snapshot: s.db.NewEventuallyFileOnlySnapshot([]pebble.KeyRange{{Start: lower, End: upper}}),
		lower:    lower,
		upper:    upper,
		reverse:  reverse,
	}
	s.momentsMu.Lock()
	defer s.momentsMu.Unlock()
	s.moments[m] = struct{}{}
	return m
}

// visitPage passes visit the next rows until it wants no more. The bytes last
// only for that call.
func (m *moment) visitPage(visit func(key, value []byte) (more bool, err error)) error {
	return m.store.use(func() error {
		if m.snapshot == nil {
			return ErrClosed
		}
		if m.exhausted {
			return nil
		}
		iter, err := m.snapshot.NewIter(&pebble.IterOptions{LowerBound: m.lower, UpperBound: m.upper})
		if err != nil {
			return err
		}
		err = m.walk(iter, visit)
		return errors.Join(iter.Close(), err)
	})
}

func (m *moment) walk(iter *pebble.Iterator, visit func(key, value []byte) (bool, error)) error {
	start, step := iter.First, iter.Next
	if m.reverse {
		start, step = iter.Last, iter.Prev
	}
	for ok := start(); ok; ok = step() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		more, err := visit(iter.Key(), value)
		if err != nil {
			return err
		}
		if more {
			continue
		}
		if m.reverse {
			m.upper = slices.Clone(iter.Key())
		} else {
			m.lower = append(slices.Clone(iter.Key()), 0)
		}
		m.exhausted = string(m.lower) >= string(m.upper)
		return nil
	}
	m.exhausted = true
	return nil
}

// close releases the moment. If the store takes no more calls, its Close does that.
func (m *moment) close() {
	_ = m.store.use(func() error {
		snapshot := m.snapshot
		if snapshot == nil {
			return nil
		}
		m.snapshot = nil
		m.store.momentsMu.Lock()
		delete(m.store.moments, m)
		m.store.momentsMu.Unlock()
		return snapshot.Close()
	})
}
