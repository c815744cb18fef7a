package clustertest_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestSitesThatAreCutApartServeAndThenConverge(t *testing.T) {
	sites := clustertest.NewLinkedSites(t, []string{"east", "west"})
	ctx, east, west := within(t, patience), sites[0].Client(), sites[1].Client()
	put(t, east.Tree("t"), "before", "1")
	must(t, east.WaitLink(ctx, "west"))

	sites[0].CutFrom(sites[1])
	put(t, east.Tree("t"), "east", "2")
	put(t, west.Tree("t"), "west", "3")
	if err := east.WaitLink(within(t, 100*time.Millisecond), "west"); !errors.Is(err, kv.ErrUnavailable) {
		t.Errorf("a wait across the cut: got %v, want %v", err, kv.ErrUnavailable)
	}

	sites[1].Heal()
	must(t, east.WaitLink(ctx, "west"))
	must(t, west.WaitLink(ctx, "east"))
	for _, client := range []*kv.Client{east, west} {
		for key, value := range map[string]string{"before": "1", "east": "2", "west": "3"} {
			wantValue(t, client.Tree("t"), key, value)
		}
	}
}

func TestALinkShipsOnlyTheTreesThatItNames(t *testing.T) {
	sites := clustertest.NewSites(t, []string{"east", "west"}, clustertest.Nodes(1))
	sites[0].LinkTo(sites[1], "shared*")
	ctx, east, west := within(t, patience), sites[0].Client(), sites[1].Client()
	put(t, east.Tree("own"), "key", "value")
	put(t, east.Tree("shared"), "key", "value")
	must(t, east.WaitLink(ctx, "west"))
	if trees, err := west.Trees(ctx); err != nil || len(trees) != 1 || trees[0].Name != "shared" {
		t.Errorf("west has %v, %v", trees, err)
	}
}

func TestSitesOnTwoNetworksCannotBeLinked(t *testing.T) {
	err := clustertest.Run(func(t clustertest.TB) {
		clustertest.NewSite(t, clustertest.Nodes(1)).LinkTo(clustertest.NewSite(t, clustertest.Nodes(1)))
	})
	if err == nil || !strings.Contains(err.Error(), "one call of NewSites") {
		t.Errorf("got %v", err)
	}
}
