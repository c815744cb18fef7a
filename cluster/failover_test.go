package cluster_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestMirrorThatMissedWritesIsNotElected(t *testing.T) {
	s, p, m, w := newTrio(t, inMemory)
	m.kill()
	if copies := p.put("k", "only on the primary"); copies != 1 || p.status().Health != kv.HealthExposed {
		t.Fatalf("the write has %d copies", copies)
	}
	p.kill()
	m.start()
	m.awaitReason(kv.HealthUnavailable, "waiting for "+p.name+":")
	w.awaitReason(kv.HealthUnavailable, "waiting for "+p.name+":")
	if _, err := m.tree().Put(within(t, 3*time.Second), "other", nil); !errors.Is(err, kv.ErrUnavailable) || !strings.Contains(err.Error(), "waiting for "+p.name) {
		t.Fatalf("a write got %v", err)
	}
	if _, err := m.tree().Get(s.ctx(), "k", kv.Stale()); !errors.Is(err, kv.ErrNotFound) {
		t.Fatalf("a stale read got %v", err)
	}

	p.start()
	s.awaitHealth(kv.HealthProtected)
	if contents := s.agreedContents(); len(contents) != 1 || string(contents["k"].Value) != "only on the primary" {
		t.Fatalf("the site holds %v", contents)
	}
}

// The timeouts are too long to have any part in this.
func TestMirrorIsElectedEachTimeThePrimaryIsKilledUnderLoad(t *testing.T) {
	s, p, m, _ := newTrio(t, inMemory, patient)
	load := s.startLoad(16, 16, s.dial().Tree("t"))
	for range rounds(100) {
		load.awaitMore(1 + s.random.IntN(100))
		p.kill()
		if s.awaitPrimary() != m {
			t.Fatal("the mirror was not elected")
		}
		p.start()
		p, m = s.pair()
	}
	load.finish()
}

func TestCutBetweenPrimaryAndMirror(t *testing.T) {
	s, p, m, _ := newTrio(t)
	term := p.status().Term
	load := s.startLoad(2, 16, p.tree())
	s.cut(p, m)
	p.awaitReason(kv.HealthExposed, m.name)
	m.awaitReason(kv.HealthUnavailable, "the primary, "+p.name)

	// The mirror waits five seconds for a primary, which is long enough to flap in.
	response := m.request("PUT", "/v1/trees/t/keys/k")
	if response.Code != http.StatusServiceUnavailable || !strings.Contains(response.Body.String(), "the primary, "+p.name) {
		t.Fatalf("the mirror answered %d %s", response.Code, response.Body)
	}
	load.awaitMore(10)
	s.heal()
	if s.awaitHealth(kv.HealthProtected) != p || p.status().Term != term {
		t.Fatal("there was an election")
	}
	load.finish()
}

func TestNodeThatCanOnlySendOrOnlyReceive(t *testing.T) {
	for i, role := range []string{"primary", "mirror", "witness"} {
		for _, lost := range []string{"deaf", "mute"} {
			t.Run(lost+" "+role, func(t *testing.T) {
				t.Parallel()
				s, p, m, w := newTrio(t)
				victim, server, health := []*member{p, m, w}[i], []*member{m, p, p}[i], []kv.Health{kv.HealthExposed, kv.HealthExposed, kv.HealthDegraded}[i]
				for _, other := range s.members {
					if lost == "deaf" {
						s.network.link(other, victim).cut.Store(true)
					} else {
						s.network.link(victim, other).cut.Store(true)
					}
				}
				s.await("the other two to serve", func() bool {
					status := server.status()
					return status.Primary == server.name && status.Health == health
				})
				term := server.status().Term
				// Longer than any election timeout.
				for start := time.Now(); time.Since(start) < 3*time.Second; time.Sleep(20 * time.Millisecond) {
					server.put("k", "v")
				}
				for _, n := range s.members {
					if n.status().Term > term {
						t.Fatalf("the term of %s rose beyond %d", n.name, term)
					}
				}
				s.heal()
				s.awaitHealth(kv.HealthProtected)
				s.agreedContents()
			})
		}
	}
}

func TestCutOffPrimaryDropsWhatItCouldNotCommit(t *testing.T) {
	s, p, m, _ := newTrio(t)
	p.put("k", "old")
	s.isolate(p)
	if _, err := p.tree().Put(within(t, time.Second), "tail", nil); !errors.Is(err, kv.ErrUnknownOutcome) && !errors.Is(err, kv.ErrUnavailable) {
		t.Fatalf("a write on the cut-off primary got %v", err)
	}
	p.awaitReason(kv.HealthUnavailable, "no majority")
	m.put("k", "new")
	if entry, err := p.tree().Get(within(t, 200*time.Millisecond), "k"); !errors.Is(err, kv.ErrUnavailable) {
		t.Fatalf("a read on the cut-off node got %q, %v", entry.Value, err)
	}

	s.heal()
	if s.awaitHealth(kv.HealthProtected) != m || p.status().Role != kv.RoleMirror {
		t.Fatal("the old primary is no mirror")
	}
	if contents := s.agreedContents(); len(contents) != 1 || string(contents["k"].Value) != "new" {
		t.Fatalf("the site holds %v", contents)
	}
}

func TestConditionalPutWhoseReplyIsLostTakesEffectOnce(t *testing.T) {
	s, p, m, _ := newTrio(t)
	toPrimary := s.balance(p)
	tree := s.dial(toPrimary, s.balance(m)).Tree("t")
	first, err := tree.Put(s.ctx(), "k", []byte("first"))
	must(t, err)
	s.await("the client to find the primary", func() bool {
		before := p.metric("heliograph_writes_total")
		_, err := tree.Put(s.ctx(), "warm", nil)
		return err == nil && p.metric("heliograph_writes_total") > before
	})

	toPrimary.deaf.Store(true)
	var result kv.Result
	done := make(chan error)
	go func() {
		var err error
		result, err = tree.Put(s.ctx(), "k", []byte("second"), kv.IfVersion(first.Version))
		done <- err
	}()
	var applied kv.Entry
	s.await("the write to be applied", func() bool {
		applied, _ = m.tree().Get(s.ctx(), "k", kv.Stale())
		return string(applied.Value) == "second"
	})
	p.kill()
	must(t, <-done)
	if now := m.contents()["k"]; result.Version != applied.Version || now.Version != applied.Version {
		t.Fatalf("the write took effect at %v, was reported at %v, and is now at %v", applied.Version, result.Version, now.Version)
	}
}

func TestWitnessLeavesAndReturnsWithNoPause(t *testing.T) {
	s, p, _, w := newTrio(t, patient)
	term := p.status().Term
	load := s.startLoad(4, 16, p.tree())
	// A write that waited for the silent witness would outlast the test.
	s.isolate(w)
	load.awaitMore(500)
	w.kill()
	s.heal()
	p.awaitReason(kv.HealthDegraded, "w is unreachable")
	load.awaitMore(500)
	w.start()
	s.awaitHealth(kv.HealthProtected)
	load.finish()
	for key, result := range load.acked {
		if result.Copies != 2 || p.status().Term != term {
			t.Fatalf("%s has %d copies, or there was an election", key, result.Copies)
		}
	}
}

func TestFiveNodesSurviveAnyTwoLosses(t *testing.T) {
	s := newSite(t, "a b c d w", inMemory)
	load := s.startLoad(4, 16, s.dial().Tree("t"))
	// Each pair goes once while the first of them is primary, if it can be.
	for i, first := range s.members {
		for _, second := range s.members[i+1:] {
			_, err := s.awaitHealth(kv.HealthProtected).node().Failover(s.ctx(), first.name)
			must(t, err)
			if copies := s.awaitHealth(kv.HealthProtected).put("k", "v"); copies < 3 {
				t.Fatalf("a write to a protected site has %d copies", copies)
			}
			s.kill(first, second)
			load.awaitMore(50)
			want := 2
			if second.name == "w" {
				want = 3
			}
			if copies := s.awaitPrimary().put("k", "v"); copies != want {
				t.Fatalf("without %s and %s a write has %d copies", first.name, second.name, copies)
			}
			first.start()
			second.start()
		}
	}
	s.awaitHealth(kv.HealthProtected)
	load.finish()
}

func TestSitesWithNoWitness(t *testing.T) {
	t.Run("three", func(t *testing.T) {
		s := newSite(t, "a b c")
		s.awaitHealth(kv.HealthProtected).kill()
		if copies := s.awaitHealth(kv.HealthDegraded).put("k", "v"); copies != 2 {
			t.Fatalf("the write has %d copies", copies)
		}
	})
	t.Run("two", func(t *testing.T) {
		s := newSite(t, "a b")
		a, b := s.member("a"), s.member("b")
		a.awaitReason(kv.HealthDegraded, "two voters")
		if copies := b.put("k", "v"); copies != 2 {
			t.Fatalf("the write has %d copies", copies)
		}
		b.kill()
		a.awaitReason(kv.HealthUnavailable, "waiting for b")
	})
}

func TestPlannedFailoversFailNoWrite(t *testing.T) {
	s, p, m, _ := newTrio(t)
	load := s.startLoad(8, 16, s.dial().Tree("t"))
	for range rounds(10) {
		got, err := p.node().Failover(s.ctx(), "")
		if must(t, err); got != m.name || m.status().Primary != m.name {
			t.Fatalf("the failover returned %q before %s served", got, m.name)
		}
		load.awaitMore(20)
		p, m = s.pair()
	}
	if _, err := p.node().Failover(s.ctx(), "w"); !errors.Is(err, kv.ErrRefused) {
		t.Fatalf("a failover to the witness got %v", err)
	}
	load.finish()
}

func TestClosedPrimaryHandsOverFirst(t *testing.T) {
	s, p, m, w := newTrio(t, patient)
	// With the witness silent, only the old primary's own vote can elect the mirror.
	s.isolate(w)
	term := p.status().Term
	p.close()
	if !strings.Contains(s.log.String(), fmt.Sprintf("node=%s role=primary term=%d primary=%[1]s", m.name, term+1)) {
		t.Fatal("the mirror had not taken over when Close returned")
	}
}

func TestMinCopies(t *testing.T) {
	s, p, m, _ := newTrio(t)
	m.kill()
	s.awaitHealth(kv.HealthExposed)
	if _, err := p.tree().Put(s.ctx(), "k", nil, kv.MinCopies(2)); !errors.Is(err, kv.ErrUnavailable) || !strings.Contains(err.Error(), m.name) {
		t.Fatalf("a write that needs two copies got %v", err)
	}
	m.config.Site.MinCopies = 2
	m.start()
	s.await("a warning that the members differ", func() bool { return strings.Contains(strings.Join(p.status().Warnings, ""), "min-copies") })

	s.awaitHealth(kv.HealthProtected)
	p.kill()
	m.awaitReason(kv.HealthUnavailable, "min-copies")
	if _, err := m.tree().Put(s.ctx(), "k", nil); !errors.Is(err, kv.ErrUnavailable) || len(m.contents()) != 0 {
		t.Fatalf("a write below the primary's min-copies got %v", err)
	}
}

func TestClientWorksThroughOneBalancerAddress(t *testing.T) {
	s, p, m, w := newTrio(t)
	load := s.startLoad(8, 16, s.dial(s.balance(w, m, p)).Tree("t"))
	p.kill()
	load.awaitMore(100)
	p.start()
	p, _ = s.pair()
	s.isolate(p)
	load.awaitMore(100)
	s.heal()
	s.awaitHealth(kv.HealthProtected)
	load.finish()
}
