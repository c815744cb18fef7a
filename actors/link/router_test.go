package link

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestStreamingFramesNeverVisitAManager(t *testing.T) {
	p := newPair(t, "t*")
	trees := p.east.startTrees(3)
	p.west.startTrees(3)
	before := p.east.managerSteps + p.west.managerSteps
	for range 100 {
		for _, name := range trees {
			p.east.write(name, 2, 100)
			p.west.write(name, 1, 100)
		}
		p.west.write("not linked", 1, 100)
		// No time passes, so the status has no timer to wait for.
		p.settle()
		p.east.checkShipped(trees...)
		p.west.checkShipped(trees...)
	}
	p.runFor(time.Minute)
	frames, visits := len(p.east.shipments())+len(p.west.shipments()), p.east.managerSteps+p.west.managerSteps-before
	if frames < 600 || visits != 0 {
		t.Fatalf("the managers took %d messages for %d frames", visits, frames)
	}
}

func TestIdleTreesNeedNoTimer(t *testing.T) {
	p := newPair(t, "*")
	p.east.checkShipped(p.east.startTrees(50)...)
	if deadline := p.deadline(); !deadline.IsZero() {
		t.Fatalf("a machine asks to be woken at %v", deadline)
	}
}

func TestTreesShareTheWindowInTurn(t *testing.T) {
	const windowFrames = windowBytes / frameBytes
	p := newPair(t, "*")
	trees := p.east.startTrees(8)
	p.west.delay = isStep
	for _, name := range trees {
		p.east.write(name, windowFrames/4, frameBytes)
	}
	p.runFor(time.Minute)
	sent := p.east.shipments()
	// Those who hold a permit as the window fills still use it.
	if len(sent) < windowFrames || len(sent) >= windowFrames+maxPermits {
		t.Fatalf("%d frames are in flight, and the window holds %d", len(sent), windowFrames)
	}
	for i, name := range sent {
		if name != trees[i%len(trees)] {
			t.Fatalf("the trees did not take turns: %v", sent)
		}
	}
	if row := p.east.row("t0"); row.GetLagWrites() != windowFrames/4 || row.Acknowledged != 1 {
		t.Fatalf("with nothing acknowledged, the status is %v", row)
	}
	p.west.resume()
	p.east.checkShipped(trees...)
}

func TestOneWriteDoesNotWaitForAnotherTreesBacklog(t *testing.T) {
	p := newPair(t, "*")
	trees := p.east.startTrees(2)
	p.west.delay = isStep
	p.east.write("t0", 2*windowBytes/frameBytes, frameBytes)
	p.settle()
	p.east.sent = nil
	p.east.write("t1", 1, 1)
	if p.settle(); len(p.east.sent) > 0 {
		t.Fatal("a frame was sent while the window was full")
	}
	p.west.resume()
	if place := slices.Index(p.east.shipments(), "t1"); place > 1 {
		t.Fatalf("the write waited for %d frames", place)
	}
	p.east.checkShipped(trees...)
}

func isPermit(effect rules.Effect) bool { return effect.Message == permit }

func TestOnlyAFewShippersWorkAtOnce(t *testing.T) {
	p := newPair(t, "*")
	trees := p.east.startTrees(maxPermits + 2)
	p.east.delay = isPermit
	for _, name := range trees {
		p.east.write(name, 1, 1)
	}
	if p.runFor(time.Minute); len(p.east.delayed) != maxPermits || len(p.east.sent) > 0 {
		t.Fatalf("%d permits are out, and %d messages were sent without one", len(p.east.delayed), len(p.east.sent))
	}
	used := p.east.delayed[0]
	p.east.delayed = p.east.delayed[1:]
	p.east.perform(used)
	if p.settle(); len(p.east.delayed) != maxPermits || len(p.east.shipments()) != 1 {
		t.Fatalf("after %d shipments, %d permits are out", len(p.east.shipments()), len(p.east.delayed))
	}
	p.east.resume()
	p.east.checkShipped(trees...)
}

// forge sends a message from a site as no shipper of ours would.
func (s *site) forge(m *messages.LinkMessage) {
	s.post(transmission(s.manager.links[0].connection, m))
}

func TestPeerThatIgnoresTheWindowIsCutOff(t *testing.T) {
	const messageBytes = 1 << 20
	payload := make([]byte, messageBytes)
	p := newPair(t, "*")
	send := func(count int) {
		for i := range count {
			shipment := &messages.Shipment{Payload: payload}
			m := &messages.LinkMessage{Tree: fmt.Sprint("t", i%4), Attempt: 1, Body: &messages.LinkMessage_Shipment{Shipment: shipment}}
			shipment.Payload = payload[m.SizeVT()-messageBytes:]
			p.east.forge(m)
		}
		p.settle()
	}
	// What receivers have finished with no longer counts, be it refused, ignored or lost in a panic.
	stall := func(effect rules.Effect) bool { return effect.To == rules.Child && effect.Message != nil }
	p.west.delay = stall
	send(maxWaitingBytes / messageBytes)
	p.west.panics = panicsFor("t0", 1)
	p.west.resume()
	p.runFor(time.Second)
	p.west.delay = stall
	if send(maxWaitingBytes / messageBytes); p.east.logged("link down") > 0 {
		t.Fatal("the peer was cut off within the bound")
	}
	p.east.forge(&messages.LinkMessage{Tree: "t0"})
	if p.settle(); p.east.logged("link down") != 1 || len(p.west.children) > 0 || len(p.west.delayed) != maxWaitingBytes/messageBytes {
		t.Fatal("the peer was not cut off beyond the bound")
	}
}

// refuses reports whether the other site's filter refuses a tree's hello.
func (s *site) refuses(name string) bool {
	s.forge(&messages.LinkMessage{Tree: name, Attempt: 1, Body: &messages.LinkMessage_TreeHello{TreeHello: must(s.TreeState(name, "", true))}})
	s.settle()
	answer := s.other.sent[len(s.other.sent)-1]
	if answer.Tree != name {
		s.t.Fatalf("the hello of %q got no answer", name)
	}
	return strings.Contains(answer.GetAck().Reason, "does not take this tree")
}

func TestOnlyTreesThatTheLinkCoversGetAReceiver(t *testing.T) {
	p := newPair(t, "t*")
	if p.east.refuses("t1") || !p.east.refuses("other") || !p.east.refuses("t is no name") || len(p.west.children) != 1 {
		t.Fatalf("west has the children %v", p.west.children)
	}
}

func TestAConnectionHasOnlySoManyReceivers(t *testing.T) {
	p := newPair(t, "*")
	for i := range maxReceivers {
		if p.east.refuses(fmt.Sprint("t", i)) {
			t.Fatalf("tree %d was refused", i)
		}
	}
	if !p.east.refuses("one-more") || p.east.refuses("t0") || len(p.west.children) != maxReceivers {
		t.Fatalf("west has %d receivers", len(p.west.children))
	}
}

func TestStepOfAnEndedConnectionNeverReachesTheLog(t *testing.T) {
	p := newPair(t, "*")
	p.east.startTrees(1)
	connection := p.east.manager.links[0].connection
	stale := p.west.children[childName(FirstInbound+connection, "t0")].(*Receiver)
	p.west.delay = isStep
	p.east.host(&messages.HangUp{Connection: connection})
	p.settle()
	stale.submit(new(messages.LinkStep))
	if p.west.flush(stale); len(p.west.delayed) > 0 {
		t.Fatal("the step was passed on")
	}
}
