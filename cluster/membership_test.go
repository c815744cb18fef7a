package cluster_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func (s *site) awaitRole(m *member, role kv.Role) {
	s.t.Helper()
	s.await(m.name+" as a ready "+string(role), func() bool { status := m.status(); return status.Ready && status.Role == role })
}

func TestSiteGrowsFromOneToFiveAndShrinksBackWhileServing(t *testing.T) {
	s := newSite(t, "a")
	a := s.member("a")
	if a.status().Health != kv.HealthSingle {
		t.Fatal("a site of one is not single")
	}
	for _, name := range []string{"w", "b", "c", "d"} {
		s.add(name)
	}
	client := s.dial()
	load := s.startLoad(4, 16, client.Tree("t"))
	for i, m := range s.members[1:] {
		m.start().awaitReady()
		if i == 1 || i == 3 {
			s.awaitRole(s.member("w"), kv.RoleWitness)
			if copies := s.awaitHealth(kv.HealthProtected).put("k", "v"); copies < 2+i/3 {
				t.Fatalf("with %d nodes a write has %d copies", i+2, copies)
			}
		}
	}
	// The first to go is the primary, which has to hand over.
	for _, name := range []string{"a", "d", "w", "c"} {
		load.awaitMore(20)
		s.await("the removal of "+name, func() bool {
			// It is refused while the others catch up with the last change.
			err := client.RemoveMember(s.ctx(), name)
			if !errors.Is(err, kv.ErrRefused) {
				must(t, err)
			}
			return err == nil
		})
		if err := s.member(name).awaitStop(); err == nil || !strings.Contains(err.Error(), "was removed") {
			t.Fatalf("%s stopped with %v", name, err)
		}
	}
	s.awaitHealth(kv.HealthSingle)
	load.finish()

	if err := a.open(); err == nil {
		err = a.awaitStop()
		if !strings.Contains(err.Error(), "was removed") {
			t.Fatalf("a removed node that was started again stopped with %v", err)
		}
	}
}

func TestReplica(t *testing.T) {
	s, p, m, _ := newTrio(t)
	p.put("k", "before")
	r := s.add("r").start()
	s.awaitRole(r, kv.RoleReplica)
	if copies := r.put("k", "after"); copies != 2 || string(r.contents()["k"].Value) != "after" {
		t.Fatalf("a write through the replica has %d copies, or cannot be read there", copies)
	}
	if _, err := p.node().Failover(s.ctx(), "r"); !errors.Is(err, kv.ErrRefused) {
		t.Fatalf("a failover to the replica got %v", err)
	}
	r.kill()
	s.await("the replica to fail", func() bool { return p.sees(r).State == kv.StateFailed })
	if p.status().Health != kv.HealthProtected {
		t.Fatal("a lost replica changed the site's health")
	}
	r.start().awaitReady()

	must(t, m.node().PromoteMember(s.ctx(), "r"))
	s.awaitRole(r, kv.RoleMirror)
	s.awaitHealth(kv.HealthProtected)
	must(t, r.node().DemoteMember(s.ctx(), p.name))
	s.awaitRole(p, kv.RoleReplica)
	// The membership says who votes, whatever the flags do.
	s.kill(p, r)
	p.start()
	r.start()
	s.awaitRole(p, kv.RoleReplica)
	s.await("the promoted replica to vote", func() bool { role := r.status().Role; return role == kv.RoleMirror || role == kv.RolePrimary })
}

func TestStandbyWitnessTakesOver(t *testing.T) {
	s, p, _, w := newTrio(t, func(m *member) { m.config.Timing.StandbyAfter = 100 * time.Millisecond })
	standby := s.add("w2").start()
	s.awaitRole(standby, kv.RoleStandby)
	w.kill()
	s.awaitRole(standby, kv.RoleWitness)
	s.awaitHealth(kv.HealthProtected)
	p.kill()
	s.awaitHealth(kv.HealthExposed).put("k", "v")
}

func TestEachNodeInTurnIsWipedAndReplaced(t *testing.T) {
	s, p, m, w := newTrio(t)
	load := s.startLoad(4, 16, s.dial().Tree("t"))
	for _, victim := range []*member{m, w, p} {
		id := victim.sees(victim).ID
		victim.kill()
		victim.wipe()
		victim.start().awaitReplaced(id)
	}
	load.finish()
}

func TestWipedMirrorAndWitnessFoundNoSecondSite(t *testing.T) {
	s, p, m, w := newTrio(t)
	p.put("k", "v")
	s.kill(p, m, w)
	m.wipe()
	w.wipe()
	m.start()
	w.start()
	m.awaitReason(kv.HealthUnavailable, "waiting for "+p.name+":")
	p.start()
	p.awaitReason(kv.HealthUnavailable, "no majority")
	if _, err := m.tree().Put(within(t, 2*time.Second), "k", nil); !errors.Is(err, kv.ErrUnavailable) || m.status().Role != kv.RoleJoining || w.status().Role != kv.RoleJoining {
		t.Fatalf("a write got %v", err)
	}
}

func TestNodesChangeAddress(t *testing.T) {
	s, p, m, _ := newTrio(t)
	p.put("k", "v")
	id := p.sees(m).ID
	m.close()
	m.config.Network.Advertise = "elsewhere.test:1"
	m.start()
	s.await("the roster to follow", func() bool { row := p.sees(m); return row.Address == "elsewhere.test:1" && row.ID == id })
	s.awaitHealth(kv.HealthProtected)

	// All at once, so that only the flags know where anyone is.
	s.kill(s.members...)
	for _, n := range s.members {
		n.config.Network.Advertise = n.name + ".moved.test:2"
		n.config.Site.Founders[n.name] = n.config.Network.Advertise
	}
	s.startAll()
	if s.awaitHealth(kv.HealthProtected); len(s.agreedContents()) != 1 {
		t.Fatal("the write is gone")
	}
}

func TestFoundersWhoDisagreeStop(t *testing.T) {
	disagreements := map[string]func(b *member){
		"--founders": func(b *member) {
			b.config.Site.Founders = map[string]string{"a": "a.test:7500", "b": "b.test:7500", "x": "x.test:7500"}
		},
		"--site": func(b *member) { b.config.Site.Name = "west" },
	}
	for flag, disagree := range disagreements {
		t.Run(flag, func(t *testing.T) {
			s := planSite(t, "a b w")
			a, b := s.member("a"), s.member("b")
			disagree(b)
			a.start()
			b.start()
			for _, m := range []*member{a, b} {
				if err := m.awaitStop(); err == nil || !strings.Contains(err.Error(), "founders disagree") || !strings.Contains(err.Error(), flag) {
					t.Fatalf("%s stopped with %v", m.name, err)
				}
			}
			// Nothing was founded, so the mended flags work on the same directories.
			b.config.Site = a.config.Site
			s.startAll()
		})
	}
}
