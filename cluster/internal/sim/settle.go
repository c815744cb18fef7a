package sim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// settleLimit is for each stage of recovery, and many times what one takes.
	settleLimit = 30 * time.Second
	// stillness outlasts the pause before a shipper sends a mark.
	stillness = 300 * ms
)

// settle ends the faults, and demands that all comes right with no more help than
// an operator's decisions.
func (w *world) settle() {
	w.calm = true
	w.await(func(s *site) string {
		if s.probing {
			return "a probe is under way"
		}
		return ""
	})
	w.tell("all", "** healed")
	clear(w.cuts)
	clear(w.delays)
	for _, s := range w.sites {
		s.upgradeAll()
		s.mend()
		for _, n := range s.nodes {
			// Timestamps never go back, so time must catch up with the fastest clock.
			n.skew = w.latestClock
		}
	}
	healed := w.now
	w.await(func(s *site) string {
		for _, c := range s.clients {
			if min(c.lastWrite, c.lastRead) < healed {
				return fmt.Sprintf("client %d of %s cannot both write and read", c.number, s.name)
			}
		}
		return ""
	})
	w.quiet = true
	w.await((*site).unsettled)
	for _, s := range w.sites {
		s.checkHistory()
		s.checkCopies()
	}
}

// await runs until no site has a complaint.
func (w *world) await(complaint func(*site) string) {
	for deadline := w.now + settleLimit; ; w.runFor(heartbeat) {
		i := slices.IndexFunc(w.sites, func(s *site) bool { return complaint(s) != "" })
		if i < 0 {
			return
		}
		if w.now > deadline {
			w.fail("%v after the faults ended, %s", settleLimit, complaint(w.sites[i]))
		}
		if w.upheavals && w.chance(30) {
			pick(w, w.sites...).resolve()
		}
	}
}

// unsettled says what has yet to come right in a site, or "".
func (s *site) unsettled() string {
	p, roster := s.primary(), s.roster()
	if p == nil || slices.ContainsFunc(s.clients, func(c *client) bool { return c.busy }) {
		return s.name + " has no primary, or a call that does not end"
	}
	for _, n := range s.nodes {
		if !n.up() || !n.life.report.GetReady() || election.Listed(roster, n.disk.id()) == nil || n.disk.state.applied().index != s.frontier {
			return n.name + " is not a member that is ready and has applied everything"
		}
	}
	voters, report := election.Voters(roster), p.life.report
	if !s.whole() || (voters > 2 && report.Health != messages.Health_HEALTH_PROTECTED) {
		return fmt.Sprintf("%s reads %v, or still lists a wiped disk: %s", s.name, report.Health, report.Reason)
	}
	if s.level() != messages.MaxLevel {
		return fmt.Sprintf("%s is still at level %d: %q", s.name, s.level(), report.Warnings)
	}
	if p.disk.state.Meta().Leases != nil || len(p.disk.state.rows(locksTree)) > 0 {
		return s.name + " still has a lease or a lock, whose holder has gone"
	}
	if len(s.links) == 0 {
		return ""
	}
	if !s.allLinked() || s.now-s.movedAt < stillness {
		return s.name + " lacks a link, or its log does not come to rest"
	}
	return cmp.Or(s.notStreaming(), s.unconverged(&p.disk.state), s.oneWayUnsettled(&p.disk.state))
}

func (s *site) unconverged(own *volatileState) string {
	first := s.sites[0].primary()
	for _, t := range s.shared {
		rows := own.rows(t.name)
		if !s.upheavals {
			if wrong := s.truth.differsFrom(t, rows); wrong != "" {
				return fmt.Sprintf("at %s, %s", s.name, wrong)
			}
		}
		if theirs := first.disk.state.rows(t.name); !slices.EqualFunc(rows, theirs, equal) {
			return fmt.Sprintf("%s differs: %s has %.900v, and %s has %.900v", t.name, s.name, fmt.Sprint(rows), first.site.name, fmt.Sprint(theirs))
		}
		for _, r := range own.records(t.name) {
			if r.Kind != messages.Record_PUT {
				return fmt.Sprintf("%s keeps the tombstone of %s in %s", s.name, r.Key, t.name)
			}
		}
	}
	return ""
}

func equal[M proto.Message](a, b M) bool { return proto.Equal(a, b) }

// records returns a tree with its tombstones.
func (s *volatileState) records(tree string) []*messages.Record {
	records, _, err := s.SeedPage(tree, must(s.TreeState(tree, "", false)).Mode, nil, math.MaxInt)
	return must(records, err)
}

func (s *site) checkCopies() {
	p := s.primary()
	model := &p.disk.state
	for _, n := range s.nodes {
		if n.config.Witness || n == p {
			continue
		}
		if !sameMeta(n.disk.state.Meta(), model.Meta()) {
			s.fail("%s ends with %v, and %s with %v", n.name, n.disk.state.Meta(), p.name, model.Meta())
		}
		for tree := range must(model.TreeNames()) {
			if !slices.EqualFunc(n.disk.state.records(tree), model.records(tree), equal) {
				s.fail("%s and %s end with different rows", n.name, p.name)
			}
		}
	}
}
