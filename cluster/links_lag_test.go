package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// awaitLag waits until the site's one link is down, with one of some numbers of writes that are at least so old.
func (s *site) awaitLag(age time.Duration, writes ...uint64) (link kv.LinkedSite) {
	s.t.Helper()
	s.await(fmt.Sprintf("a lag of %v writes and %v", writes, age), func() bool {
		_, status := s.primary()
		if len(status.LinkedSites) != 1 || status.LinkedSites[0].LagWrites == nil {
			return false
		}
		link = status.LinkedSites[0]
		return link.State == kv.LinkConnecting && slices.Contains(writes, *link.LagWrites) && *link.LagMillis >= uint64(age.Milliseconds())
	})
	return link
}

func TestALinkThatIsDownShowsHowFarBehindItIs(t *testing.T) {
	t.Parallel()
	n := newNetwork()
	east, west := n.newSite(t, "east", "a b w", smallFeed), n.newSite(t, "west", "a")
	linkBoth(east, west)
	primary := east.awaitHealth(kv.HealthProtected)
	primary.put("shipped", "")
	east.flush(west)
	// Once west's write has arrived, so has its word that it has east's.
	west.lone().put("west's own", "")
	west.flush(east)

	west.lone().kill()
	east.awaitLag(0, 0)
	began := time.Now()
	primary.put("first", "")
	primary.put("second", "")
	east.succeeds(primary.node().Tree("new").Put(east.ctx(), "k", nil))
	written := time.Now()
	east.await("a warning that says what to do", func() bool {
		return slices.ContainsFunc(primary.status().Warnings, func(text string) bool {
			return strings.HasPrefix(text, "the link to west is down (no node is running at ") && strings.Contains(text, "start that site")
		})
	})
	east.awaitLag(time.Since(written), 3)

	primary.kill()
	link := east.awaitLag(time.Since(written), 3)
	if age := time.Duration(*link.LagMillis) * time.Millisecond; age > time.Since(began) || len(link.Worst) != 2 || link.Worst[0].Tree != "t" || *link.Worst[1].LagWrites != 1 {
		t.Errorf("after a failover, %v since the first write: %v, and %+v", time.Since(began), age, link.Worst)
	}
	successor := east.awaitPrimary()
	if writes, seconds := successor.metric(`heliograph_linked_site_lag_writes{peer="west"}`), east.linkMetric("link_lag_seconds", west); writes != 3 || seconds <= 0 {
		t.Errorf("the metrics give %v writes and %v s", writes, seconds)
	}

	// The first writes leave the feed. A primary that never saw them there knows a lower bound for their
	// age, and may not know that one was west's own.
	successor.fill(8)
	east.awaitLag(time.Since(written), 11)
	written = time.Now()
	primary.start()
	east.awaitHealth(kv.HealthProtected)
	_, err := successor.node().Failover(east.ctx(), primary.name)
	must(t, err)
	east.awaitLag(time.Since(written), 11, 12)

	west.lone().start()
	east.await("the lag and the warning to go", func() bool {
		_, status := east.primary()
		return len(status.LinkedSites) == 1 && status.LinkedSites[0].Trees[kv.LinkStreaming] == 2 && *status.LinkedSites[0].LagWrites == 0 && len(status.Warnings) == 0
	})
}

func TestALagLeavesOutTheOtherSitesOwnWrites(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	east.lone().put("shipped", "")
	east.flush(west)
	west.lone().put("west's own", "")
	west.flush(east)

	// West still reaches east.
	astray := east.linkTo(west, "*")
	astray.Addresses = []string{"nobody.test:7500"}
	east.addLink(astray)
	for i := range 3 {
		east.lone().put(fmt.Sprint("east", i), "")
		west.lone().put(fmt.Sprint("west", i), "")
		west.flush(east)
	}
	east.awaitLag(time.Millisecond, 3)
}

func TestVeryManyLinkedTreesAreSummedUp(t *testing.T) {
	t.Parallel()
	const trees = 1001
	east, west := newLinkedPair(t, "a", patient)
	node := east.awaitPrimary().node()
	var txn kv.Txn
	for i := range trees {
		txn.Tree(fmt.Sprint("t", i)).Put("k", nil)
	}
	_, err := node.Commit(east.ctx(), &txn)
	must(t, err)
	east.flush(west)
	if lines := strings.Count(east.log.String(), `msg="tree `); lines > 100 {
		t.Errorf("the log has %d lines about trees", lines)
	}

	west.lone().kill()
	east.succeeds(node.Tree("t900").Put(east.ctx(), "late", nil))
	link := east.awaitLag(time.Millisecond, 1)
	if link.Trees[kv.LinkConnecting] != trees || len(link.Worst) != 20 || link.Worst[0].Tree != "t900" {
		t.Errorf("the site's sum is %+v", link)
	}
	metrics := east.lone().request(http.MethodGet, "/metrics").Body.String()
	if len(metrics) > 64<<10 || !strings.Contains(metrics, `heliograph_link_lag_writes{peer="west",tree="t900"} 1`) {
		t.Errorf("the metrics have %d bytes, and may lack the worst tree", len(metrics))
	}
	if brief := east.lone().request(http.MethodGet, "/v1/status?brief=true").Body; brief.Len() > 16<<10 {
		t.Errorf("the brief status has %d bytes", brief.Len())
	}
}
