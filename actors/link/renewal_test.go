package link

import (
	"testing"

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
