package cluster_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// backUp takes a backup of a site of one, and returns how to go back to it.
func (m *member) backUp() (restore func()) {
	var backup bytes.Buffer
	must(m.site.t, m.node().Backup(m.site.ctx(), &backup))
	return func() {
		m.kill()
		m.wipe()
		m.config.Site.RestoreFrom = saveBackup(m.site.t, backup.Bytes())
		m.start()
	}
}

// awaitOldData waits until both sites have blocked a tree because this one has gone back in time.
func (s *site) awaitOldData(other *site, tree string) {
	s.t.Helper()
	reason := s.domain + " has returned with old data"
	s.awaitShipping(other, tree, kv.LinkBlocked, reason)
	other.awaitShipping(s, tree, kv.LinkBlocked, reason)
}

func TestRestoredSiteWaitsForAnOperator(t *testing.T) {
	t.Parallel()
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
			restore := e.backUp()
			e.delete("deleted since")
			e.put("written since", "v")
			east.flush(west)

			restore()
			east.awaitOldData(west, "t")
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
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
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
	// The simulator's operator acts on these words.
	if err := w.node().ResolveLink(west.ctx(), "east", kv.Merge); !errors.Is(err, kv.ErrRefused) || !strings.Contains(err.Error(), "discard one copy") {
		t.Fatalf("merging two modes got %v", err)
	}
	must(t, w.node().ResolveLink(west.ctx(), "east", kv.DiscardLocal, "counters"))
	awaitHoldings(holdings{"t/k": "v", "counters/n": "1"}, east, west)
}

func TestAddAfterADiscardKeepsTheSitesEarlierShare(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	east.lone().count(100)
	east.flush(west)
	west.lone().backUp()()
	west.awaitOldData(east, "counters")
	part(east, west)
	must(t, east.lone().node().ResolveLink(east.ctx(), "west", kv.DiscardLocal))
	east.lone().count(1)
	west.lone().kill()
	rejoin(east, west)
	west.lone().start()
	awaitHoldings(holdings{"counters/n": "101"}, east, west)
}

func TestDiscardedDataReturnsOverALinkThatWasRemovedMeanwhile(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	x, y, z := n.newSite(t, "x", "a"), n.newSite(t, "y", "a"), n.newSite(t, "z", "a")
	linkBoth(x, y)
	linkBoth(x, z)
	x.lone().put("old", "v")
	x.flush(y)
	restore := y.lone().backUp()
	z.lone().put("z's", "v")
	z.flush(x)
	must(t, x.lone().node().RemoveLink(x.ctx(), "z"))
	restore()
	y.awaitOldData(x, "t")
	must(t, x.lone().node().ResolveLink(x.ctx(), "y", kv.DiscardLocal))
	x.addLink(x.linkTo(z, "*"))
	awaitHoldings(holdings{"t/old": "v", "t/z's": "v"}, x, y, z)
}

func TestRolledBackSiteRenewsItsIncarnation(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	e, copied := east.lone(), t.TempDir()
	e.count(1)
	east.flush(west)
	e.close()
	must(t, os.CopyFS(copied, os.DirFS(e.config.Dir)))
	e.start().count(10)
	east.flush(west)
	e.close()
	e.config.Dir = copied
	e.start()
	east.awaitOldData(west, "counters")
	e.count(100)
	must(t, e.node().ResolveLink(east.ctx(), "west", kv.Merge))
	awaitHoldings(holdings{"counters/n": "111"}, east, west)
}

// The other site's seed brings the last lost write back to the very position that it had in the feed.
func TestRollbackIsNoticedThoughTheFeedEndsAsItDid(t *testing.T) {
	t.Parallel()
	for _, trimmed := range []string{"never", "before shipping", "after returning"} {
		t.Run("trimmed "+trimmed, func(t *testing.T) {
			n := newNetwork()
			east, west := n.newSite(t, "east", "a", smallFeed), n.newSite(t, "west", "a")
			e, copied := east.lone(), t.TempDir()
			eastward, westward := n.link(west.lone(), e), n.link(e, west.lone())
			reachWest := func(moment string) {
				for i := 0; moment == trimmed && i < 20; i++ {
					east.succeeds(e.node().Tree("unlinked").Put(east.ctx(), "k", make([]byte, 256<<10)))
				}
				westward.barred.Store(false)
			}
			eastward.barred.Store(true)
			east.addLink(east.linkTo(west, "t"))
			west.addLink(west.linkTo(east, "t"))
			e.put("kept", "v")
			east.flush(west)
			e.close()
			must(t, os.CopyFS(copied, os.DirFS(e.config.Dir)))

			westward.barred.Store(true)
			e.start().put("lost", "first")
			e.put("lost", "second")
			reachWest("before shipping")
			east.flush(west)
			e.close()

			westward.barred.Store(true)
			e.config.Dir = copied
			e.start().put("new", "v")
			eastward.barred.Store(false)
			west.flush(east)
			reachWest("after returning")
			east.awaitOldData(west, "t")
			must(t, e.node().ResolveLink(east.ctx(), "west", kv.Merge))
			awaitHoldings(holdings{"t/kept": "v", "t/lost": "second", "t/new": "v"}, west)
		})
	}
}
