package election_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/messages"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random test; 0 picks one")
	seeds     = flag.Uint64("seeds", 12, "how many seeds the random test runs")
)

// The harness checks at each step that a term has one primary, that a witness
// gets no payload, and that the copies in a reply are real.
func TestRandomFaultsLoseNothing(t *testing.T) {
	first := *firstSeed
	if first == 0 {
		first = rand.Uint64N(1 << 32)
	}
	shapes := [][]string{{"a", "b", "w"}, {"a", "b", "c", "d", "w"}, {"a", "b", "c"}, {"a", "b", "w", "w2"}}
	for seed := first; seed < first+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := newSeededSite(t, seed, func(cfg *election.Config) { cfg.StandbyAfter = time.Second }, shapes[seed%uint64(len(shapes))]...)
			for range 25 {
				s.disturb()
				s.traffic(time.Duration(s.random.IntN(900)) * tick)
			}
			s.mend()
			s.awaitHealth(protected)
			s.checkNothingLost()
			s.await("equal states", func() bool {
				return !slices.ContainsFunc(s.nodes, func(n *node) bool {
					return !n.cfg.Witness && (s.primary() == nil || !slices.Equal(n.state.writes, s.primary().state.writes))
				})
			})
		})
	}
}

func (s *site) anyNode() *node { return s.nodes[s.random.IntN(len(s.nodes))] }

func (s *site) disturb() {
	n := s.anyNode()
	n.maxEntries = 40
	switch fault := s.random.IntN(12); {
	case !n.up():
		n.start()
	case fault == 0:
		n.kill()
	case fault == 1:
		n.powerOff()
	case fault == 2:
		s.cuts[[2]*node{n, s.anyNode()}] = true
	case fault == 3:
		s.isolate(n)
	case fault == 4:
		n.freeze()
	case fault == 5 && n.stalled == nil:
		n.stallDisk()
	case fault == 6:
		n.syncTakes = time.Duration(s.random.IntN(200)) * tick
		n.applyTakes = time.Duration(s.random.IntN(200)) * tick
		s.delays[[2]*node{n, s.anyNode()}] = time.Duration(s.random.IntN(200)) * tick
	case fault == 7 && s.primary() != nil:
		s.primary().startFailover("")
	case fault == 8:
		// A disk may be lost only where the site says that it can bear it.
		s.mend()
		s.awaitHealth(protected)
		n.kill()
		n.wipe()
		n.start()
		s.await("the replacement", func() bool { return n.report().Ready })
	default:
		s.mend()
	}
}

func (s *site) mend() {
	s.heal()
	clear(s.delays)
	for _, n := range s.nodes {
		if n.syncTakes, n.applyTakes = 0, 0; !n.up() {
			n.start()
		}
		n.thaw()
		n.resumeDisk()
	}
}

// traffic writes and reads through any node, and checks that a read sees every
// write that was acknowledged before it began.
func (s *site) traffic(d time.Duration) {
	type read struct {
		*node
		id, mustSee uint64
	}
	var reads []read
	for end := s.now.Add(d); s.now.Before(end); s.step() {
		if n := s.anyNode(); !n.cfg.Witness && s.random.IntN(4) == 0 {
			n.startWrites(1)
			if len(s.acked) > 0 {
				reads = append(reads, read{n, n.startRead(), s.acked[len(s.acked)-1]})
			}
		}
		reads = slices.DeleteFunc(reads, func(r read) bool {
			reply := s.replies[r.id]
			if reply != nil && reply.Code == messages.Code_OK && !slices.Contains(r.state.writes, r.mustSee) {
				s.t.Fatalf("a read on %s missed write %d:\n%s", r.cfg.Name, r.mustSee, s)
			}
			return reply != nil
		})
	}
}
