package store

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// A shorter run of dead rows is not worth remembering.
	minGapRows = 32
	maxGaps    = 1024
	// A claim outlasts more writes than a gap, since finding a long gap takes a while.
	gapSplits, claimSplits = 3, 8
	// A search that finds nothing is followed by a rest this many times as long.
	restsPerSearch = 20
)

// gaps remembers the long runs of dead rows that scans have met, so that later ones leap over
// them. A row is dead if Pebble has yet to drop it, or if it is a tombstone of the caller's.
// They are only a cache: a write into a gap cuts it before the write can be seen.
type gaps struct {
	mu sync.Mutex
	// claim is what is left of the span that is being searched. Writes cut it too.
	known, claim gapList

	// searchMu is held to search, and guards restUntil.
	searchMu  sync.Mutex
	restUntil time.Time
}

func (g *gaps) load() gapList {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known
}

// still returns those of some gaps that have not been cut since they were loaded.
func (g *gaps) still(loaded gapList) gapList {
	now := g.load()
	if slices.Equal(now, loaded) {
		return loaded
	}
	return slices.DeleteFunc(slices.Clone(loaded), func(old *gap) bool {
		i := now.from(old.lower)
		return i == len(now) || now[i] != old
	})
}

func (g *gaps) forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.known, g.claim = nil, nil
}

// cutBy must be called with commitMu held, before the batch is committed.
func (g *gaps) cutBy(batch *pebble.Batch) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for changes := batch.Reader(); len(g.known)+len(g.claim) > 0; {
		kind, key, _, ok, err := changes.Next()
		if !ok {
			return err
		}
		if kind == pebble.InternalKeyKindSet {
			g.known, g.claim = g.known.without(key), g.claim.without(key)
		}
	}
	return nil
}

// searchForGaps goes through a span as it is now, until it has seen so many live rows. It does
// nothing if that would mean waiting.
func (s *Store) searchForGaps(rows Span, liveRows int, isLive func(suffix, row []byte) bool) error {
	g := &s.gaps
	if !g.searchMu.TryLock() {
		return nil
	}
	defer g.searchMu.Unlock()
	began := time.Now()
	// No write is between its cut and its commit while the claim is made.
	if began.Before(g.restUntil) || !s.commitMu.TryRLock() {
		return nil
	}
	g.mu.Lock()
	known := g.known
	g.claim = gapList{{lower: rows.Lower, upper: rows.Upper, splits: claimSplits}}
	g.mu.Unlock()
	s.commitMu.RUnlock()

	iterator, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	found, err := findGaps(iterator, known, rows, liveRows, isLive)
	if err = errors.Join(err, iterator.Close()); err != nil || len(found) == 0 {
		found, g.restUntil = nil, time.Now().Add(restsPerSearch*time.Since(began))
	}
	g.settleClaim(found)
	return err
}

func findGaps(iterator *pebble.Iterator, known gapList, rows Span, liveRows int, isLive func(suffix, row []byte) bool) (found gapList, err error) {
	lower, stepsBefore := rows.Lower, 0
	endAt := func(upper []byte) {
		steps := stepsOf(iterator)
		if dead := steps - stepsBefore; dead >= minGapRows && bytes.Compare(lower, upper) < 0 {
			found = append(found, &gap{lower: lower, upper: slices.Clone(upper), deadRows: dead})
		}
		lower, stepsBefore = keyAfter(upper), steps
	}
	for from, to := range known.around(rows, false) {
		iterator.SetBounds(from, to)
		// Unlike Next, NextPrefix leaps over a row's older versions, which no gap could hide.
		for ok := iterator.First(); ok; ok = iterator.NextPrefix() {
			row, err := iterator.ValueAndErr()
			if err != nil {
				return nil, err
			}
			if isLive(iterator.Key()[rows.PrefixBytes:], row) {
				if endAt(iterator.Key()); liveRows <= 1 {
					return found, nil
				}
				liveRows--
			}
		}
		if err := iterator.Error(); err != nil {
			return nil, err
		}
	}
	endAt(rows.Upper)
	return found, nil
}

// stepsOf counts the rows that an iterator has passed, whether or not it showed them.
func stepsOf(iterator *pebble.Iterator) int {
	stats := iterator.Stats()
	return stats.ForwardStepCount[pebble.InternalIterCall] + stats.ReverseStepCount[pebble.InternalIterCall]
}

// settleClaim keeps the parts of the gaps that no write has touched during the search.
func (g *gaps) settleClaim(found gapList) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, run := range found {
		first, end := g.claim.within(run.lower, run.upper)
		for _, intact := range g.claim[first:end] {
			g.known = g.known.with(gap{greater(run.lower, intact.lower), lesser(run.upper, intact.upper), run.deadRows, gapSplits})
		}
	}
	g.known, g.claim = g.known.largest(maxGaps), nil
}
