package sim

import (
	"math/bits"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// failoverLimit allows for several split votes.
const failoverLimit = 10 * time.Second

// protectedVoters returns the voters of a site whose primary reads protected, or
// nil. It does not count a reading that a fault has already overtaken.
func (s *site) protectedVoters() (voters []*node) {
	i := slices.IndexFunc(s.nodes, func(n *node) bool {
		return n.up() && n.life.report.GetRole() == messages.Role_ROLE_PRIMARY && n.life.report.Term == s.latestTerm &&
			n.life.report.Health == messages.Health_HEALTH_PROTECTED
	})
	if i < 0 || !s.whole() {
		return nil
	}
	for _, row := range s.nodes[i].life.report.Members {
		if n := s.nodeOf(row.Member); n == nil {
			return nil
		} else if row.Member.Voter {
			voters = append(voters, n)
		}
	}
	return voters
}

// checkElectable tries the loss of every minority on paper: by what is on their
// disks, the rest must be able to elect one of themselves.
func (s *site) checkElectable() {
	voters := s.protectedVoters()
	majority := len(voters)/2 + 1
	for chosen := range uint(1) << len(voters) {
		if bits.OnesCount(chosen) != majority {
			continue
		}
		var survivors []*node
		var best, bestWithData entryID
		for i, n := range voters {
			if chosen>>i&1 == 0 {
				continue
			}
			survivors = append(survivors, n)
			last := n.disk.last()
			if last.compare(best) > 0 {
				best = last
			}
			if !n.config.Witness && last.compare(bestWithData) > 0 {
				bestWithData = last
			}
		}
		if bestWithData != best {
			s.fail("%s reads protected, but %v alone could elect nobody: the witness has entry %v, and no data node has", s.name, survivors, best)
		}
	}
}

// considerProbe may kill a minority in earnest, before anything else can happen.
func (s *site) considerProbe() {
	voters := s.protectedVoters()
	if voters == nil || s.calm || s.probing || s.orders > 0 || !s.chance(s.probePercent) {
		return
	}
	if slices.ContainsFunc(s.nodes, func(n *node) bool { return n.up() && n.life.retiring }) {
		return // The primary has yet to hear of it.
	}
	s.probing = true
	s.after(0, func() {
		s.mend()
		s.random.Shuffle(len(voters), func(i, j int) { voters[i], voters[j] = voters[j], voters[i] })
		if i := slices.Index(voters, s.primary()); i >= 0 && s.chance(70) {
			voters[0], voters[i] = voters[i], voters[0]
		}
		lost, survivors := voters[:(len(voters)-1)/2], voters[(len(voters)-1)/2:]
		s.strike(s.name, "minority killed", lost)
		for _, n := range lost {
			if n.stop(s.chance(50)); s.chance(25) {
				s.strike(n.name, "disk wiped")
				n.wipe()
			} else if s.chance(15) {
				s.strike(n.name, "disk damaged")
				n.disk.damaged = true
			}
		}
		for _, n := range survivors {
			if s.chance(15) {
				n.stop(false)
				n.start()
			}
		}
		s.awaitPrimary(lost, s.now+failoverLimit)
	})
}

// awaitPrimary ends a probe once a primary has proved itself to a majority.
func (s *site) awaitPrimary(lost []*node, deadline time.Duration) {
	if s.now > deadline {
		s.fail("%s read protected, but has no primary %v after the loss of %v", s.name, failoverLimit, lost)
	}
	asked := s.primary()
	if asked == nil {
		s.after(20*ms, func() { s.awaitPrimary(lost, deadline) })
		return
	}
	asked.call(messages.BarrierCall(), timing.Timeout, func(reply *messages.Reply) {
		if reply.Code != messages.Code_OK {
			s.after(20*ms, func() { s.awaitPrimary(lost, deadline) })
			return
		}
		s.probing = false
		for _, n := range lost {
			n.later(s.between(0, time.Second), n.start)
		}
	})
}
