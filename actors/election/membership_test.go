package election_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	remove  = messages.MemberChange_REMOVE
	promote = messages.MemberChange_PROMOTE
	demote  = messages.MemberChange_DEMOTE
)

func wantRefusal(t *testing.T, reply *messages.Reply, words string) {
	t.Helper()
	if reply.Code != messages.Code_REFUSED || !strings.Contains(reply.Reason, words) {
		t.Fatalf("got %v, and should be refused with %q", reply, words)
	}
}

func (s *site) awaitRole(name string, role messages.Role) time.Duration {
	s.t.Helper()
	return s.await(name+" as "+role.String(), func() bool {
		return s.primary() != nil && s.primary().member(name).GetRole() == role
	})
}

func TestUnsafeChangesAreRefused(t *testing.T) {
	s, p, m, w := trio(t)
	w.kill()
	s.awaitHealth(degraded)
	wantRefusal(t, p.change(remove, m.cfg.Name), "would lose its majority")
	wantRefusal(t, p.change(demote, p.cfg.Name), "would lose its majority")
	w.start()
	s.awaitHealth(protected)

	m.kill()
	s.awaitHealth(exposed)
	wantRefusal(t, p.change(remove, p.cfg.Name), "last in-sync copy")
	wantRefusal(t, p.change(remove, "w"), "would lose its majority")
	m.start()

	s.add("w2").start()
	s.awaitRole("w2", messages.Role_ROLE_STANDBY)
	s.awaitHealth(protected)
	s.run(heartbeat)
	wantRefusal(t, p.change(promote, "w2"), "at most one witness")

	alone := newSite(t, "a")
	wantRefusal(t, alone.node("a").change(remove, "a"), "last in-sync copy")
}

func TestEighthVoterWaits(t *testing.T) {
	s := newSite(t, "a", "b", "c", "d", "e", "f", "g")
	s.add("h").start()
	s.await("the warning", func() bool {
		return slices.Contains(s.primary().report().Warnings, "h waits for its vote: a site has at most 7 voters")
	})
	wantRefusal(t, s.primary().change(promote, "h"), "at most 7 voters")
}

func TestStandbyTakesOverFromAFailedWitness(t *testing.T) {
	s, _, _, w := trio(t)
	s.add("w2").start()
	s.awaitRole("w2", messages.Role_ROLE_STANDBY)
	w.kill()
	if took := s.awaitRole("w2", messages.Role_ROLE_WITNESS); took < 30*time.Second || took > 33*time.Second {
		t.Fatalf("the standby took over after %v", took)
	}
	s.awaitHealth(protected)
	w.start()
	s.await("the old witness to stand by", func() bool { return w.report().Ready && w.report().Role == messages.Role_ROLE_STANDBY })
}

func TestNewcomerWaitsForItsNamesakeToFail(t *testing.T) {
	s, p, m, _ := trio(t)
	twin := s.add("twin")
	twin.cfg.Name = m.cfg.Name
	twin.start()
	s.run(10 * time.Second)
	if twin.report().Role != messages.Role_ROLE_REPLICA || m.report().Role != messages.Role_ROLE_MIRROR {
		t.Fatalf("a live member was displaced:\n%s", s)
	}
	m.kill()
	s.await("the newcomer's vote", func() bool { return twin.report().Role == messages.Role_ROLE_MIRROR })
	s.awaitHealth(protected)
	p.write(2)

	m.start()
	s.await("the old member to stop", func() bool { return !m.up() })
	if !strings.Contains(m.halt.Reason, "was removed") {
		t.Fatalf("it stopped with %v", m.halt)
	}
}

func TestFollowerThatAppliesAChangeFirstDoesNotConfuseThePrimary(t *testing.T) {
	s, p, m, _ := trio(t)
	p.applyTakes = 2 * heartbeat
	m.kill()
	m.wipe()
	m.start()
	s.awaitHealth(exposed)
	s.awaitHealth(protected)
	p.write(2)
}

func TestMirrorElectedWithItsOwnRemovalPendingStrandsNobody(t *testing.T) {
	for _, action := range []messages.MemberChange_Action{remove, demote} {
		s, p, m, _ := trio(t)
		p.write(2)
		last := m.last()
		p.startChange(action, m.cfg.Name)
		s.await("the mirror to have the change", func() bool { return m.last() > last })
		p.kill()
		s.run(2 * time.Second)
		p.start()
		s.checkNothingLost()
	}
}

func TestSurvivorOfTwoLearnsFromTheOtherThatItHasLeft(t *testing.T) {
	s := newSite(t, "a", "b")
	p, m := s.node("a"), s.node("b")
	p.syncTakes = 5 * tick
	last := p.last()
	p.startChange(remove, "b")
	s.await("the mirror to know that it is out", func() bool { return m.hard.GetCommit() > last })
	p.kill()
	s.run(2 * time.Second)
	m.powerOff()
	p.start()
	m.start()
	s.awaitHealth(single)
	s.await("the removed node to stop", func() bool { return !m.up() })
}

func TestWipedFoundersRejoinTheSiteThatOutgrewThem(t *testing.T) {
	s := newSite(t, "a", "b")
	for _, name := range []string{"c", "d", "w"} {
		s.add(name).start()
	}
	s.run(5 * time.Second)
	founders := s.nodes[:2]
	for _, n := range founders {
		n.kill()
		n.wipe()
	}
	for _, n := range founders {
		n.start()
	}
	s.awaitHealth(protected)
	if s.node("a").roster.SiteId != s.node("c").roster.SiteId {
		t.Fatalf("there are two sites:\n%s", s)
	}
}

func TestWipedMajorityFoundsNoSecondSite(t *testing.T) {
	s, p, m, w := trio(t)
	p.write(2)
	for _, n := range s.nodes {
		n.kill()
	}
	for _, n := range []*node{m, w} {
		n.wipe()
		n.start()
	}
	s.run(10 * time.Second)
	wantReason(t, m, unavailable, "waiting for "+p.cfg.Name)
	p.start()
	s.run(10 * time.Second)
	wantReason(t, p, unavailable, "no majority")
	if m.roster != nil || w.roster != nil {
		t.Fatalf("an empty node became a member:\n%s", s)
	}
}

func TestWipedLoneFounderStopsWhenItsSiteCalls(t *testing.T) {
	s := newSite(t, "a")
	s.add("b").start()
	s.add("w").start()
	s.awaitHealth(protected)
	a := s.node("a")
	a.kill()
	a.wipe()
	a.start()
	s.await("the impostor to stop", func() bool { return !a.up() })
	if !strings.Contains(a.halt.Reason, "--join") {
		t.Fatalf("it stopped with %v", a.halt)
	}
}

func TestLogIsKeptForASlowSnapshot(t *testing.T) {
	s, p, m, _ := trio(t)
	p.maxEntries, m.maxEntries, m.seedTakes = 50, 50, 3*time.Second
	m.kill()
	s.load(time.Second)
	if len(p.entries) > 100 {
		t.Fatalf("the log has %d entries while the mirror is away", len(p.entries))
	}
	m.start()
	if took := s.await("protected", func() bool { s.load(tick); return s.health() == protected }); took > 4*time.Second {
		t.Fatalf("catching up took %v, so more than one snapshot", took)
	}
	s.load(time.Second)
	if len(p.entries) > 100 {
		t.Fatalf("the log still has %d entries", len(p.entries))
	}
}
