package cluster_test

import (
	"maps"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	snapshotsSent      = `heliograph_snapshots_total{outcome="sent"}`
	snapshotsInstalled = `heliograph_snapshots_total{outcome="installed"}`
	snapshotsFailed    = `heliograph_snapshots_total{outcome="failed"}`
)

// leaveBehind stops a node while ten times the small log's bound is written.
func leaveBehind(absent, primary *member) {
	absent.kill()
	primary.fill(40)
	primary.site.await("the log to be within its bound", func() bool { return primary.metric("heliograph_log_bytes") < 2<<20 })
}

func (m *member) awaitSeeding(other *member) {
	m.site.t.Helper()
	m.site.await("progress of a snapshot", func() bool {
		seeding := m.sees(other).Seeding
		return seeding != nil && seeding.SentBytes > 0 && seeding.Percent < 100
	})
}

func TestAbsentMirrorIsSeededFromABoundedLog(t *testing.T) {
	s, p, m, _ := newTrio(t, smallLog)
	leaveBehind(m, p)
	if size := len(filesIn(t, p.config.Dir+"/log")); size > 3<<20 {
		t.Fatalf("the log takes %d bytes on disk", size)
	}
	id := p.sees(m).ID
	m.start()
	s.awaitHealth(kv.HealthProtected)
	if len(s.agreedContents()) != 40 || m.metric(snapshotsInstalled) != 1 || p.sees(m).ID != id {
		t.Fatal("the mirror was not seeded as the member that it was")
	}
}

func TestSnapshotThatOutlastsTheLogIsSentOnce(t *testing.T) {
	s, p, m, _ := newTrio(t, smallLog)
	term := p.status().Term
	leaveBehind(m, p)
	s.network.link(p, m).bytesPerSecond.Store(512 << 10)
	m.start()
	p.awaitSeeding(m)
	p.fill(8)
	s.await("the log to outgrow its bound", func() bool { return p.metric("heliograph_log_bytes") > 2<<20 })
	s.network.link(p, m).bytesPerSecond.Store(0)
	s.awaitHealth(kv.HealthProtected)
	s.agreedContents()
	if sent := p.metric(snapshotsSent) + p.metric(snapshotsFailed); sent != 1 || p.status().Term != term {
		t.Fatalf("it took %v snapshots, or there was an election", sent)
	}
}

func TestLargeValuesOnASlowLinkCauseNoElection(t *testing.T) {
	s, p, m, w := newTrio(t)
	term := p.status().Term
	for _, to := range []*member{m, w} {
		s.network.link(p, to).bytesPerSecond.Store(4 << 20)
	}
	load := s.startLoad(1, kv.MaxValueBytes, p.tree())
	s.await("three seconds of a full link", func() bool { return s.network.link(p, m).bytes.Load() > 12<<20 })
	load.stopped.Store(true)
	s.network.link(p, m).bytesPerSecond.Store(0)
	if s.awaitHealth(kv.HealthProtected) != p || p.status().Term != term {
		t.Fatal("there was an election")
	}
	load.finish()
}

func TestBitFlippedInASnapshotIsNotInstalled(t *testing.T) {
	s, p, m, _ := newTrio(t, smallLog)
	leaveBehind(m, p)
	s.network.link(p, m).spoilAt.Store(5<<20 + 1)
	m.start()
	s.awaitHealth(kv.HealthProtected)
	if len(s.agreedContents()) != 40 || m.metric(snapshotsFailed) != 1 || m.metric(snapshotsInstalled) != 1 {
		t.Fatal("the spoilt snapshot was not refused and sent again")
	}
}

func TestInterruptedSnapshotLeavesTheOldStateWhole(t *testing.T) {
	interruptions := map[string]func(s *site, p, m *member){
		"the receiver dies": func(_ *site, _, m *member) { m.kill(); m.start() },
		"the sender dies":   func(_ *site, p, _ *member) { p.kill(); p.start() },
		"another sender starts": func(s *site, p, _ *member) {
			_, err := p.node().Failover(s.ctx(), "")
			must(s.t, err)
		},
	}
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "a b w r", smallLog)
			p, mirror := s.pair()
			receiver := s.member("r")
			p.put("old", "v")
			old := receiver.contents()
			leaveBehind(receiver, p)
			_, err := p.tree().Delete(s.ctx(), "old")
			must(t, err)
			throttle := func(rate int64) {
				s.network.link(p, receiver).bytesPerSecond.Store(rate)
				s.network.link(mirror, receiver).bytesPerSecond.Store(rate)
			}
			throttle(1 << 20)
			receiver.start()
			p.awaitSeeding(receiver)

			interrupt(s, p, receiver)
			if got := receiver.contents(kv.Stale()); !maps.EqualFunc(got, old, sameEntry) {
				t.Fatalf("the receiver has %d keys, and not its old state", len(got))
			}
			throttle(0)
			receiver.awaitReady()
			if len(s.agreedContents()) != 40 {
				t.Fatal("the receiver lacks the new state")
			}
		})
	}
}
