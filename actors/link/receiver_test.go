package link

import (
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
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

func TestAReceiverWeighsTouchesByTheValuesThatTheyStoreAgain(t *testing.T) {
	p := newPair(t, "*")
	name := p.east.startTrees(1)[0]
	for _, child := range p.east.children {
		if shipper, ok := child.(*Shipper); ok {
			shipper.peerLevel = 2
		}
	}
	touch := &messages.Record{Kind: messages.Record_TOUCH, Key: []byte("k"), Time: 1, Origin: p.east.incarnation, Touched: 2, Deadline: 3, ValueBytes: maxRewrittenBytes}
	for range 10 {
		p.east.tree(name).feed = append(p.east.tree(name).feed, must(codec.AppendRecord(nil, touch)))
	}
	p.west.delay = isStep
	p.east.tell(&messages.Changed{Trees: []string{name}})
	if p.settle(); len(p.east.shipments()) != 10 || len(p.west.delayed) != 1 {
		t.Fatalf("%d of %d shipments are being committed", len(p.west.delayed), len(p.east.shipments()))
	}
}

// largeRow is a tree of one row, which needs two frames.
type largeRow struct{ Source }

func (largeRow) SeedPage(_ string, _ messages.Mode, afterRow []byte, _ int) (records []*messages.Record, lastRow []byte, _ error) {
	if key := []byte("k"); len(afterRow) == 0 {
		return []*messages.Record{{Key: key, Value: make([]byte, 2*frameBytes), Time: 1, Origin: 1}, {Key: key, Value: []byte{}, Time: 1, Origin: 3}}, key, nil
	}
	return nil, nil, nil
}

func TestASeedSendsARowAgainIfItsFirstPartWasRefused(t *testing.T) {
	p := newPair(t, "*")
	p.east.Source, p.west.delay = largeRow{}, isStep
	p.west.tree("t").cursor = &messages.Cursor{Incarnation: p.east.incarnation, Position: 1, Time: 1, ScanKey: []byte{}}
	p.east.write("t", 1, 1)
	p.runFor(time.Millisecond)
	first := p.west.delayed[0].Message.(*messages.Call)
	p.west.delayed = p.west.delayed[1:]
	p.west.post(rules.Effect{To: rules.Child, Address: first.ForChild, Message: &messages.Reply{Id: first.Id, Code: messages.Code_OVERLOADED}})
	p.west.resume()
	if p.runFor(3 * time.Second); p.west.tree("t").applied != 2 {
		t.Fatalf("%d of the row's 2 records were applied", p.west.tree("t").applied)
	}
}
