package cluster_test

import (
	"bytes"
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

func TestRestoredSiteWaitsForAnOperator(t *testing.T) {
	old, current := holdings{"t/deleted since": "v", "t/kept": "v"}, holdings{"t/kept": "v", "t/written since": "v"}
	for name, test := range map[string]struct {
		at   int
		how  kv.Resolution
		want holdings
	}{
		// The tombstone is younger than its age, and so still wins.
		"merge":                {0, kv.Merge, current},
		"merge at the other":   {1, kv.Merge, current},
		"discard the restored": {0, kv.DiscardLocal, current},
		"discard the other":    {1, kv.DiscardLocal, old},
	} {
		t.Run(name, func(t *testing.T) {
			east, west := newLinkedPair(t, "a")
			e := east.lone()
			e.put("kept", "v")
			e.put("deleted since", "v")
			east.flush(west)
			var backup bytes.Buffer
			must(t, e.node().Backup(east.ctx(), &backup))
			e.delete("deleted since")
			e.put("written since", "v")
			east.flush(west)

			e.kill()
			e.wipe()
			e.config.Site.RestoreFrom = saveBackup(t, backup.Bytes())
			e.start()
			east.awaitShipping(west, "t", kv.LinkBlocked, "east has returned with old data")
			west.awaitShipping(east, "t", kv.LinkBlocked, "east has returned with old data")
			awaitHoldings(old, east)
			awaitHoldings(current, west)

			sites := []*site{east, west}
			must(t, sites[test.at].lone().node().ResolveLink(east.ctx(), sites[1-test.at].domain, test.how))
			east.flush(west)
			west.flush(east)
			awaitHoldings(test.want, east, west)
		})
	}
}

func TestSiteThatReturnsEmptyIsSeeded(t *testing.T) {
	east, west := newLinkedPair(t, "a")
	w := west.lone()
	w.put("k", "v")
	w.count(5)
	west.flush(east)
	w.kill()
	w.wipe()
	w.start().count(1)
	west.addLink(west.linkTo(east, "*"))
	awaitHoldings(holdings{"t/k": "v", "counters/n": "6"}, east, west)
}

func TestLinkAddedAgainAfterTheTombstoneAgeWaitsForAnOperator(t *testing.T) {
	east, west := newLinkedPair(t, "a", forgetful)
	e := east.lone()
	e.put("kept", "v")
	e.put("deleted", "v")
	east.flush(west)
	must(t, e.node().RemoveLink(east.ctx(), "west"))
	removed := time.Now()
	e.delete("deleted")
	east.await("the tombstone age to pass", func() bool { return time.Since(removed) > e.config.Links.TombstoneAge })
	east.addLink(east.linkTo(west, "*"))
	west.awaitShipping(east, "t", kv.LinkBlocked, "longer than the tombstone age")
	must(t, west.lone().node().ResolveLink(west.ctx(), "east", kv.DiscardLocal))
	awaitHoldings(holdings{"t/kept": "v"}, east, west)
}

func TestTreeWithTwoModesBlocksOnlyItself(t *testing.T) {
	n := newNetwork()
	east, west := n.newSite(t, "east", "a"), n.newSite(t, "west", "a")
	e, w := east.lone(), west.lone()
	e.count(1)
	west.succeeds(w.node().Tree("counters").Put(west.ctx(), "k", []byte("v")))
	linkBoth(east, west)
	west.awaitShipping(east, "counters", kv.LinkBlocked, "lww at west but counter at east")
	e.put("k", "v")
	awaitHoldings(holdings{"t/k": "v", "counters/k": "v"}, west)
	if w.metric(`heliograph_link_state{peer="east",state="blocked",tree="counters"}`) != 1 || strings.Count(west.log.String(), "tree blocked") != 1 {
		t.Fatal("the block lacks its metric, or its one line in the log")
	}
	if err := w.node().ResolveLink(west.ctx(), "east", kv.Merge); !errors.Is(err, kv.ErrRefused) {
		t.Fatalf("merging two modes got %v", err)
	}
	must(t, w.node().ResolveLink(west.ctx(), "east", kv.DiscardLocal, "counters"))
	awaitHoldings(holdings{"t/k": "v", "counters/n": "1"}, east, west)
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
