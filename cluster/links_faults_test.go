package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestSiteThatIsAwayBeyondTheFeedAndTheTombstoneAge(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", smallFeed, forgetful)
	e, w := east.lone(), west.lone()
	w.put("deleted", "v")
	awaitHoldings(holdings{"t/deleted": "v"}, east)
	east.awaitShipping(west, "t", kv.LinkStreaming, "")
	part(east, west)
	w.put("west's own", "v")
	w.kill()
	e.delete("deleted")
	e.fill(24)
	if waiting := east.shipping(west, "t").WaitingTombstones; waiting != 1 {
		t.Fatalf("%d tombstones wait for the absent site", waiting)
	}
	seeds := strings.Count(east.log.String(), "tree seeding")

	rejoin(east, west)
	w.start()
	loads := []*load{east.startLoad(1, 16, e.tree()), west.startLoad(1, 16, w.tree())}
	east.flush(west)
	for _, load := range loads {
		load.stop()
	}
	west.flush(east)
	all := east.holdings()
	awaitHoldings(all, west)
	if _, revived := all["t/deleted"]; revived || all["t/west's own"] != "v" || len(all) != 25+loads[0].count()+loads[1].count() {
		t.Fatal("a deleted key is back, or a write is lost")
	}
	if strings.Count(east.log.String(), "tree seeding") == seeds {
		t.Fatal("the cursor never fell off the feed")
	}
	east.await("the tombstone to be let go", func() bool { return east.shipping(west, "t").WaitingTombstones == 0 })
}

// tally adds 1 to a counter again and again, and must see no error.
type tally struct {
	stopped atomic.Bool
	running sync.WaitGroup
	added   atomic.Int64
}

func (c *tally) start(s *site, counters *kv.Counters) {
	c.running.Go(func() {
		for !c.stopped.Load() {
			if _, err := counters.Add(s.ctx(), "n", 1); err != nil {
				s.t.Errorf("an add failed: %v", err)
				return
			}
			c.added.Add(1)
		}
	})
	s.t.Cleanup(func() { c.finish() })
}

func (c *tally) finish() string {
	c.stopped.Store(true)
	c.running.Wait()
	return fmt.Sprint(c.added.Load())
}

// awaitSameAndExact ends the work of two sites, and checks that both have all of it once.
func awaitSameAndExact(east, west *site, counted *tally, loads ...*load) {
	east.t.Helper()
	keys, total := 1, counted.finish()
	for _, load := range loads {
		load.stop()
		keys += load.count()
	}
	east.flush(west)
	west.flush(east)
	for _, load := range loads {
		load.finish()
	}
	all := east.holdings()
	awaitHoldings(all, west)
	if all["counters/n"] != total || len(all) != keys {
		east.t.Fatalf("the counter is %s after %s adds, and there are %d of %d keys", all["counters/n"], total, len(all), keys)
	}
}

func TestFailoversInMidShipmentSkipAndRepeatNothing(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a b w", inMemory)
	counted, loads := new(tally), []*load(nil)
	for _, s := range []*site{east, west} {
		client := s.dial()
		counted.start(s, client.Counters("counters"))
		loads = append(loads, s.startLoad(1, 64, client.Tree("t")))
	}
	for round, s := range []*site{east, west, east, west} {
		if round == 2 {
			part(east, west)
		} else if round < 2 {
			east.flush(west)
		}
		p, _ := s.pair()
		p.kill()
		loads[round%2].awaitMore(20)
		p.start()
	}
	rejoin(east, west)
	east.pair()
	west.pair()
	awaitSameAndExact(east, west, counted, loads...)
}

// fastClock makes a site's writes reach its peers as if its clock were ahead.
type fastClock struct {
	codec.JSON
	ahead *atomic.Int64
}

func (f fastClock) Append(dst []byte, e *messages.Envelope) ([]byte, error) {
	shifted := new(messages.Envelope)
	encoded, err := e.MarshalVT()
	err = errors.Join(err, shifted.UnmarshalVT(encoded))
	for _, record := range shifted.Records {
		record.Time += uint64(f.ahead.Load())
	}
	dst, failed := f.JSON.Append(dst, shifted)
	return dst, errors.Join(err, failed)
}

func TestWriteFromTheFutureWaitsAndDragsNoClock(t *testing.T) {
	t.Parallel()
	n, clock := newNetwork(), fastClock{ahead: new(atomic.Int64)}
	east, west := n.newSite(t, "east", "a", func(m *member) { m.config.Links.Encoder = clock }), n.newSite(t, "west", "a")
	linkBoth(east, west)
	clock.ahead.Store(int64(time.Hour))
	east.lone().put("early", "v")
	east.awaitShipping(west, "t", kv.LinkBlocked, "west waits for its clock")

	// Had west's clock been dragged on, east would not take this.
	west.lone().put("k", "v")
	awaitHoldings(holdings{"t/early": "v", "t/k": "v"}, east)
	awaitHoldings(holdings{"t/k": "v"}, west)
	clock.ahead.Store(0)
	awaitHoldings(east.holdings(), west)
	east.awaitShipping(west, "t", kv.LinkStreaming, "")
}

func TestDrainWaitsForASeedThatIsStillOnTheWire(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", smallFeed)
	e, w := east.lone(), west.lone()
	e.put("first", "v")
	east.flush(west)
	w.close()
	e.fill(12)
	// The whole seed is queued long before its first frame is answered.
	between(east, west, func(l *link) { l.bytesPerSecond.Store(500) })
	w.start()
	east.await("the seed to be queued", func() bool { return east.shipping(west, "t").RawBytes > 12*256<<10 })
	if _, err := e.node().Drain(within(t, 50*time.Millisecond)); err == nil {
		t.Error("the drain ended before the seed had arrived")
	}
	between(east, west, func(l *link) { l.bytesPerSecond.Store(0) })
}

func TestMergedCellIsRelayed(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	x, y, z := n.newSite(t, "x", "a"), n.newSite(t, "y", "a"), n.newSite(t, "z", "a")
	linkBoth(x, y)
	linkBoth(y, z)
	y.lone().count(10)
	awaitHoldings(holdings{"counters/n": "10"}, x, y, z)
	part(x, y)
	x.succeeds(x.lone().node().Counters("counters").Delete(x.ctx(), "n"))
	y.lone().count(1)
	x.lone().kill()
	rejoin(x, y)
	x.lone().start()
	awaitHoldings(holdings{"counters/n": "1"}, x, y, z)
}
