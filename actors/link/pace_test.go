package link

import (
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// backlog is a site whose tree has a thousand records that its peer lacks.
type backlog struct {
	Source
	own, peer uint64
}

func (b backlog) TreeState(string, string, bool) (*messages.TreeState, error) {
	pairing := &messages.Pairing{OwnIncarnation: b.own, PeerIncarnation: b.peer, Cursor: &messages.Cursor{Incarnation: b.peer}}
	return &messages.TreeState{Incarnation: b.own, Head: 1000, Pairing: pairing}, nil
}

func (b backlog) ReadFeed(string, uint64, int) (*messages.FeedPage, error) {
	run := &messages.FeedRun{Origin: b.own}
	for i := range uint64(1000) {
		run.Records = append(run.Records, must(codec.AppendRecord(nil, &messages.Record{Key: []byte("k"), Value: []byte("v"), Time: i + 1, Origin: b.own})))
	}
	return &messages.FeedPage{Head: 1000, Rows: []*messages.FeedRow{{First: 1, Runs: []*messages.FeedRun{run}}}}, nil
}

func (backlog) DictionaryFor(string) (*codec.Dictionary, bool) { return nil, false }

// mailFrom steps a shipper or a receiver, and returns the first of its mail that is no report.
func mailFrom(machine rules.Machine, now time.Time, mail *messages.TreeMail) *messages.TreeMail {
	machine.Step(now, mail)
	for _, effect := range machine.Flush(now) {
		if sent, ok := effect.Message.(*messages.TreeMail); ok && sent.GetReport() == nil {
			return sent
		}
	}
	return nil
}

func TestShipperObeysAReceiverWhoseCommitsAreSlow(t *testing.T) {
	now, wire := time.Unix(1000, 0), must(codec.New(codec.Options{}))
	shipper := newShipper(child{Config: &Config{Site: "east", Source: backlog{own: 1, peer: 2}, Codec: wire}, peer: "west", tree: "t"}, false, now)
	receiver := &Receiver{child: child{Config: &Config{Site: "west", Source: backlog{own: 2, peer: 1}, Codec: wire}, peer: "east", tree: "t"}, committing: map[uint64]commit{}}
	permit := &messages.TreeMail{Body: &messages.TreeMail_Permit{Permit: new(messages.Tick)}}
	// deliver has the receiver take so long to commit a shipment, and returns its size.
	deliver := func(shipment *messages.TreeMail, took time.Duration) int {
		step := mailFrom(receiver, now, shipment)
		ack := mailFrom(receiver, now.Add(took), &messages.TreeMail{Token: step.Token, Body: &messages.TreeMail_Outcome{Outcome: new(messages.Reply)}})
		mailFrom(shipper, now, ack)
		return len(step.GetStep().GetDelivery().Records)
	}

	receiver.loaded = true
	mailFrom(shipper, now, mailFrom(receiver, now, mailFrom(shipper, now, nil)))
	if records := deliver(mailFrom(shipper, now, permit), loadedAfter); records != loadedBatchRecords {
		t.Fatalf("a loaded receiver got %d records at once", records)
	}
	if mailFrom(shipper, now, permit) != nil || shipper.Deadline() != now.Add(loadedPauseMillis*time.Millisecond) {
		t.Fatal("the shipper did not pause")
	}
	now = shipper.Deadline()
	if records := deliver(mailFrom(shipper, now, permit), time.Millisecond); records != loadedBatchRecords {
		t.Fatalf("after a slow commit it got %d", records)
	}
	if records := deliver(mailFrom(shipper, now, permit), time.Millisecond); records != 1000-2*loadedBatchRecords {
		t.Fatalf("after a quick commit it got %d, and not all the rest", records)
	}
}
