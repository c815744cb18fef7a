package election_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// heldTrio returns a protected site that its witness alone holds at level 1.
func heldTrio(t *testing.T) (s *site, p, m, w *node) {
	t.Helper()
	s = newSeededSite(t, 1, func(c *election.Config) {
		if c.Witness {
			c.MaxLevel = 1
		}
	}, "a", "b", "w")
	s.awaitHealth(protected)
	if p, m = s.node("a"), s.node("b"); s.primary() == m {
		p, m = m, p
	}
	return s, p, m, s.node("w")
}

func (n *node) restartAt(maxLevel uint32) {
	n.kill()
	n.cfg.MaxLevel = maxLevel
	n.start()
}

func (s *site) awaitLevel(level uint32) {
	s.t.Helper()
	s.await(fmt.Sprint("level and format ", level), func() bool {
		return !slices.ContainsFunc(s.nodes, func(n *node) bool { return n.up() && (n.report().Level != level || n.format != level) })
	})
}

// askLevel2 sends a write that release 1 does not know.
func (n *node) askLevel2() *messages.Reply {
	batch := &messages.Batch{Writes: []*messages.Write{{Tree: "t", Ops: []*messages.Op{{Kind: math.MaxInt8}}}}}
	return n.reply(n.ask(rules.Role, &messages.Call{Request: &messages.Call_Batch{Batch: batch}}))
}

func TestNewSiteIsFoundedAtLevel2(t *testing.T) {
	s, p, _, _ := trio(t)
	for _, n := range s.nodes {
		if n.roster.Index != 1 || n.roster.Level != 2 || n.format != 2 {
			t.Fatalf("%s has format %d and the roster %v", n.cfg.Name, n.format, n.roster)
		}
	}
	if reply := p.askLevel2(); reply.Code != messages.Code_OK || proposalOf(p.entries[len(p.entries)-1]).Level != 2 {
		t.Fatalf("a write of level 2 got %v", reply)
	}
}

func TestOneMemberHoldsTheSiteAtLevel1AndIsNamed(t *testing.T) {
	s, p, m, w := heldTrio(t)
	s.load(5 * timeout)
	s.awaitLevel(1)
	for _, n := range []*node{p, m} {
		reply := n.askLevel2()
		if reply.Code != messages.Code_NEEDS_UPGRADE || !strings.Contains(reply.Reason, "start w without --max-level") || !slices.Contains(n.report().Warnings, reply.Reason) {
			t.Fatalf("through %s, a write of level 2 got %v:\n%s", n.cfg.Name, reply, s)
		}
	}
	if slices.ContainsFunc(p.entries, func(e *messages.Entry) bool { return proposalOf(e).Level != 0 }) || len(w.report().Warnings) > 0 {
		t.Fatalf("an entry has a level, or the witness warns of its own flag:\n%s", s)
	}
	w.restartAt(2)
	s.awaitLevel(2)
	if reply := m.askLevel2(); reply.Code != messages.Code_OK || len(p.report().Warnings) > 0 {
		t.Fatalf("a write of level 2 got %v:\n%s", reply, s)
	}
	s.awaitHealth(protected)
	s.checkNothingLost()
}

func TestAbsentMemberHoldsTheRaiseUntilItIsRemoved(t *testing.T) {
	s, p, _, w := heldTrio(t)
	extra := s.add("r")
	extra.start()
	s.await("the new member", func() bool { return extra.report().Ready })
	extra.kill()
	w.restartAt(2)
	s.run(10 * timeout)
	if reply := p.askLevel2(); p.format != 1 || !strings.Contains(reply.Reason, "bring back or remove r") {
		t.Fatalf("the primary has format %d, and a write of level 2 got %v", p.format, reply)
	}
	p.change(remove, "r")
	s.awaitLevel(2)
}

func TestMemberThatCannotCatchUpHoldsTheRaiseAndIsNamed(t *testing.T) {
	s, p, m, w := heldTrio(t)
	m.stalled = []func(){}
	s.load(5 * timeout)
	w.restartAt(2)
	s.run(10 * timeout)
	if reply := p.askLevel2(); p.format != 1 || !strings.Contains(reply.Reason, "let "+m.cfg.Name+" catch up") {
		t.Fatalf("the primary has format %d, and a write of level 2 got %v:\n%s", p.format, reply, s)
	}
}

func TestStampsAreTakenBackIfAMemberGoesBackBeforeItConsents(t *testing.T) {
	s, p, m, w := heldTrio(t)
	w.stampTakes = time.Minute
	w.restartAt(2)
	s.await("the other stamps", func() bool { return p.format == 2 && m.format == 2 })
	if s.run(5 * timeout); p.report().Level != 1 {
		t.Fatalf("the site rose without the witness's stamp:\n%s", s)
	}
	w.restartAt(1)
	s.awaitLevel(1)
}

func TestConsentOfAnEarlierBootDoesNotCount(t *testing.T) {
	s, p, m, w := heldTrio(t)
	var consent *messages.PeerMessage
	s.tap = func(from, to *node, message *messages.PeerMessage) {
		if from == w && to == p && message.GetHeartbeat().GetConsent() != 0 {
			consent = proto.CloneOf(message)
		}
	}
	m.stampTakes = 3 * timeout
	w.restartAt(2)
	s.await("the witness's consent", func() bool { return consent != nil })
	w.restartAt(1)
	s.await("the witness's stamp being taken back", func() bool { return w.format == 1 })
	// From here on the primary hears only that old heartbeat from the witness.
	s.cuts[[2]*node{w, p}], m.stampTakes = true, 0
	for range 100 {
		p.tell(rules.Election, proto.CloneOf(consent))
		s.run(heartbeat / 2)
	}
	if p.report().Level != 1 {
		t.Fatalf("the site rose on a consent that was withdrawn:\n%s", s)
	}
}

func TestRaisedSiteRefusesWhoeverIsHeldAtLevel1(t *testing.T) {
	s, _, m, _ := trio(t)
	if m.restartAt(1); m.up() || !strings.Contains(m.exit.Error(), "without --max-level 1") {
		t.Fatalf("a member started with %v", m.exit)
	}
	m.restartAt(2)
	joiner := s.add("c")
	joiner.cfg.MaxLevel = 1
	joiner.start()
	if s.await("the refusal", func() bool { return joiner.exit != nil }); !strings.Contains(joiner.exit.Error(), "it is at level 2") {
		t.Fatal(joiner.exit)
	}
}

func TestSiteFoundedByMistakeStopsEvenAfterItsRaise(t *testing.T) {
	s, p, m, w := trio(t)
	s.isolate(w)
	s.isolate(m)
	m.kill()
	m.wipe()
	m.cfg.Founders, m.cfg.MaxLevel = map[string]string{m.cfg.Name: m.cfg.Address}, 1
	m.start()
	s.await("a site of its own", func() bool { return m.report().Ready })
	m.restartAt(2)
	s.await("its raise", func() bool { return m.report().Level == 2 })
	delete(s.cuts, [2]*node{p, m})
	if s.await("its stop", func() bool { return m.exit != nil }); !strings.Contains(m.exit.Error(), "founded a site of its own") {
		t.Fatal(m.exit)
	}
}

func TestARefusalOfAnEarlierStartStopsNoNode(t *testing.T) {
	s, p, _, _ := trio(t)
	joiner := s.add("c")
	joiner.start()
	joiner.tell(rules.Election, &messages.PeerMessage{
		From: p.cfg.ID, To: joiner.cfg.ID, RejectedBoot: 2, Body: &messages.PeerMessage_Rejection{Rejection: "it was held at level 1"},
	})
	s.awaitRole("c", messages.Role_ROLE_MIRROR)
}
