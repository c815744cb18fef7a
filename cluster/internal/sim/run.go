package sim

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
)

// Outcome is how a run went.
type Outcome struct {
	// Violation is the first check that failed, or "".
	Violation string
	// Elapsed is in simulated time.
	Elapsed time.Duration
	Trace   []string
	// Digest covers all that crossed the network, and when.
	Digest uint32
	// Counts says how often each fault struck, and each path of note was taken.
	Counts map[string]int
}

var sharedCodec = must(codec.New(codec.Options{}))

// Run plays one seed.
func Run(seed uint64, detail Detail) (outcome *Outcome) {
	outcome = &Outcome{Counts: map[string]int{}}
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), Outcome: outcome, detail: detail, codec: sharedCodec, truth: newTruth(),
		addresses: map[string]*node{}, cuts: map[route]bool{}, delays: map[route]time.Duration{},
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			w.Violation = string(cause)
		default:
			w.Violation = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
		w.Elapsed = w.now
		for _, s := range w.sites {
			s.describe()
			s.abandon()
		}
	}()

	w.drawPlan()
	w.tell("plan", "sites %v, links %v, log of %d entries, feed of %d bytes, tombstone age %v, min-copies %d",
		w.shapes, w.links, w.logEntries, w.feedBytes, w.tombstoneAge, w.minCopies)
	for i, shape := range w.shapes {
		w.sites = append(w.sites, w.foundSite(i, shape, backup{}))
	}
	w.runFor(w.duration)
	w.settle()
	if w.upheavals && w.beginAftermath() {
		w.runFor(w.duration / 3)
		w.settle()
	}
	return outcome
}
