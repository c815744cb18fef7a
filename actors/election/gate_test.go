package election_test

import (
	"strings"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	unavailable = messages.Health_HEALTH_UNAVAILABLE
	single      = messages.Health_HEALTH_SINGLE
	exposed     = messages.Health_HEALTH_EXPOSED
	degraded    = messages.Health_HEALTH_DEGRADED
	protected   = messages.Health_HEALTH_PROTECTED
)

// trio returns a protected site's primary, mirror and witness.
func trio(t *testing.T) (s *site, p, m, w *node) {
	t.Helper()
	s = newSite(t, "a", "b", "w")
	s.awaitHealth(protected)
	p, m = s.node("a"), s.node("b")
	if s.primary() == m {
		p, m = m, p
	}
	return s, p, m, s.node("w")
}

func wantReason(t *testing.T, n *node, health messages.Health, words string) {
	t.Helper()
	if r := n.report(); r.Health != health || !strings.Contains(r.Reason, words) {
		t.Fatalf("%s should read %v with %q:\n%s", n.cfg.Name, health, words, n.site)
	}
}

func TestWitnessKeepsOnlyIndexAndTerm(t *testing.T) {
	s, p, _, w := trio(t)
	s.load(heartbeat)
	s.run(2 * heartbeat)
	if w.last() != p.last() || len(w.state.writes) != 0 {
		t.Fatalf("the witness is at entry %d of %d, with %d writes", w.last(), p.last(), len(w.state.writes))
	}
	for i, e := range w.entries {
		if len(e.Data) > 0 || e.Term != p.entries[i].Term {
			t.Fatalf("the witness holds %v", e)
		}
	}
}

func TestShutGateKeepsTheWitnessBehindTheMirror(t *testing.T) {
	s, p, m, w := trio(t)
	m.syncTakes = 150 * tick // Slow, but in sync.
	appends := 0
	s.tap = func(_, to *node, sent *messages.PeerMessage) {
		if to == w && sent.GetRaft().GetType() == int32(raftpb.MsgApp) {
			appends++
		}
	}
	for range 2000 {
		if s.load(tick); w.last() > m.last() || p.report().GateOpen {
			t.Fatalf("the witness is at %d, and the mirror at %d:\n%s", w.last(), m.last(), s)
		}
	}
	if appends == 0 || appends > 21 {
		t.Fatalf("the witness got %d appends in 20 heartbeats", appends)
	}
}

func TestShutGateCostsTheWitnessOneAppendAHeartbeat(t *testing.T) {
	s, _, _, w := trio(t)
	appends := 0
	s.tap = func(_, to *node, sent *messages.PeerMessage) {
		if to == w && sent.GetRaft().GetType() == int32(raftpb.MsgApp) {
			appends++
		}
	}
	s.load(10 * heartbeat)
	if len(s.acked) < 900 || appends > 11 {
		t.Fatalf("%d writes in 10 heartbeats cost the witness %d appends", len(s.acked), appends)
	}
}

func TestOpenGateWaitsForThePrimarysDisk(t *testing.T) {
	s, p, m, w := trio(t)
	m.kill()
	p.syncTakes = 30 * tick
	for range 1000 {
		if s.load(tick); w.last() > p.last() {
			t.Fatalf("the witness is at %d, and the primary's disk at %d", w.last(), p.last())
		}
	}
	wantReason(t, p, exposed, m.cfg.Name+" is unreachable")
	p.write(1)
}

func TestOpenGateBarsTheStaleMirror(t *testing.T) {
	s, p, m, w := trio(t)
	m.kill()
	p.write(1)
	p.kill()
	m.start()
	s.run(20 * time.Second)
	wantReason(t, m, unavailable, "waiting for "+p.cfg.Name)
	wantReason(t, w, unavailable, "waiting for "+p.cfg.Name)

	p.start()
	s.awaitHealth(protected)
	s.checkNothingLost()
}

func TestGateOpensForAMirrorThatLacksAnEntryForATimeout(t *testing.T) {
	s, p, m, _ := trio(t)
	m.stallDisk()
	start := s.now
	p.write(1)
	if took := s.now.Sub(start); took < timeout || took > timeout+2*heartbeat {
		t.Fatalf("the write took %v", took)
	}
	s.run(heartbeat)
	wantReason(t, p, exposed, "the disk of "+m.cfg.Name+" has stalled")

	m.resumeDisk()
	s.awaitHealth(protected)
	p.write(2)
}

func TestWitnessIsOutOfSyncWhenItLacksWhatWasReleased(t *testing.T) {
	s, p, _, w := trio(t)
	s.delays[[2]*node{p, w}] = 3 * timeout / 4
	s.delays[[2]*node{w, p}] = 3 * timeout / 4
	s.load(4 * timeout)
	wantReason(t, p, degraded, "w is catching up")
	p.write(2)
}

func TestIdleNodeFindsItsDiskStalled(t *testing.T) {
	s, p, m, _ := trio(t)
	m.stallDisk()
	s.awaitHealth(exposed)
	wantReason(t, p, exposed, "stalled")
}

func TestNewPrimaryStartsFromWhatItSuspects(t *testing.T) {
	s, p, m, _ := trio(t)
	start := s.now
	p.kill()
	s.await("a new primary", func() bool { return s.primary() == m })
	m.write(1)
	if took := s.now.Sub(start); took > 25*tick {
		t.Fatalf("the first write came %v after the kill", took)
	}
}

func TestSiteIsExposedUntilTheMirrorHasWhatWentThroughTheGate(t *testing.T) {
	s, p, m, _ := trio(t)
	m.kill()
	s.load(time.Second)
	m.syncTakes = 50 * tick
	m.start()
	for s.health() != protected {
		s.load(tick)
		for _, id := range s.acked[len(s.acked)-1:] {
			if health := s.health(); !m.holds(id) && health != exposed {
				t.Fatalf("the site reads %v, but the mirror lacks write %d", health, id)
			}
		}
	}
	if p.report().GateOpen {
		t.Fatal("the gate is still open")
	}
	p.write(2)
}

func TestPrimarySlowsWritesForAVoterThatGainsNoGround(t *testing.T) {
	s, p, m, _ := trio(t)
	m.kill()
	s.load(time.Second)
	m.syncTakes = 400 * tick // Always more than half a timeout behind.
	m.start()
	for range 10 {
		s.load(timeout)
	}
	if r := p.report(); r.BytesPerSecond == 0 || !strings.Contains(strings.Join(r.Warnings, ""), "slowed so that "+m.cfg.Name) {
		t.Fatalf("writes are not slowed:\n%s", s)
	}
	m.syncTakes = 0
	s.awaitHealth(protected)
	s.await("full speed", func() bool { return p.report().BytesPerSecond == 0 })
}

func TestProtectedSiteSurvivesAnyLossAtOnce(t *testing.T) {
	disturbances := map[string]func(s *site, p, m, w *node){
		"failover":        func(s *site, p, _, _ *node) { p.kill(); s.load(heartbeat); p.start() },
		"mirror restart":  func(s *site, _, m, _ *node) { m.kill(); s.load(heartbeat); m.start() },
		"witness restart": func(s *site, _, _, w *node) { w.kill(); s.load(heartbeat); w.start() },
		"mirror wiped":    func(s *site, _, m, _ *node) { m.kill(); m.wipe(); s.load(heartbeat); m.start() },
		"witness wiped":   func(s *site, _, _, w *node) { w.kill(); w.wipe(); s.load(heartbeat); w.start() },
	}
	for name, disturb := range disturbances {
		for _, victim := range []string{"a", "b", "w"} {
			t.Run(name+", then "+victim+" lost", func(t *testing.T) {
				s, p, m, w := trio(t)
				disturb(s, p, m, w)
				s.await("protected", func() bool { s.load(tick); return s.health() == protected })
				// The others crash too, so only what they synced counts.
				for _, n := range s.nodes {
					if n.powerOff(); n.cfg.Name != victim {
						n.start()
					}
				}
				s.checkNothingLost()
			})
		}
	}
}

func TestCutBetweenMirrorAndWitnessIsNotProtected(t *testing.T) {
	s, p, m, w := trio(t)
	s.cut(m, w)
	s.awaitHealth(degraded)
	wantReason(t, p, degraded, "cannot reach")
	p.write(2)
}

func TestMinCopiesRulesAcknowledgementsOnly(t *testing.T) {
	s, p, m, _ := trio(t)
	for _, n := range []*node{p, m} {
		n.kill()
		n.cfg.MinCopies = 2
		n.start()
	}
	s.awaitHealth(protected)
	if s.primary() == m {
		p, m = m, p
	}

	m.powerOff()
	inFlight := p.startWrites(1)
	s.awaitHealth(unavailable)
	wantReason(t, p, unavailable, "min-copies")
	if reply := s.reply(p.startWrites(1)); reply.Code != messages.Code_TOO_FEW_COPIES || !strings.Contains(reply.Reason, m.cfg.Name) {
		t.Fatalf("a new write got %v", reply)
	}
	if reply := s.reply(p.startRead()); reply.Code != messages.Code_OK || !p.report().GateOpen || s.replies[inFlight] != nil {
		t.Fatalf("a read got %v, and the write in flight %v", reply, s.replies[inFlight])
	}
	m.start()
	if reply := s.reply(inFlight); reply.Code != messages.Code_OK || reply.Copies != 2 {
		t.Fatalf("the write in flight got %v", reply)
	}
}

func TestFiveNodesAcknowledgeOnTwoOfThreeMirrors(t *testing.T) {
	s := newSite(t, "a", "b", "c", "d", "w")
	s.awaitHealth(protected)
	s.node("d").syncTakes = 100 * tick
	start := s.now
	if s.primary().write(3); s.now.Sub(start) > 10*tick {
		t.Fatal("the write waited for the slow mirror")
	}
	s.node("d").kill()
	s.awaitHealth(degraded)
	s.primary().write(3)
	s.node("c").kill()
	s.awaitHealth(exposed)
	s.primary().write(2)
}
