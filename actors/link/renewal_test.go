package link

import (
	"testing"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// The other site's cursor is ahead of a replaced primary just as it is of a site that was rolled back.
func TestRollbackIsLoggedOnlyOnceTheRenewalIsCommitted(t *testing.T) {
	for outcome, want := range map[messages.Code]int{messages.Code_OK: 1, messages.Code_DEPOSED: 0, messages.Code_UNKNOWN_OUTCOME: 0} {
		p := newPair(t, "*")
		p.west.tree("t").cursor.Position = 2
		p.east.delay, p.east.outcome = isStep, outcome
		p.east.write("t", 1, 1)
		if p.settle(); len(p.east.delayed) != 1 || p.east.delayed[0].Message.(*messages.Call).GetBatch().LinkStep.GetRenewal() == nil {
			t.Fatal("no renewal was proposed")
		}
		p.east.perform(p.east.delayed[0])
		p.settle()
		if notes := p.east.logged("rolled back"); notes != want {
			t.Errorf("a renewal that ended with %v was logged %d times", outcome, notes)
		}
	}
}

func TestCursorsHaveStampsOnlyIfBothSitesKnowThem(t *testing.T) {
	for levels, want := range map[[2]uint32]uint64{{1, 1}: 0, {1, 2}: 0, {2, 1}: 0, {2, 2}: 1} {
		p := newPair(t, "*")
		for i, s := range []*site{p.east, p.west} {
			// This plain state never records the other site's level, so that step would be repeated.
			s.delay = func(effect rules.Effect) bool { return isStep(effect) && effect.Message.(*messages.Call).ForLinks }
			s.tell(&messages.Announcement{Serving: true, Term: 1, Level: levels[i]})
		}
		p.east.checkShipped(p.east.startTrees(1)...)
		if stamp := p.west.tree("t0").cursor.Stamp; stamp != want {
			t.Errorf("at the levels %v, the cursor has the stamp %d", levels, stamp)
		}
	}
}
