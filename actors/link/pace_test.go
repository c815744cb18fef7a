package link

import (
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestShipperObeysAReceiverWhoseCommitsAreSlow(t *testing.T) {
	const pause = loadedPauseMillis * time.Millisecond
	p := newPair(t, "*")
	p.east.startTrees(1)
	p.west.delay = isStep
	// commit has the receiver take so long over the one shipment that waits, and returns its size.
	commit := func(took time.Duration) int {
		t.Helper()
		if p.settle(); len(p.west.delayed) != 1 {
			t.Fatalf("%d shipments wait", len(p.west.delayed))
		}
		step := p.west.delayed[0]
		p.west.delayed, p.now = nil, p.now.Add(took)
		p.west.perform(step)
		p.settle()
		return len(step.Message.(*messages.Call).GetBatch().LinkStep.GetDelivery().Records)
	}
	p.east.write("t0", 1, 1)
	commit(loadedAfter)

	p.east.write("t0", 1000, 1)
	if p.settle(); p.deadline() != p.now.Add(pause) {
		t.Fatal("the shipper did not pause")
	}
	if records := commit(loadedAfter); records != loadedBatchRecords {
		t.Fatalf("a loaded receiver got %d records at once", records)
	}
	p.east.write("t0", 0, 1)
	if records := commit(time.Millisecond); records != loadedBatchRecords {
		t.Fatalf("after a slow commit it got %d", records)
	}
	p.runFor(pause)
	if records := commit(time.Millisecond); records != 1000-2*loadedBatchRecords {
		t.Fatalf("after a quick commit it got %d, and not all the rest", records)
	}
}

func TestALinkKeepsUpWithSmallWritesThoughItsReceiverCommitsSlowly(t *testing.T) {
	const rounds, writesInARound = 5, 2 * maxInFlight
	p := newPair(t, "*")
	p.east.startTrees(1)
	p.west.delay = isStep
	for range rounds {
		for range writesInARound {
			p.east.write("t0", 1, 1)
			p.settle()
		}
		if len(p.west.delayed) > maxInFlight {
			t.Fatalf("%d shipments are being committed", len(p.west.delayed))
		}
		steps := p.west.delayed
		p.west.delayed = nil
		for _, step := range steps {
			p.west.perform(step)
		}
		p.settle()
	}
	if behind := 1 + rounds*writesInARound - p.west.tree("t0").applied; behind > writesInARound {
		t.Fatalf("the link is %d writes behind", behind)
	}
}

func TestAReceiverCommitsFewLargeShipmentsAtOnce(t *testing.T) {
	p := newPair(t, "*")
	p.east.startTrees(1)
	p.west.delay = isStep
	p.east.write("t0", 10*frameBytes/1000, 1000)
	if p.settle(); len(p.west.delayed) != 3 {
		t.Fatalf("%d shipments are being committed", len(p.west.delayed))
	}
}
