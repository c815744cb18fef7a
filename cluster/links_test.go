package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestConcurrentWritesMergeByTheTreesMode(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	e, w, ctx := east.lone(), west.lone(), east.ctx()
	e.put("deleted, then put", "old")
	e.count(100)
	east.succeeds(e.node().Sets("sets").Add(ctx, "s", "kept", "removed"))
	east.flush(west)

	part(east, west)
	east.succeeds(e.node().Tree("new-to-west").Put(ctx, "k", []byte("earlier")))
	west.succeeds(w.node().Tree("new-to-west").Delete(ctx, "k"))
	e.put("k", "earlier")
	w.put("k", "later")
	e.delete("deleted, then put")
	w.put("deleted, then put", "new")
	east.succeeds(e.node().Counters("counters").Delete(ctx, "n"))
	e.count(1)
	w.count(2)
	west.succeeds(w.node().Sets("sets").Add(ctx, "s", "kept"))
	east.succeeds(e.node().Sets("sets").Remove(ctx, "s", "kept", "removed"))
	east.succeeds(e.node().Registers("registers").Put(ctx, "r", []byte("x")))
	west.succeeds(w.node().Registers("registers").Put(ctx, "r", []byte("x")))
	rejoin(east, west)
	east.flush(west)
	want := holdings{"t/k": "later", "t/deleted, then put": "new", "counters/n": "3", "sets/s/kept": "", "registers/r": "[x x]"}
	awaitHoldings(want, east, west)

	west.succeeds(w.node().Registers("registers").Put(ctx, "r", []byte("both")))
	want["registers/r"] = "[both]"
	awaitHoldings(want, east, west)
}

func TestExpiryRangeDeletesAndDropsCrossALink(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", forgetful)
	e, w, ctx := east.lone(), west.lone(), east.ctx()
	for _, key := range []string{"range/1", "range/2", "stays"} {
		e.put(key, "v")
	}
	e.count(1)
	east.succeeds(e.node().Tree("dropped").Put(ctx, "k", []byte("v")))
	east.succeeds(e.tree().Put(ctx, "expires", []byte("v"), kv.TTL(300*time.Millisecond)))
	east.flush(west)
	_, err := w.tree().DeleteRange(ctx, kv.Prefix("range/"))
	must(t, errors.Join(err, w.node().DropTree(ctx, "dropped"), e.node().DropTree(ctx, "counters")))
	awaitHoldings(holdings{"t/stays": "v"}, east, west)

	// A refresh beats an expiry that did not see it, though that came later.
	part(east, west)
	east.succeeds(e.tree().Put(ctx, "refreshed", []byte("old"), kv.TTL(100*time.Millisecond)))
	w.put("refreshed", "new")
	awaitHoldings(holdings{"t/stays": "v"}, east)
	rejoin(east, west)
	awaitHoldings(holdings{"t/stays": "v", "t/refreshed": "new"}, east, west)
}

func TestLargestValueAndBatchesCrossALinkWhole(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	e, ctx := east.lone(), east.ctx()
	e.put("first", "v")
	east.flush(west)
	key, value := strings.Repeat("k", kv.MaxKeyBytes), bytes.Repeat([]byte("v"), kv.MaxValueBytes)
	var wide, long kv.Batch
	for i := range 4 {
		wide.Put(fmt.Sprint("wide", i), value[:kv.MaxBatchBytes/4-len("wide0")])
	}
	for i := range kv.MaxBatchOps {
		long.Put(fmt.Sprintf("long%05d", i), value[:400])
	}
	east.succeeds(e.tree().Put(ctx, key, value))
	east.succeeds(e.tree().Apply(ctx, &wide))
	east.succeeds(e.tree().Apply(ctx, &long))
	west.await("both batches", func() bool {
		wide, long := len(west.lone().contents(kv.Prefix("wide"))), len(west.lone().contents(kv.Prefix("long")))
		if wide%4 != 0 || long%kv.MaxBatchOps != 0 {
			t.Fatalf("the batches show in part, with %d and %d keys", wide, long)
		}
		return long > 0
	})
	awaitHoldings(east.holdings(), west)
}

func TestWriteGoesRoundARingOnce(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	ring := []*site{n.newSite(t, "x", "a"), n.newSite(t, "y", "a"), n.newSite(t, "z", "a")}
	eachWay := func(visit func(from, to *site)) {
		for i, s := range ring {
			visit(s, ring[(i+1)%3])
			visit(ring[(i+1)%3], s)
		}
	}
	eachWay(func(from, to *site) { from.addLink(from.linkTo(to, "*")) })
	// shipped returns once nothing is under way: a whole round of waits has moved no record.
	shipped := func() (records float64) {
		for before := -1.0; records != before; {
			before, records = records, 0
			eachWay(func(from, to *site) {
				from.awaitShipping(to, "t", kv.LinkStreaming, "")
				from.flush(to)
				records += from.linkMetric("link_records_total", to)
			})
		}
		return records
	}
	ring[0].lone().put("first", "v")
	before := shipped()
	ring[0].lone().put("k", "v")
	awaitHoldings(holdings{"t/first": "v", "t/k": "v"}, ring...)
	// To both neighbours, and between them each way at the most.
	if sent := shipped() - before; sent < 2 || sent > 4 {
		t.Fatalf("one write was shipped %v times", sent)
	}
}

func TestBothSitesMustNameEachOtherAndTheTree(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	east, west := n.newSite(t, "east", "a"), n.newSite(t, "west", "a")
	for _, tree := range []string{"shared", "unwanted", "private"} {
		east.succeeds(east.lone().node().Tree(tree).Put(east.ctx(), "k", []byte("v")))
	}
	east.addLink(east.linkTo(west, "shared", "unw*"))
	east.awaitShipping(west, "shared", kv.LinkBlocked, "run 'link add' there too")
	west.addLink(west.linkTo(east, "shared", "private"))
	east.awaitShipping(west, "unwanted", kv.LinkBlocked, "does not take this tree")
	awaitHoldings(holdings{"shared/k": "v"}, west)
	if err := east.lone().node().WaitLink(within(t, 50*time.Millisecond), "west"); !errors.Is(err, kv.ErrUnavailable) {
		t.Fatalf("waiting for a blocked tree got %v", err)
	}
}

func TestLinksProveTheirOwnSecret(t *testing.T) {
	t.Parallel()
	shared := cluster.NewSecret()
	secrets := func(link string) option {
		own := cluster.NewSecret()
		return func(m *member) {
			m.heard = new(lockedBuffer)
			m.config.Security = cluster.SecurityConfig{Secrets: [][]byte{[]byte(own)}, LinkSecrets: [][]byte{[]byte(link)}}
		}
	}
	n := newNetwork()
	east, west := n.newSite(t, "east", "a", secrets(shared)), n.newSite(t, "west", "a", secrets(shared))
	stranger := n.newSite(t, "stranger", "a", secrets(cluster.NewSecret()))
	linkBoth(east, west)
	linkBoth(east, stranger)
	east.lone().put("k", "PRIVATE")
	stranger.lone().put("planted", "v")
	east.awaitShipping(stranger, "t", kv.LinkBlocked, "secret")
	stranger.awaitShipping(east, "t", kv.LinkBlocked, "secret")
	awaitHoldings(holdings{"t/k": "PRIVATE"}, east, west)
	if len(stranger.holdings()) != 1 || strings.Contains(west.lone().heard.String(), "PRIVATE") {
		t.Fatal("a value reached a stranger, or crossed in the clear")
	}
}

func TestWitnessHearsNothingOfALinksData(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	overheard := func(m *member) { m.heard = new(lockedBuffer) }
	east, west := n.newSite(t, "east", "a"), n.newSite(t, "west", "w a b", overheard)
	east.succeeds(east.lone().node().Tree("PRIVATE-TREE").Put(east.ctx(), "PRIVATE-KEY", []byte("PRIVATE-VALUE")))
	// The witness's is the only address given.
	east.addLink(kv.Link{Site: "west", Addresses: []string{west.member("w").config.Network.Advertise}, Trees: []string{"PRIVATE-TREE"}})
	west.addLink(west.linkTo(east, "PRIVATE-TREE"))
	awaitHoldings(east.holdings(), west)
	if heard := west.member("w").heard.String(); strings.Contains(heard, "PRIVATE") || !strings.Contains(heard, "east") {
		t.Fatal("the witness heard of the data, or was never called")
	}
}

func TestDrainRefusesClientsAndWaitsForLinks(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	east, west := n.newSite(t, "east", "a"), n.newSite(t, "west", "a")
	east.addLink(east.linkTo(west, "t"))
	west.addLink(west.linkTo(east, "t"))
	e := east.lone()
	e.count(1)
	e.fill(8)
	unshipped, err := e.node().Drain(east.ctx())
	must(t, err)
	if !slices.Equal(unshipped, []string{"counters"}) || len(west.lone().contents()) != 8 || !e.status().Drained {
		t.Fatalf("the drain left %v behind, or ended early", unshipped)
	}
	if _, err := e.tree().Put(east.ctx(), "k", nil); !errors.Is(err, kv.ErrDrained) {
		t.Fatalf("a write to a drained site got %v", err)
	}
	west.lone().put("from west", "v")
	west.flush(east)
	must(t, e.node().Undrain(east.ctx()))
	e.put("k", "v")
	if got := len(e.contents()); got != 10 {
		t.Fatalf("east has %d keys", got)
	}
}

func TestIdleTreesSendNothing(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", inMemory)
	for i := range 200 {
		east.succeeds(east.lone().node().Tree(fmt.Sprint("tree", i)).Put(east.ctx(), "k", []byte("v")))
	}
	awaitHoldings(east.holdings(), west)
	route := east.network.link(east.lone(), west.lone())
	// Between keep-alives, which are for the link and not for each tree.
	since, bytes := time.Now(), route.bytes.Load()
	east.await("a quiet link", func() bool {
		if now := route.bytes.Load(); now > bytes+100 {
			since, bytes = time.Now(), now
		}
		return time.Since(since) > 1200*time.Millisecond
	})
	if east.shipping(west, "tree0").State != kv.LinkStreaming {
		t.Fatal("the link is quiet because it is down")
	}
}

// It counts the process's goroutines, so it does not run in parallel.
func TestIdleLinkedTreesCostNoGoroutine(t *testing.T) {
	const trees = 200
	east, west := newLinkedPair(t, "a", inMemory)
	east.lone().put("k", "v")
	east.flush(west)
	before := runtime.NumGoroutine()
	for i := range trees {
		east.succeeds(east.lone().node().Tree(fmt.Sprint("tree", i)).Put(east.ctx(), "k", []byte("v")))
	}
	east.flush(west)
	west.flush(east)
	east.await("the shippers' and receivers' goroutines to end", func() bool { return runtime.NumGoroutine() < before+trees/10 })
}
