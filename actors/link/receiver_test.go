package link

import (
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestAFailoverAtTheOtherSiteBlocksNoTree(t *testing.T) {
	for outcome, wantBlocked := range map[messages.Code]bool{
		messages.Code_DEPOSED: false, messages.Code_NO_PRIMARY: false, messages.Code_UNKNOWN_OUTCOME: false, messages.Code_TOO_FEW_COPIES: true,
	} {
		p := newPair(t, "*")
		name := p.east.startTrees(1)[0]
		p.west.outcome = outcome
		p.east.write(name, 1, 1)
		p.runFor(time.Second)
		if blocked := p.east.logged("tree blocked") > 0; blocked != wantBlocked {
			t.Errorf("after a shipment that ended with %v, blocked is %v", outcome, blocked)
		}
	}
}

func TestAnIdleSiteLearnsThatATreeWaitsForADecision(t *testing.T) {
	p := newPair(t, "*")
	name := p.east.startTrees(1)[0]
	p.west.tree(name).mode, p.east.outcome = messages.Mode_MODE_COUNTER, messages.Code_WRONG_MODE
	p.west.write(name, 1, 1)
	p.runFor(time.Second)
	for _, s := range []*site{p.east, p.west} {
		if row := s.row(name); row.State != messages.LinkState_LINK_BLOCKED || !row.ModesDiffer {
			t.Errorf("%s shows %v", s.name, row)
		}
	}
}
