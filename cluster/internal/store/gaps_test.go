package store

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

const tombstone = "dead"

func notTombstone(_, row []byte) bool { return string(row) != tombstone }

// remove deletes keys, or leaves a tombstone in their place.
func (s *subject) remove(buried bool, keys ...string) {
	check(s.t, s.Write(BatchOptions{}, func(batch Batch) (_ *messages.StateMeta, err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			if buried {
				err = batch.Set(keyOf(keys[i]), []byte(tombstone))
			} else {
				err = batch.Delete(keyOf(keys[i]))
			}
		}
		return s.Meta(), err
	}))
}

func (s *subject) snapshot(reverse bool) (snapshot *Snapshot) {
	check(s.t, s.Read(func(v View) error {
		snapshot = v.Snapshot(Prefixed(keyOf("")), reverse)
		return nil
	}))
	return snapshot
}

// liveKeys reads one page of up to so many.
func liveKeys(snapshot *Snapshot, limit int) (keys []string, err error) {
	err = snapshot.VisitPage(func(suffix, row []byte) (bool, error) {
		if notTombstone(suffix, row) {
			keys = append(keys, string(suffix))
		}
		return len(keys) < limit, nil
	})
	if err != nil {
		return nil, err
	}
	return keys, snapshot.NoteLive(len(keys), notTombstone)
}

func TestAQueueReadsItsHeadInAFewStepsHoweverLongItHasRun(t *testing.T) {
	for _, buried := range []bool{false, true} {
		for _, waiting := range []int{0, 5} {
			s := open(t, vfs.NewMem())
			name := func(i int) string { return fmt.Sprintf("%05d", i) }
			const items = 1000
			steps := 0
			for i := range items {
				if s.write(rows{name(i): "job"}); i < waiting {
					continue
				}
				snapshot := s.snapshot(false)
				head, err := liveKeys(snapshot, 1)
				snapshot.Close()
				check(t, err)
				wantEqual(t, head, []string{name(i - waiting)})
				s.remove(buried, head...)
				steps += snapshot.steps
			}
			if steps > items*2*minGapRows {
				t.Errorf("buried %v, %d waiting: %d steps for each read", buried, waiting, steps/items)
			}
		}
	}
}

func TestGapsHideNoLiveRow(t *testing.T) {
	s, rng, live := open(t, vfs.NewMem()), newRNG(t), rows{}
	// Other readers search for gaps while the rows change.
	var others sync.WaitGroup
	defer others.Wait()
	done := make(chan struct{})
	defer close(done)
	others.Go(func() {
		for reverse := false; !isClosed(done); reverse = !reverse {
			snapshot := s.snapshot(reverse)
			if _, err := liveKeys(snapshot, 1000); err != nil {
				t.Error(err)
			}
			snapshot.Close()
		}
	})
	older, wasLive := s.snapshot(false), []string(nil)
	for range 300 {
		var run []string
		for i, n := rng.IntN(1000), []int{1, 1, 200}[rng.IntN(3)]; n > 0; i, n = i+1, n-1 {
			run = append(run, fmt.Sprintf("%04d", i))
		}
		if changes := (rows{}); len(run) == 1 || rng.IntN(4) == 0 {
			for _, key := range run {
				changes[key], live[key] = "v", "v"
			}
			s.write(changes)
		} else {
			s.remove(rng.IntN(2) == 0, run...)
			maps.DeleteFunc(live, func(key, _ string) bool { return slices.Contains(run, key) })
		}
		keys, err := liveKeys(older, len(wasLive)+1)
		older.Close()
		check(t, err)
		if older.reverse {
			slices.Reverse(keys)
		}
		if !slices.Equal(keys, wasLive) {
			t.Fatalf("a scan found %d keys of %d", len(keys), len(wasLive))
		}
		older, wasLive = s.snapshot(rng.IntN(2) == 0), slices.Sorted(maps.Keys(live))
	}
	older.Close()
}

func TestOnlyTheLargestGapsAreKept(t *testing.T) {
	var g gaps
	var found gapList
	for i := range maxGaps + 10 {
		key := keyOf(fmt.Sprintf("%05d", i))
		found = append(found, &gap{lower: key, upper: keyAfter(key), deadRows: i})
	}
	g.claim = gapList{{lower: metaKey(), upper: endKey()}}
	g.settleClaim(found)
	wantEqual(t, []int{len(g.known), g.known[0].deadRows}, []int{maxGaps, 10})
}

func TestAReaderFindsTheOldRowsOrTheNewDuringAnInstall(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(rows{"always": "there"})
	dump, done := s.dump(), make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(done)
	readers.Go(func() {
		for !isClosed(done) {
			if value, err := s.tryValue("always"); value != "there" {
				t.Errorf("read %q, %v", value, err)
				return
			}
		}
	})
	for range 100 {
		check(t, s.installDump(dump))
	}
}
