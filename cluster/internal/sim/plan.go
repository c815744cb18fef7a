package sim

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/codec"
)

const (
	heartbeat = 100 * ms
	// ampleFeedBytes is more than a run writes.
	ampleFeedBytes = 1 << 20
)

var timing = election.Timing{Heartbeat: heartbeat, Timeout: 400 * ms, Election: 600 * ms, StandbyAfter: heartbeat, CatchUpWrites: 20}

// plan is what a seed settles before the run. Each run has only some kinds of
// fault, so that rare ones meet each other often.
type plan struct {
	// shapes has a letter for each founder: data, witness or replica.
	shapes []string
	// links are pairs of sites, and shared the trees that they ship.
	links  [][2]int
	shared []tree
	faults []fault

	duration, faultEvery, thinkTime time.Duration
	// The chance that a site is put to the test when it turns protected, and that a
	// node dies just after it has done something that matters.
	probePercent, ambushPercent int
	// reshapes lets operators change members, and upheavals lets them do what
	// forfeits writes: restore a site, empty it, unlink it or mix up modes.
	reshapes, upheavals bool
	// upgrades has nodes change releases, from a site that may begin at level 1.
	upgrades bool
	// upheaved stays set in the aftermath.
	upheaved bool
	// oneWay adds trees that one site writes at a time.
	oneWay bool

	minCopies    uint32
	logEntries   int
	feedBytes    uint64
	tombstoneAge time.Duration
	// keepsPast adds a history tree to each site.
	keepsPast  bool
	historyAge time.Duration
	// frameRecords, unless 0, is the most that receivers ask for in a shipment.
	frameRecords uint32
	elide        bool
	encoder      codec.Encoder
}

func (w *world) drawPlan() {
	p := &w.plan
	switch sites := pick(w, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3); sites {
	case 1:
		p.shapes = []string{pick(w, "d", "dd", "ddw", "ddw", "ddw", "ddw", "ddd", "ddww", "ddwr", "dddw", "ddddw", "ddddw", "ddddd")}
	case 2:
		p.shapes = []string{pick(w, "d", "ddw", "ddw", "ddw", "ddd", "ddddw"), pick(w, "d", "d", "ddw")}
		p.links = [][2]int{{0, 1}}
	default:
		p.shapes = []string{pick(w, "d", "dd", "ddw"), pick(w, "d", "d", "ddw"), "d"}
		p.links = [][2]int{{0, 1}, {1, 2}, {0, 2}}
		if missing := w.random.IntN(6); missing < len(p.links) {
			p.links = slices.Delete(p.links, missing, missing+1)
		}
	}
	linked := len(p.links) > 0
	p.reshapes, p.upheavals = w.chance(40/len(p.shapes)), linked && w.chance(30)
	p.upgrades = w.chance(35)
	p.upheaved, p.oneWay = p.upheavals, linked && !p.upheavals && !p.upgrades && w.chance(60)
	if linked {
		for _, i := range w.random.Perm(len(sharedTrees))[:1+w.random.IntN(2)] {
			p.shared = append(p.shared, sharedTrees[i])
		}
	}
	for _, f := range faults {
		if f.applies == nil || f.applies(p) {
			p.faults = append(p.faults, slices.Repeat([]fault{f}, max(f.weight, w.random.IntN(2)))...)
		}
	}
	p.duration, p.faultEvery = w.between(2*time.Second, 6*time.Second), pick(w, 200*ms, 500*ms, time.Second)
	p.thinkTime = pick(w, 80*ms, 150*ms, 300*ms) * time.Duration(len(p.shapes))
	p.probePercent, p.ambushPercent = pick(w, 0, 30, 60), pick(w, 0, 0, 5, 20)

	p.minCopies = 1
	if !p.reshapes && w.chance(15) {
		p.minCopies = 2
	}
	p.logEntries, p.feedBytes = pick(w, 8, 30, 1<<20), pick[uint64](w, 400, 2000, ampleFeedBytes)
	p.tombstoneAge = pick(w, 50*ms, 300*ms, time.Second)
	p.keepsPast, p.historyAge = w.chance(35), pick(w, 0, 500*ms)
	p.frameRecords, p.elide = pick[uint32](w, 0, 1, 2, 5), w.chance(25)
	if w.chance(10) {
		p.encoder = codec.JSON{}
	}
}
