package election_test

import (
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestPrimaryThatRestartsWithinTheTimeoutIsForgottenAtOnce(t *testing.T) {
	s, p, _, _ := trio(t)
	s.load(heartbeat)
	p.powerOff() // Nobody sees a connection reset.
	s.run(10 * tick)
	p.start()
	if took := s.await("a primary", func() bool { return s.primary() != nil }); took > heartbeat {
		t.Fatalf("the election took %v", took)
	}
	s.checkNothingLost()
}

func TestSilentPrimaryIsReplacedAfterOneTimeout(t *testing.T) {
	s, p, m, _ := trio(t)
	p.freeze()
	if took := s.await("a new primary", func() bool { return s.primary() == m }); took < timeout-heartbeat || took > timeout+50*tick {
		t.Fatalf("the failover took %v", took)
	}
}

func TestThawedPrimaryNeitherReadsNorAcknowledges(t *testing.T) {
	s, p, m, _ := trio(t)
	p.freeze()
	// These wait ahead of the news that would depose it.
	read, write := p.startRead(), p.startWrites(1)
	s.await("a new primary", func() bool { return s.primary() == m })
	m.write(1)
	s.isolate(p)
	p.frozen = p.frozen[:2]
	p.thaw()
	if read, write := s.reply(read), s.reply(write); read.Code != messages.Code_NO_PRIMARY || write.Code != messages.Code_UNKNOWN_OUTCOME {
		t.Fatalf("the read got %v, and the write %v", read, write)
	}
}

func TestLoneNodeServesNoReadBeforeItHasReplayedItsLog(t *testing.T) {
	s := newSite(t, "a")
	a := s.node("a")
	a.write(1)
	a.powerOff()
	a.syncTakes = 20 * tick
	a.start()
	for s.reply(a.startRead()).Code != messages.Code_OK {
		s.step()
	}
	if len(a.state.writes) != 1 || a.report().Health != single {
		t.Fatalf("a read passed with %d writes applied:\n%s", len(a.state.writes), s)
	}
}

func TestStalledPrimaryHandsOver(t *testing.T) {
	s, p, m, _ := trio(t)
	p.stallDisk()
	p.startWrites(1)
	took := s.await("a new primary", func() bool { return s.primary() == m })
	if m.write(1); took > timeout+2*heartbeat {
		t.Fatalf("the handover took %v", took)
	}
	p.resumeDisk()
	s.awaitHealth(protected)
	s.checkNothingLost()
}

func TestSiteWhoseDisksAreAllSlowKeepsItsPrimary(t *testing.T) {
	s, p, m, _ := trio(t)
	p.syncTakes, m.syncTakes = 800*tick, 800*tick
	for range 200 {
		p.startWrites(1)
		s.run(heartbeat)
	}
	if len(s.acked) < 100 || len(s.primaries) > 3 {
		t.Fatalf("%d of 200 writes were acknowledged, under %d primaries", len(s.acked), len(s.primaries))
	}
}

func TestMirrorThatCannotReachTheWitnessIsNotReady(t *testing.T) {
	s, _, m, w := trio(t)
	m.kill()
	s.load(time.Second)
	s.cut(m, w)
	m.start()
	for range 2000 {
		if s.step(); m.report().Ready || s.health() == protected {
			t.Fatalf("losing the primary now would stop the site:\n%s", s)
		}
	}
}

func (n *node) startFailover(to string) uint64 {
	return n.ask(rules.Role, &messages.Call{Request: &messages.Call_Failover{Failover: &messages.Failover{To: to}}})
}

func (n *node) failover(to string) *messages.Reply { return n.reply(n.startFailover(to)) }

func TestManualFailover(t *testing.T) {
	s, p, m, _ := trio(t)
	for name, want := range map[string]string{"w": "is a witness", "x": "no member is named"} {
		if reply := m.failover(name); reply.Code == messages.Code_OK || !strings.Contains(reply.Reason, want) {
			t.Errorf("a failover to %s got %v", name, reply)
		}
	}
	s.load(heartbeat)
	if reply := m.failover(""); reply.Target != m.cfg.Name {
		t.Fatalf("the failover got %v", reply)
	}
	if took := s.await("the handover", func() bool { return s.primary() == m }); took > 20*tick {
		t.Fatalf("the handover took %v", took)
	}
	s.awaitHealth(protected)
	p.write(2)
	s.checkNothingLost()

	p.kill()
	s.run(4 * timeout)
	if reply := m.failover(p.cfg.Name); reply.Code != messages.Code_REFUSED || !strings.Contains(reply.Reason, "has failed") {
		t.Fatalf("a failover to a failed node got %v", reply)
	}
}

func TestPriority(t *testing.T) {
	s := newSeededSite(t, 1, func(cfg *election.Config) {
		cfg.Priority = map[string]int32{"c": 2, "b": 1}[cfg.Name]
	}, "a", "b", "c")
	c := s.node("c")
	s.await("c to lead", func() bool { return s.primary() == c })
	s.awaitHealth(protected)
	c.kill()
	s.await("a new primary", func() bool { return s.primary() != nil })
	if s.primary() != s.node("b") {
		t.Fatalf("the mirror with the lower priority won:\n%s", s)
	}
	c.start()
	if took := s.await("c to lead again", func() bool { return s.primary() == c }); took < 5*time.Second {
		t.Fatalf("c was given the site after only %v", took)
	}
}

func TestMemberStates(t *testing.T) {
	s, p, m, _ := trio(t)
	state := func(want messages.MemberState) time.Duration {
		return s.await(want.String(), func() bool { return p.member(m.cfg.Name).Standing.State == want })
	}
	m.powerOff()
	suspected := state(messages.MemberState_STATE_SUSPECTED)
	failed := state(messages.MemberState_STATE_FAILED)
	if suspected < timeout-heartbeat || suspected > timeout+tick || failed != 2*timeout {
		t.Fatalf("suspected after %v, and failed %v later", suspected, failed)
	}
	p.write(1)
	s.run(timeout)
	m.syncTakes = 50 * tick
	m.start()
	state(messages.MemberState_STATE_RECOVERING)
	state(messages.MemberState_STATE_ACTIVE)
}

func TestLagAndItsAlerts(t *testing.T) {
	s, p, m, w := trio(t)
	want := func(writes uint64, alert messages.Alert) {
		t.Helper()
		for _, observer := range []*node{p, w} {
			if got := observer.member(m.cfg.Name).Standing; got.LagWrites == nil || *got.LagWrites != writes || got.Alert != alert {
				t.Fatalf("%s sees %v, and should see %d writes and %v", observer.cfg.Name, got, writes, alert)
			}
		}
	}
	want(0, messages.Alert_ALERT_NONE)
	m.kill()
	p.startWrites(100)
	s.run(2 * timeout)
	want(100, messages.Alert_ALERT_NONE)
	s.run(5*time.Second + 3*heartbeat)
	want(100, messages.Alert_ALERT_SLOW)
	if age := p.member(m.cfg.Name).Standing.GetLagMs(); age < 6200 || age > 6300 {
		t.Fatalf("the oldest write is %d ms old", age)
	}

	p.startWrites(1)
	s.run(2 * timeout)
	want(101, messages.Alert_ALERT_WARNING)
	p.startWrites(900)
	s.run(2 * heartbeat)
	want(1001, messages.Alert_ALERT_WARNING) // The last 900 are still young.
	s.run(timeout)
	want(1001, messages.Alert_ALERT_CRITICAL)

	m.start()
	s.awaitHealth(protected)
	s.run(2 * heartbeat)
	want(0, messages.Alert_ALERT_NONE)
	if got := p.member("w").Standing; got.LagWrites != nil || got.LagMs != nil {
		t.Fatalf("a witness has the lag %v", got)
	}
}

func TestFullPrimaryPushesBack(t *testing.T) {
	s, p, m, _ := trio(t)
	m.syncTakes = heartbeat
	var ids []uint64
	for range 20 {
		ids = append(ids, p.startWrites(10_000))
	}
	codes := map[messages.Code]int{}
	for _, id := range ids {
		codes[s.reply(id).Code]++
	}
	if len(codes) != 2 || codes[messages.Code_OK] == 0 || codes[messages.Code_OVERLOADED] == 0 {
		t.Fatalf("the batches got %v", codes)
	}
	p.write(2)
}

// One that won first could restart in its old term, and win the same term again
// with another log.
func TestCandidateWinsNoTermThatIsNotOnItsDisk(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	p := s.primary()
	p.kill()
	s.await("a successor", func() bool { return s.primary() != nil })
	p.start()
	s.awaitHealth(protected)

	p.syncTakes = 50 * tick
	s.primary().startFailover(p.cfg.Name)
	s.await("its election", func() bool { return p.report().Role == messages.Role_ROLE_PRIMARY })
	if term := p.report().Term; p.hard.Term != term || p.hard.Vote != p.cfg.ID {
		t.Fatalf("%s is primary in term %d, and its disk has %v", p.cfg.Name, term, p.hard)
	}
}

func TestSiteIsNotProtectedWhileAVoterShutsDown(t *testing.T) {
	s, _, m, _ := trio(t)
	m.tell(rules.Election, new(messages.Retire))
	s.run(5 * tick)
	if report := s.primary().report(); report.Health != degraded || !strings.Contains(report.Reason, "is shutting down") {
		t.Fatalf("the site reads %v: %s", report.Health, report.Reason)
	}
}

func TestSplitVoteIsDecidedAsSoonAsTheWitnessCanHear(t *testing.T) {
	s, p, m, w := trio(t)
	// Each data node wins the other's pre-vote at one moment, and votes for itself.
	for _, n := range s.nodes {
		n.powerOff()
	}
	s.delays[[2]*node{p, m}], s.delays[[2]*node{m, p}] = heartbeat/2, heartbeat/2
	asked := map[*node]uint64{}
	s.tap = func(from, to *node, message *messages.PeerMessage) {
		if raft := message.GetRaft(); to == w && raftpb.MessageType(raft.GetType()) == raftpb.MsgVote {
			asked[from] = raft.Term
		}
	}
	p.start()
	m.start()
	s.await("a split vote", func() bool { return asked[p] != 0 && asked[p] == asked[m] })
	s.run(heartbeat)
	w.start()
	if took := s.await("a primary", func() bool { return s.primary() != nil }); took > 3*heartbeat || s.primary().report().Term != asked[p] {
		t.Fatalf("the election of term %d took %v more:\n%s", asked[p], took, s)
	}
}
