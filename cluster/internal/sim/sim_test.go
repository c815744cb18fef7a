package sim

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	onlySeed    = flag.Uint64("seed", 0, "run this seed alone, and print its trace")
	allMessages = flag.Bool("trace", false, "with -seed, print every message too")
	firstSeed   = flag.Uint64("first", 1, "the first seed")
	seeds       = flag.Uint64("seeds", 0, "how many seeds to run; 0 is a few hundred")
	maxFailures = flag.Int("failures", 1, "stop after this many seeds have failed")
)

const (
	usualSeeds  = 300
	tracedLines = 60
)

// sweep runs seeds in order on all cores, and returns the outcome of each that it ran.
func sweep(first, count uint64) []*Outcome {
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	outcomes := make([]*Outcome, count)
	var taken, failures atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for failures.Load() < int64(*maxFailures) {
				i := uint64(taken.Add(1) - 1)
				if i >= count {
					return
				}
				if outcomes[i] = Run(first+i, Silent); outcomes[i].Violation != "" {
					failures.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return outcomes[:min(count, uint64(taken.Load()))]
}

func TestSeeds(t *testing.T) {
	if *planted {
		t.Skip("-planted runs only the planted bugs")
	}
	if *onlySeed != 0 {
		detail := Story
		if *allMessages {
			detail = Messages
		}
		outcome := Run(*onlySeed, detail)
		if fmt.Println(strings.Join(outcome.Trace, "\n")); outcome.Violation != "" {
			t.Fatalf("seed %d fails at %v: %s", *onlySeed, outcome.Elapsed, outcome.Violation)
		}
		return
	}
	count := *seeds
	if count == 0 {
		count = usualSeeds
		if testing.Short() {
			count = 8
		}
	}
	counts := map[string]int{}
	var simulated time.Duration
	outcomes := sweep(*firstSeed, count)
	for i, outcome := range outcomes {
		for what, times := range outcome.Counts {
			counts[what] += times
		}
		if simulated += outcome.Elapsed; outcome.Violation != "" {
			seed := *firstSeed + uint64(i)
			trace := Run(seed, Story).Trace
			t.Errorf("seed %d fails at %v: %s\nThe end of its trace (-seed %d prints all):\n%s",
				seed, outcome.Elapsed.Round(ms), outcome.Violation, seed, strings.Join(trace[max(0, len(trace)-tracedLines):], "\n"))
		}
	}
	t.Logf("%d seeds, %v of simulated time", len(outcomes), simulated.Round(time.Second))
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d %s", counts[what], what)
	}
	// A simulator that had stopped reaching these would pass, and show nothing.
	for _, what := range []string{
		"minority killed", "disk wiped", "membership changed", "unsynced state lost", "log overwritten", "snapshot installed", "HEALTH_EXPOSED",
		"retry recognised", "batch split", "tree seeded again", "value elided", "conflict resolved", "aftermath", "shipping confirmed",
		"directory set aside", "level raised", "stamp taken back", "went back to release 1", "outdated node stopped", "level 2 refused", "level 2 taken",
		"sale", "sale refused", "shared transaction", "shared transaction refused", "touch shipped", "lease ended after a failover", "lock handed over",
		"one-way tree reversed", "one-way write refused", "conflict found by its winner", "conflict found by its loser",
		"revision made", "revision made by a lease", "history compacted", "history trimmed", "revision lifted",
	} {
		if len(outcomes) >= usualSeeds && counts[what] == 0 {
			t.Errorf("no run had this: %s", what)
		}
	}
}

func TestASeedGivesOneTrace(t *testing.T) {
	if *planted || *onlySeed != 0 {
		t.Skip("another test was asked for")
	}
	count := uint64(10)
	if testing.Short() {
		count = 1
	}
	digests := map[uint32]bool{}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		first, second := Run(seed, Messages), Run(seed, Messages)
		for i, line := range first.Trace {
			if other := second.Trace[min(i, len(second.Trace)-1)]; line != other {
				t.Fatalf("seed %d parts ways at line %d:\n%s\n%s", seed, i, line, other)
			}
		}
		if untraced := Run(seed, Silent); untraced.Digest != first.Digest || len(first.Trace) != len(second.Trace) {
			t.Fatalf("seed %d sends other messages when it is not traced, or goes on longer", seed)
		}
		digests[first.Digest] = true
	}
	if len(digests) != int(count) {
		t.Errorf("%d seeds gave %d different runs", count, len(digests))
	}
}

func TestSettingAClockMovesOnlyItsWallTime(t *testing.T) {
	before, after := reading(time.Second, 0), reading(3*time.Second, -time.Hour)
	if elapsed := after.Sub(before); elapsed != 2*time.Second {
		t.Errorf("%v has elapsed", elapsed)
	}
	if want := firstDay.Add(3*time.Second - time.Hour); after.UnixNano() != want.UnixNano() {
		t.Errorf("the wall clock shows %v, not %v", after, want)
	}
}
