package cluster_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// brittleEncoder panics over the shipments of one tree, for as long as it is told to.
type brittleEncoder struct {
	codec.Protobuf
	// The tree to panic over while shipping, and while receiving.
	shipping, receiving atomic.Pointer[string]
	panics              atomic.Int64
}

func (*brittleEncoder) ContentType() string { return "application/x-brittle" }

func (b *brittleEncoder) breakOver(tree *string, e *messages.Envelope) {
	if tree != nil && *tree == e.GetTree() {
		b.panics.Add(1)
		panic(errors.New("the host's bug"))
	}
}

func (b *brittleEncoder) Append(dst []byte, e *messages.Envelope) ([]byte, error) {
	b.breakOver(b.shipping.Load(), e)
	return b.Protobuf.Append(dst, e)
}

func (b *brittleEncoder) Decode(data []byte) (*messages.Envelope, error) {
	e, err := b.Protobuf.Decode(data)
	b.breakOver(b.receiving.Load(), e)
	return e, err
}

func TestLinkGoesOnWhileOneTreesShipperOrReceiverPanics(t *testing.T) {
	t.Parallel()
	n, ours, theirs := newNetwork(), new(brittleEncoder), new(brittleEncoder)
	east := n.newSite(t, "east", "a", inMemory, func(m *member) { m.config.Links.Encoder = ours })
	west := n.newSite(t, "west", "a", inMemory, func(m *member) { m.config.Links.Encoder = theirs })
	linkBoth(east, west)
	e, counted := east.lone(), new(tally)
	counted.start(east, e.node().Counters("counters"))
	counted.start(west, west.lone().node().Counters("counters"))
	bystander := east.startLoad(1, 16, e.node().Tree("bystander"))
	stopBatches := startTwinBatches(east)
	goesOn := func(tree string) {
		t.Helper()
		east.awaitShipping(west, tree, kv.LinkStreaming, "")
		before := east.shipping(west, tree).RawBytes
		east.await("more of "+tree+" to be shipped", func() bool { return east.shipping(west, tree).RawBytes > before })
	}

	for _, tree := range []string{"counters", "t"} {
		for _, c := range []struct {
			title   string
			at      *site
			encoder *brittleEncoder
			victim  *atomic.Pointer[string]
		}{{"the shipper", east, ours, &ours.shipping}, {"the receiver at west", west, theirs, &theirs.receiving}} {
			goesOn(tree)
			c.encoder.panics.Store(0)
			c.victim.Store(&tree)
			east.await("three panics", func() bool { checkTwins(west); return c.encoder.panics.Load() >= 3 })
			east.awaitShipping(west, tree, kv.LinkBlocked, c.title+" failed: the host's bug")
			goesOn("bystander")
			c.victim.Store(nil)
			goesOn(tree)
			stack := regexp.MustCompile(c.title + ` failed.* tree=` + tree + ` .*brittleEncoder`)
			if times := len(stack.FindAllString(c.at.log.String(), -1)); times != 1 {
				t.Errorf("the log has the stack of %s of %s %d times", c.title, tree, times)
			}
		}
	}

	total, batches := counted.finish(), stopBatches()
	bystander.stop()
	east.flush(west)
	west.flush(east)
	all := east.holdings()
	awaitHoldings(all, west)
	if all["counters/n"] != total || len(all) != 1+2*batches+bystander.count() {
		t.Fatalf("the counter is %s after %s adds, and there are %d keys", all["counters/n"], total, len(all))
	}
	for _, s := range []*site{east, west} {
		log := s.log.String()
		if strings.Count(log, "link up") != 1 || strings.Count(log, "will be started again") != 2 || regexp.MustCompile(`blocked.* tree=bystander`).MatchString(log) {
			t.Errorf("at %s, more was disturbed than the trees that panicked", s.domain)
		}
	}
}

// startTwinBatches puts two new keys at a time, until stop says how often it did.
func startTwinBatches(s *site) (stop func() int) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	batches, tree := 0, s.lone().tree()
	running.Go(func() {
		for ; !stopped.Load(); batches++ {
			var twins kv.Batch
			twins.Put(fmt.Sprint(batches, "-left"), nil)
			twins.Put(fmt.Sprint(batches, "-right"), nil)
			if _, err := tree.Apply(s.ctx(), &twins); err != nil {
				s.t.Errorf("a batch failed: %v", err)
				return
			}
		}
	})
	stop = func() int {
		stopped.Store(true)
		running.Wait()
		return batches
	}
	s.t.Cleanup(func() { stop() })
	return stop
}

func checkTwins(s *site) {
	s.t.Helper()
	if keys := len(s.lone().contents()); keys%2 != 0 {
		s.t.Fatalf("a batch shows in part: there are %d keys", keys)
	}
}
