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
	seeds     = flag.Uint64("seeds", 16, "how many seeds the random test runs")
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
			s.lazy = true
			reshapes := seed/uint64(len(shapes))%2 == 0
			for range 25 {
				if reshapes && s.random.IntN(3) == 0 {
					s.reshape()
				} else {
					s.disturb(!reshapes)
				}
				s.traffic(time.Duration(s.random.IntN(900)) * tick)
			}
			s.mend()
			s.run(2 * time.Second)
			s.checkNothingLost()
			s.await("members that are ready and equal", func() bool {
				p := s.primary()
				return p != nil && !slices.ContainsFunc(s.nodes, func(n *node) bool {
					equal := n.cfg.Witness || slices.Equal(n.state.writes, p.state.writes)
					return election.Listed(p.roster, n.cfg.ID) != nil && (!n.report().Ready || !equal)
				})
			})
		})
	}
}

func (s *site) anyNode() *node { return s.nodes[s.random.IntN(len(s.nodes))] }

// reshape starts a change of membership, and may kill the primary in its midst.
func (s *site) reshape() {
	p := s.primary()
	if p == nil || s.random.IntN(4) == 0 {
		if len(s.nodes) < 7 {
			s.add(fmt.Sprint([]string{"n", "n", "w"}[s.random.IntN(3)], 10+len(s.nodes))).start()
		}
		return
	}
	p.startChange([]messages.MemberChange_Action{promote, promote, demote, remove}[s.random.IntN(4)], s.anyNode().cfg.Name)
	if s.run(time.Duration(s.random.IntN(8)) * tick); s.random.IntN(3) == 0 {
		p.kill()
	}
}

func (s *site) disturb(mayWipe bool) {
	n := s.anyNode()
	n.maxEntries = 40
	switch fault := s.random.IntN(13); {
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
		n.applyTakes = time.Duration(s.random.IntN(1500)) * tick
		s.delays[[2]*node{n, s.anyNode()}] = time.Duration(s.random.IntN(200)) * tick
	case fault == 7 && s.primary() != nil:
		s.primary().startFailover("")
	case fault == 9:
		s.lossPercent, s.jitter = s.random.IntN(20), time.Duration(s.random.IntN(60))*tick
	case fault == 8 && mayWipe:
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
	s.lossPercent, s.jitter = 0, 0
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
