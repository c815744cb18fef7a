package cluster_test

import (
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// The heartbeat timeout is minutes here, and no connection is reset, so only
// memberlist's verdict can end the wait for a primary.
func TestGossipsVerdictReplacesASilentPrimary(t *testing.T) {
	s, p, m, w := newTrio(t, patient, advertising)
	for _, each := range []*member{m, w} {
		s.await(each.name+" gossiping with the primary", func() bool { return each.discovers(p) })
	}
	s.isolate(p)
	s.await("a new primary", func() bool { return m.status().Primary == m.name })
	if copies := m.put("k", "v"); copies != 1 {
		t.Fatalf("the write has %d copies", copies)
	}
	if row := m.sees(p); row.Silence != kv.SilenceDead || row.State != kv.StateFailed {
		t.Fatalf("the new primary sees the old as %+v", row)
	}
	// With nobody to ask, the isolated node cannot tell who is at fault.
	s.await("the old primary stepping down", func() bool {
		return p.status().Role != kv.RolePrimary && p.sees(w).State == kv.StateFailed && p.sees(m).State == kv.StateFailed
	})
	if row := p.sees(m); row.Silence != kv.SilenceNone {
		t.Fatalf("the isolated node sees the mirror as %+v", row)
	}
}

func TestGossipTellsCutOffFromDead(t *testing.T) {
	s, p, m, w := newTrio(t, advertising)
	s.await("the primary gossiping with the mirror", func() bool { return p.discovers(m) })
	s.cut(p, m)
	s.await("each seeing the other as cut off", func() bool {
		return p.sees(m).Silence == kv.SilenceCutOff && m.sees(p).Silence == kv.SilenceCutOff && w.sees(m).Silence == kv.SilenceNone
	})
	p.awaitReason(kv.HealthExposed, m.name+" is unreachable from "+p.name+", though other members reach it")

	// Nothing changes between the primary and the mirror, so only an indirect probe can tell.
	s.cut(w, m)
	s.await("the mirror being found dead", func() bool { return p.sees(m).Silence == kv.SilenceDead })
	s.heal()
	if s.awaitHealth(kv.HealthProtected); p.sees(m).Silence != kv.SilenceNone {
		t.Fatalf("the primary still sees the mirror as %+v", p.sees(m))
	}
}

func TestAMinorityCallsNobodyDead(t *testing.T) {
	s := newSite(t, "a b c d e", advertising)
	s.awaitHealth(kv.HealthProtected)
	minority, majority := s.members[:2], s.members[2:]
	a, c := minority[0], majority[0]
	s.await("gossip", func() bool { return a.discovers(c) && c.discovers(a) })
	for _, few := range minority {
		for _, many := range majority {
			s.cut(few, many)
		}
	}
	s.await("gossip's verdicts", func() bool {
		return c.sees(a).Silence == kv.SilenceDead && !a.discovers(c) && a.sees(c).State == kv.StateFailed
	})
	if row := a.sees(c); row.Silence != kv.SilenceNone {
		t.Fatalf("the minority sees a member of the majority as %+v", row)
	}
}

// advertising gives a node a client address, which nobody dials.
func advertising(m *member) { m.config.Network.AdvertiseAPI = m.name + ".invalid:7400" }

// discovers reports whether gossip has brought a node another's client address.
func (m *member) discovers(other *member) bool {
	return slices.ContainsFunc(m.node().Endpoints(), func(e *messages.Endpoint) bool { return e.Address == other.config.Network.AdvertiseAPI })
}
