package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The disks keep none, some or all of what was unsynced, so this also tears log
// records and stops between the writes of applying.
func TestPowerLossOnEveryNodeAtOnce(t *testing.T) {
	for _, names := range []string{"a", "a b w"} {
		t.Run(names, func(t *testing.T) {
			s := newSite(t, names, inMemory)
			load := s.startLoad(8, 1000, s.dial().Tree("t"))
			for range rounds(15) {
				load.awaitMore(1 + s.random.IntN(600))
				s.kill(s.members...)
				s.startAll()
			}
			load.finish()
		})
	}
}

// filesUnder returns the files that match a pattern in a node's directory, the largest first.
func (m *member) filesUnder(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(m.config.Dir, pattern))
	must(m.site.t, err)
	size := func(path string) int {
		info, err := os.Stat(path)
		must(m.site.t, err)
		return int(info.Size())
	}
	slices.SortStableFunc(paths, func(a, b string) int { return size(b) - size(a) })
	return paths
}

// flipBit damages the middle of the largest file that matches a pattern.
func (m *member) flipBit(pattern string) {
	path := m.filesUnder(pattern)[0]
	contents, err := os.ReadFile(path)
	must(m.site.t, err)
	contents[len(contents)/2] ^= 4
	must(m.site.t, os.WriteFile(path, contents, 0o600))
}

// awaitReplaced waits until the node has a vote again under a new id.
func (m *member) awaitReplaced(oldID string) {
	m.site.t.Helper()
	m.site.await(m.name+" being replaced", func() bool {
		_, status := m.site.primary()
		rows := slices.DeleteFunc(status.Members, func(row kv.Member) bool { return row.Name != m.name })
		return status.Health == kv.HealthProtected && len(rows) == 1 && rows[0].ID != oldID && rows[0].Role != kv.RoleReplica && rows[0].Role != kv.RoleStandby
	})
}

func TestDamagedMirrorIsSetAsideAndSeeded(t *testing.T) {
	damages := map[string]func(m *member){
		"a bit in the log": func(m *member) { m.flipBit("log/*") },
		"a bit in a table": func(m *member) { m.flipBit("state/*.sst") },
		"the log deleted":  func(m *member) { must(t, os.RemoveAll(filepath.Join(m.config.Dir, "log"))) },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s, p, m, _ := newTrio(t)
			p.fill(8)
			want := s.agreedContents()
			// Twice, since only the latest directory is kept.
			for range 2 {
				id := p.sees(m).ID
				m.close()
				damage(m)
				m.start()
				// Damage to a table shows when it is read, and must not be served.
				for entry, err := range m.tree().Scan(s.ctx(), kv.Stale()) {
					if err == nil && !sameEntry(entry, want[entry.Key]) {
						t.Fatalf("%s was served damaged", entry.Key)
					}
				}
				m.awaitReplaced(id)
				p.fill(8)
				want = s.agreedContents()
			}
			if kept := m.filesUnder("*aside*"); len(kept) != 1 || len(m.filesUnder("*aside*/*aside*")) != 0 {
				t.Fatalf("the directories set aside are %q", kept)
			}
		})
	}
}

func TestDamagedTableOnThePrimaryIsNotSpread(t *testing.T) {
	s, p, m, w := newTrio(t, smallLog)
	p.fill(16)
	want := s.agreedContents()
	id := p.sees(p).ID
	s.kill(p, m, w)
	p.flipBit("state/*.sst")
	s.startAll()
	_, err := m.node().Failover(s.ctx(), p.name)
	must(t, err)

	// The snapshot for a newcomer reads every table.
	s.add("r").start().awaitReady()
	p.awaitReplaced(id)
	if got := s.agreedContents(); len(got) != len(want) || !sameEntry(got["fill7"], want["fill7"]) {
		t.Fatalf("the site has %d keys of %d", len(got), len(want))
	}
}

func TestDamagedNodeWithNoPrimaryStopsAndKeepsItsDirectory(t *testing.T) {
	t.Run("the only copy", func(t *testing.T) {
		a := newSite(t, "a").member("a")
		a.fill(4)
		a.close()
		a.flipBit("log/*")
		if err := a.open(); err == nil || !strings.Contains(err.Error(), "corrupt") || len(a.filesUnder("*aside*")) != 0 {
			t.Fatalf("opening got %v", err)
		}
	})
	t.Run("the only copy that is up to date", func(t *testing.T) {
		s, p, m, _ := newTrio(t)
		m.kill()
		p.fill(4)
		p.kill()
		p.flipBit("log/*")
		p.config.Timing.Preset = "lan"
		p.start()
		m.start()
		if err := p.awaitStop(); err == nil || !strings.Contains(err.Error(), "corrupt") || len(p.filesUnder("*aside*")) != 0 {
			t.Fatalf("the node stopped with %v", err)
		}
		if primary, _ := s.primary(); primary != nil {
			t.Fatalf("%s was elected without the writes", primary.name)
		}
	})
}

func TestRolledBackMirrorIsSeededAgain(t *testing.T) {
	s, p, m, _ := newTrio(t)
	id := p.sees(m).ID
	p.put("early", "v")
	m.close()
	old := filepath.Join(t.TempDir(), "old")
	must(t, os.CopyFS(old, os.DirFS(m.config.Dir)))
	m.start()
	s.awaitHealth(kv.HealthProtected)
	load := s.startLoad(2, 16, p.tree())
	load.awaitMore(100)

	m.close()
	m.config.Dir = old
	m.start()
	m.awaitReplaced(id)
	load.finish()
}

func TestStalledDisks(t *testing.T) {
	s, p, m, _ := newTrio(t)
	load := s.startLoad(4, 16, s.dial().Tree("t"))
	stall := func(victim, server *member) {
		victim.disk.stall.Lock()
		defer victim.disk.stall.Unlock()
		s.await(server.name+" serving alone", func() bool {
			status := server.status()
			return status.Primary == server.name && status.Health == kv.HealthExposed && strings.Contains(status.Reason, "disk of "+victim.name+" has stalled")
		})
		load.awaitMore(100)
	}
	stall(p, m)
	p, m = s.pair()
	stall(m, p)
	s.awaitHealth(kv.HealthProtected)
	load.finish()
}

func TestCloseReturnsThoughTheDiskIsDead(t *testing.T) {
	t.Parallel()
	s := planSite(t, "a b", inMemory)
	a := s.member("a").start()
	a.disk.stall.Lock()
	defer a.disk.stall.Unlock()
	s.member("b").start()
	// It is stuck between its life in the lobby and that as a member.
	a.awaitReason(kv.HealthUnavailable, "the node is starting")
	if err := a.node().Close(); err == nil || !strings.Contains(err.Error(), "the disk has not answered") {
		t.Fatalf("closing got %v", err)
	}
}

func TestNearlyFullDiskTakesOnlyDeletes(t *testing.T) {
	s, p, m, _ := newTrio(t)
	for _, full := range []*member{p, m} {
		p.put("k", "v")
		full.disk.freeBytes.Store(100 << 20)
		p.awaitReason(kv.HealthUnavailable, "disk of "+full.name+" is nearly full")
		if _, err := m.tree().Put(s.ctx(), "more", nil); !errors.Is(err, kv.ErrNoSpace) {
			t.Fatalf("a put got %v", err)
		}
		_, err := m.tree().Get(s.ctx(), "k")
		must(t, err)
		_, err = m.tree().Delete(s.ctx(), "k")
		if must(t, err); len(s.agreedContents()) != 0 {
			t.Fatal("the delete did not take effect, or the put did")
		}
		full.disk.freeBytes.Store(0)
		s.awaitHealth(kv.HealthProtected)
	}
}

func TestFailingDiskStopsOnlyItsNode(t *testing.T) {
	s, p, m, _ := newTrio(t)
	load := s.startLoad(4, 16, s.dial().Tree("t"))
	tree := p.tree()
	p.disk.failing.Store(true)
	if err := p.awaitStop(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the node stopped with %v", err)
	}
	if _, err := tree.Put(s.ctx(), "k", nil); !errors.Is(err, kv.ErrUnavailable) {
		t.Fatalf("a write to the stopped node got %v", err)
	}
	load.awaitMore(100)
	p.disk.failing.Store(false)
	p.start()
	if s.awaitHealth(kv.HealthProtected) != m {
		t.Fatal("the mirror did not take over")
	}
	load.finish()
}

func TestANodeOutlastsAShortageOfDescriptors(t *testing.T) {
	only := newSite(t, "a", smallLog).lone()
	only.put("before", "v")
	only.disk.refusedOpens.Store(10)
	for only.disk.refusedOpens.Load() > 0 {
		only.put("large", strings.Repeat("v", 100<<10))
	}
	only.put("after", "v")
	must(t, only.node().Err())
}
