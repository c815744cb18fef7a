package clustertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestASiteOutlivesItsPrimary(t *testing.T) {
	for name, options := range map[string][]clustertest.Option{
		"three":   nil,
		"five":    {clustertest.Nodes(5)},
		"witness": {clustertest.WithWitness()},
	} {
		t.Run(name, func(t *testing.T) {
			forEachFault(t, func(t *testing.T, f fault) {
				site := clustertest.NewSite(t, options...)
				tree := site.Client().Tree("t")
				put(t, tree, "before", "1")

				old := site.Primary()
				f.strike(old)
				put(t, tree, "after", "2")
				if site.Primary() == old {
					t.Fatalf("%s is still the primary", old.Name())
				}

				f.mend(old)
				site.WaitHealth(kv.HealthProtected)
				wantValue(t, old.Embedded().Tree("t"), "before", "1")
				wantValue(t, old.Embedded().Tree("t"), "after", "2")
			})
		})
	}
}

func TestAKillLosesNoAcknowledgedWrite(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes), func(t *testing.T) {
			site := clustertest.NewSite(t, clustertest.Nodes(nodes))
			var acknowledged [4]atomic.Int64
			rounds := 10
			if testing.Short() {
				rounds = 2
			}
			for range rounds {
				tree := site.Primary().Embedded().Tree("t")
				goal := acknowledged[0].Load() + 20
				var writers sync.WaitGroup
				for i := range acknowledged {
					writers.Go(func() {
						for {
							if _, err := tree.Put(t.Context(), fmt.Sprint(i, "/", acknowledged[i].Load()+1), nil); err != nil {
								return
							}
							acknowledged[i].Add(1)
						}
					})
				}
				eventually.Holds(t, "writes flow", func() bool { return acknowledged[0].Load() >= goal })
				for _, n := range site.Nodes() {
					n.Kill()
				}
				writers.Wait()
				for _, n := range site.Nodes() {
					n.Restart()
				}
				for i := range acknowledged {
					if last := acknowledged[i].Load(); last > 0 {
						wantValue(t, site.Primary().Embedded().Tree("t"), fmt.Sprint(i, "/", last), "")
					}
				}
			}
		})
	}
}

func TestANodeAndItsClientOutlastARestart(t *testing.T) {
	node := clustertest.NewNode(t)
	tree, before := node.Client().Tree("t"), node.Embedded()
	put(t, tree, "key", "value")
	node.Restart()
	wantValue(t, tree, "key", "value")
	if _, err := before.Tree("t").Get(t.Context(), "key"); !errors.Is(err, kv.ErrClosed) {
		t.Errorf("the handle from before the restart: got %v, want %v", err, kv.ErrClosed)
	}
}

func TestANodeThatFellOffTheLogCatchesUp(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	site := clustertest.NewSite(t)
	tree, away := site.Client().Tree("t"), site.Primary()
	away.Kill()
	value := strings.Repeat("x", kv.MaxValueBytes)
	for i := range 6 {
		put(t, tree, fmt.Sprint(i), value)
	}
	away.Restart()
	site.WaitHealth(kv.HealthProtected)
	wantValue(t, away.Embedded().Tree("t"), "0", value)
}

func TestACutOffNodeAndItsClientReachNobody(t *testing.T) {
	site := clustertest.NewSite(t)
	node := site.Primary()
	trees := []*kv.Tree{node.Embedded().Tree("t"), node.Client().Tree("t")}
	node.CutOff()
	put(t, site.Client().Tree("t"), "key", "value")
	for _, tree := range trees {
		if _, err := tree.Get(within(t, 50*time.Millisecond), "key"); !errors.Is(err, kv.ErrUnavailable) {
			t.Errorf("got %v, want %v", err, kv.ErrUnavailable)
		}
	}
	site.Heal()
	for _, tree := range trees {
		wantValue(t, tree, "key", "value")
	}
}

func TestHealthFollowsTheNodes(t *testing.T) {
	site := clustertest.NewSite(t, clustertest.WithWitness())
	client, nodes := site.Client(), site.Nodes()
	want := func(health kv.Health) {
		t.Helper()
		site.WaitHealth(health)
		eventually.Holds(t, "a client reads "+string(health), func() bool {
			status, err := client.Status(t.Context())
			return err == nil && status.Health == health
		})
	}
	nodes[2].Kill()
	want(kv.HealthDegraded)
	nodes[2].Restart()
	want(kv.HealthProtected)
	nodes[1].Kill()
	want(kv.HealthExposed)
	nodes[2].Kill()
	want(kv.HealthUnavailable)
}

func TestConfigureReachesEachNode(t *testing.T) {
	site := clustertest.NewSite(t, clustertest.Configure(func(c *cluster.Config) {
		if c.Name == "n2" {
			c.Role = cluster.RoleReplica
		}
	}))
	status, err := site.Nodes()[2].Embedded().Status(t.Context())
	must(t, err)
	if status.Role != kv.RoleReplica {
		t.Errorf("n2 is a %s", status.Role)
	}
}

func TestRunReturnsAFailureAndStopsTheNodes(t *testing.T) {
	var node *cluster.Node
	err := clustertest.Run(func(t clustertest.TB) {
		node = clustertest.NewNode(t).Embedded()
		if node != nil {
			t.Fatalf("no %s", "luck")
		}
		node = nil
	})
	if err == nil || !strings.HasPrefix(err.Error(), "no luck\nsite default:\nn0: primary in term") {
		t.Errorf("got %v, want the message and then the site's status", err)
	}
	select {
	case <-node.Done():
	default:
		t.Error("the node still runs")
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, options := range map[string][]clustertest.Option{
		"1 to 7 nodes, not 0":     {clustertest.Nodes(0)},
		"1 to 7 nodes, not 8":     {clustertest.Nodes(8)},
		"at least 3 nodes, not 2": {clustertest.Nodes(2), clustertest.WithWitness()},
		"start n1 of site default: open the node: min-copies is -1": {clustertest.Configure(func(c *cluster.Config) {
			if c.Name == "n1" {
				c.Site.MinCopies = -1
			}
		})},
	} {
		err := clustertest.Run(func(t clustertest.TB) { clustertest.NewSite(t, options...) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		must(b, clustertest.Run(func(t clustertest.TB) { clustertest.NewSite(t) }))
	}
}

// BenchmarkFailover starts a site, fails its primary, writes, and stops the site.
func BenchmarkFailover(b *testing.B) {
	for _, f := range faults {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				must(b, clustertest.Run(func(t clustertest.TB) {
					site := clustertest.NewSite(t)
					tree := site.Client().Tree("t")
					f.strike(site.Primary())
					if _, err := tree.Put(context.Background(), "key", nil); err != nil {
						t.Fatalf("%v", err)
					}
				}))
			}
		})
	}
}
