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
