package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func wantRefusal(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func failure[T any](_ T, err error) error { return err }

func (s *site) send(to *site, trees ...string) {
	link := s.linkTo(to)
	link.Send = trees
	s.addLink(link)
}

func (s *site) receive(from *site, trees ...string) {
	link := s.linkTo(from)
	link.Receive = trees
	s.addLink(link)
}

func newSites(t *testing.T, options ...option) (east, west *site) {
	n := newNetwork()
	return n.newSite(t, "east", "a", options...), n.newSite(t, "west", "a", options...)
}

// newOneWayPair returns two sites, of which the first writes the trees that begin with t.
func newOneWayPair(t *testing.T) (east, west *site) {
	east, west = newSites(t)
	east.send(west, "t*")
	west.receive(east, "t*")
	return east, west
}

func TestOnlyTheSenderWritesAOneWayTreeAndEndsItsKeys(t *testing.T) {
	t.Parallel()
	east, west := newOneWayPair(t)
	ctx, e, w := east.ctx(), east.lone(), west.lone()
	north := east.network.newSite(t, "north", "a")
	west.send(north, "t*")
	north.receive(west, "t*")
	e.put("k", "v")
	awaitHoldings(holdings{"t/k": "v"}, west, north)

	var txn kv.Txn
	txn.Tree("own").Put("k", nil)
	txn.Tree("t").Check("k", kv.IfPresent())
	for _, err := range []error{
		failure(w.tree().Put(ctx, "k", nil)), failure(west.dial().Counters("t-new").Add(ctx, "k", 1)), failure(w.node().Commit(ctx, &txn)),
		failure(w.tree().Lock(ctx, "job", time.Second)), failure(w.tree().DeleteRange(ctx, kv.Prefix("k"))), w.node().DropTree(ctx, "t"),
	} {
		wantRefusal(t, err, kv.ErrReadOnly, "site east writes")
	}
	if reply := w.request("PUT", "/v1/trees/t/keys/k"); reply.Code != 409 || !strings.Contains(reply.Body.String(), `"read_only"`) {
		t.Errorf("over HTTP: %d %s", reply.Code, reply.Body)
	}
	wantRefusal(t, w.node().AddLink(ctx, west.linkTo(north, "*")), kv.ErrRefused, "either one-way or two-way")
	wantRefusal(t, w.node().ReverseLink(ctx, "north", "t*"), kv.ErrRefused, "one site alone")
	wantRefusal(t, w.node().ReverseLink(ctx, "east", "t*"), kv.ErrRefused, "reverse it at east")

	east.succeeds(e.tree().Put(ctx, "brief", []byte("v"), kv.TTL(2*time.Second)))
	east.flush(west)
	part(east, west)
	// West's own key shows that its clock has passed the other's time.
	west.succeeds(w.node().Tree("own").Put(ctx, "later", nil, kv.TTL(2*time.Second)))
	awaitHoldings(holdings{"t/k": "v", "t/brief": "v"}, west)
	rejoin(east, west)
	awaitHoldings(holdings{"t/k": "v"}, east, west, north)
}

func TestAReversalUnderLoadLosesNothingAndNeverHasTwoWriters(t *testing.T) {
	t.Parallel()
	east, west := newOneWayPair(t)
	sites, ctx := []*site{east, west}, east.ctx()
	var counts sync.Map
	var added atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for _, s := range sites {
		writers.Go(func() {
			for stock := s.lone().node().Counters("tally"); !stop.Load(); {
				result, err := stock.Add(ctx, "n", 1)
				if errors.Is(err, kv.ErrReadOnly) {
					continue
				}
				if _, again := counts.LoadOrStore(result, true); err != nil || again {
					t.Errorf("%s counted %v, which was counted before, or failed: %v", s.domain, result, err)
					return
				}
				added.Add(1)
			}
		})
	}
	halt := func() { stop.Store(true); writers.Wait() }
	defer halt()
	for round := range 6 {
		before := added.Load()
		east.await("more adds", func() bool { return added.Load() > before+5 })
		must(t, sites[round%2].dial().ReverseLink(ctx, sites[1-round%2].domain, "*"))
	}
	halt()
	awaitHoldings(holdings{"tally/n": fmt.Sprint(added.Load())}, east, west)
}

func TestAReversalEndsLeasedKeysAndOutlastsTheOldLink(t *testing.T) {
	t.Parallel()
	east, west := newOneWayPair(t)
	ctx, e, w := east.ctx(), east.lone(), west.lone()
	lease, err := e.node().Leases().Grant(ctx, time.Hour)
	must(t, err)
	for _, tree := range []string{"t", "t-stays"} {
		east.succeeds(e.node().Tree(tree).Put(ctx, "leased", []byte("v"), kv.WithLease(lease)))
	}
	east.succeeds(e.tree().Put(ctx, "lock", []byte("v"), kv.TTL(time.Hour)))
	writes, waited := e.status().Writes, make(chan error, 1)
	go func() { waited <- failure(e.tree().Lock(ctx, "lock", time.Hour)) }()
	east.await("the waiter to have its place", func() bool { return e.status().Writes >= writes+3 })

	must(t, e.node().ReverseLink(ctx, "west", "t"))
	wantRefusal(t, <-waited, kv.ErrReadOnly, "site west writes")
	if got := west.holdings(); got["t/leased"] != "" || got["t/lock"] == "" {
		t.Errorf("west began with %v", got)
	}
	east.send(west, "t*")
	west.receive(east, "t*")
	e.kill()
	wantRefusal(t, failure(e.start().tree().Put(ctx, "k", nil)), kv.ErrReadOnly, "site west writes")
	must(t, e.node().ReverseLink(ctx, "west", "t"))
	w.put("k", "w")
	awaitHoldings(holdings{"t/k": "w", "t/lock": "v", "t-stays/leased": "v"}, east, west)
}

func TestASenderThatReturnsAfterForceWaitsForADecision(t *testing.T) {
	t.Parallel()
	for how, want := range map[kv.Resolution]holdings{kv.DiscardLocal: {"t/k": "w"}, kv.Merge: {"t/k": "w", "t/unshipped": "e", "t-new/k": "e"}} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			east, west := newOneWayPair(t)
			ctx, e, w := east.ctx(), east.lone(), west.lone()
			east.succeeds(e.tree().Put(ctx, "brief", nil, kv.TTL(time.Second)))
			lease, err := e.node().Leases().Grant(ctx, time.Hour)
			must(t, err)
			east.succeeds(e.tree().Put(ctx, "k", []byte("leased"), kv.WithLease(lease)))
			east.flush(west)
			part(east, west)
			e.put("unshipped", "e")
			east.succeeds(e.node().Tree("t-new").Put(ctx, "k", []byte("e")))
			awaitHoldings(holdings{"t/k": "leased", "t/unshipped": "e", "t-new/k": "e"}, east)
			must(t, w.node().ForceReverseLink(ctx, "east", "*"))
			w.put("k", "w")
			awaitHoldings(holdings{"t/k": "w"}, west)

			rejoin(east, west)
			for _, tree := range []string{"t", "t-new"} {
				east.awaitShipping(west, tree, kv.LinkBlocked, "east receives this tree from west, but may hold writes that")
			}
			wantRefusal(t, failure(e.tree().Put(ctx, "k", nil)), kv.ErrReadOnly, "site west writes")
			awaitHoldings(holdings{"t/k": "w"}, west)
			must(t, e.node().ResolveLink(ctx, "west", how))
			awaitHoldings(want, east, west)
		})
	}
}

func TestAReceiversOwnWritesNeverReachTheSenderUnasked(t *testing.T) {
	t.Parallel()
	east, west := newSites(t)
	ctx, e, w := east.ctx(), east.lone(), west.lone()
	e.put("e", "v")
	w.put("w", "v")
	east.send(west, "t")
	wantRefusal(t, e.node().ReverseLink(ctx, "west", "t"), kv.ErrRefused, "the link is down")
	west.addLink(west.linkTo(east, "t"))
	west.awaitShipping(east, "t", kv.LinkBlocked, "one-way at east but two-way at west")
	west.send(east, "t")
	east.awaitShipping(west, "t", kv.LinkBlocked, "both sites have this tree as theirs")
	wantRefusal(t, e.node().ReverseLink(ctx, "west", "t"), kv.ErrRefused, "tree t is blocked")
	west.receive(east, "t")
	west.awaitShipping(east, "t", kv.LinkBlocked, "may hold writes that")
	must(t, w.node().ResolveLink(ctx, "east", kv.DiscardLocal))
	awaitHoldings(holdings{"t/e": "v"}, east, west)

	// With nothing of its own, it needs no decision.
	must(t, w.node().RemoveLink(ctx, "east"))
	west.receive(east, "t")
	e.put("more", "v")
	awaitHoldings(holdings{"t/e": "v", "t/more": "v"}, east, west)
}

func TestOneWayTreesNeedLevel2AtBothSites(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	east, west := n.newSite(t, "east", "a"), n.newSite(t, "west", "a", func(m *member) { m.config.Site.MaxLevel = 1 })
	link := west.linkTo(east)
	link.Receive = []string{"t"}
	wantRefusal(t, west.dial().AddLink(west.ctx(), link), kv.ErrNeedsUpgrade, "level")
	east.send(west, "t")
	west.addLink(west.linkTo(east, "t"))
	west.lone().put("k", "v")
	west.awaitShipping(east, "t", kv.LinkBlocked, "both need level 2")
}

func TestAReversalThatIsCutOffWarnsAndThenFinishesByItself(t *testing.T) {
	t.Parallel()
	east, west := newSites(t, patient)
	ctx, e, w := east.ctx(), east.lone(), west.lone()
	east.send(west, "t")
	astray := west.linkTo(east)
	astray.Addresses, astray.Receive = []string{w.config.Network.Advertise}, []string{"t"}
	west.addLink(astray)
	e.put("k", "1")
	east.flush(west)
	wantRefusal(t, e.node().ReverseLink(ctx, "west", "t"), kv.ErrRefused, "west has not called on this site")

	west.receive(east, "t")
	west.flush(east)
	e.put("k", "on the new connection")
	east.flush(west)
	part(east, west)
	e.put("k", "2")
	reversing, giveUp := context.WithCancel(ctx)
	reversed := make(chan error)
	go func() { reversed <- e.node().ReverseLink(reversing, "west", "t") }()
	east.await("a warning", func() bool { return e.warns("nobody writes them") })
	giveUp()
	wantRefusal(t, <-reversed, kv.ErrUnknownOutcome, "")
	wantRefusal(t, e.node().AddLink(ctx, east.linkTo(west, "t")), kv.ErrRefused, "is being handed to west")
	for _, m := range []*member{e, w} {
		wantRefusal(t, failure(m.tree().Put(ctx, "k", nil)), kv.ErrReadOnly, "writes")
		m.kill()
	}
	rejoin(east, west)
	e.start()
	w.start()
	west.await("west to write", func() bool { return failure(w.tree().Put(ctx, "new", []byte("w"))) == nil })
	if got := west.holdings()["t/k"]; got != "2" {
		t.Errorf("west began with %q", got)
	}
	awaitHoldings(holdings{"t/k": "2", "t/new": "w"}, east)
}

func TestForceEndsTheOldWritersLeasesAndADiscardStaysDiscarded(t *testing.T) {
	t.Parallel()
	east, west := newOneWayPair(t)
	ctx, e, w := east.ctx(), east.lone(), west.lone()
	north := east.network.newSite(t, "north", "a")
	lease, err := e.node().Leases().Grant(ctx, time.Hour)
	must(t, err)
	var leased kv.Batch
	for i := range 2500 {
		leased.Put(fmt.Sprint(i), nil, kv.WithLease(lease))
	}
	east.succeeds(e.tree().Apply(ctx, &leased))
	must(t, failure(e.node().Locks("t").Acquire(ctx, "job", lease, "east", 0)))
	e.put("0", "plain")
	east.flush(west)
	west.send(north, "t*")
	north.receive(west, "t*")
	west.flush(north)
	if holder, err := w.node().Locks("t").Holder(ctx, "job"); err != nil || !holder.Lease.IsZero() {
		t.Errorf("west shows %v, %v", holder, err)
	}
	e.kill()
	must(t, w.node().ForceReverseLink(ctx, "east", "*"))
	w.put("west", "v")
	awaitHoldings(holdings{"t/0": "plain", "t/west": "v"}, west, north)

	e.start()
	awaitHoldings(holdings{"t/0": "plain"}, east)
	west.awaitShipping(east, "t", kv.LinkBlocked, "link resolve")
	must(t, w.node().ResolveLink(ctx, "east", kv.DiscardLocal))
	north.awaitShipping(west, "t", kv.LinkBlocked, "north receives this tree from west")
	must(t, north.lone().node().ResolveLink(ctx, "west", kv.DiscardLocal))
	awaitHoldings(holdings{"t/0": "plain"}, east, west, north)
}
