//go:build linux || darwin

package torture

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The sections of the summary.
const (
	operations = "operations"
	faults     = "faults"
	effects    = "effects"
	checks     = "checked"
)

// What the checks count.
const (
	linearizableOperations = "operations in linearizable histories"
	ledgerBatches          = "batches in the ledgers"
	wholeTransactions      = "transactions read whole"
	exclusiveHolders       = "writes by a lock's only holder"
	watchedLeases          = "leases whose keys a watch saw go together"
	restoredMoments        = "moments restored from an archive"
	truthfulWaits          = "waits for the link that told the truth"
	countedAdds            = "acknowledged adds in the counters"
	equalEntries           = "entries equal on all four data nodes"
	equalLines             = "lines equal in the two sites' exports"
)

// tally counts what happened, for the summary.
type tally struct {
	mu     sync.Mutex
	counts map[string]map[string]int
}

func (t *tally) add(section, what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]map[string]int{operations: {}, faults: {}, effects: {}, checks: {}}
	}
	t.counts[section][what] += n
}

func (t *tally) get(section, what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[section][what]
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, section := range []string{operations, faults, effects, checks} {
		fmt.Fprintf(&text, "%s:\n", section)
		for _, what := range slices.Sorted(maps.Keys(t.counts[section])) {
			fmt.Fprintf(&text, "%9d  %s\n", t.counts[section][what], what)
		}
	}
	return text.String()
}

// cpuTime is what the test has used, together with the processes that have ended.
func cpuTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // It fails only on a bad argument.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// heldBytes is all the memory that the test has had from the system, so it bounds the peak.
func heldBytes() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Sys
}
