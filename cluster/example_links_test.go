package cluster_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// openLinkedSites starts two sites of one node each, which share every tree.
func openLinkedSites(ctx context.Context, links cluster.LinkConfig) (east, west *cluster.Node, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	open := func(site string) *cluster.Node {
		node, err := cluster.Open(ctx, cluster.Config{
			Dir:     filepath.Join(dir, site),
			Site:    cluster.SiteConfig{Name: site},
			Network: cluster.NetworkConfig{Listen: "127.0.0.1:0"},
			Links:   links,
		})
		check(err)
		return node
	}
	east, west = open("east"), open("west")

	// Each site names the other, once: the link is then part of its data.
	check(east.AddLink(ctx, kv.Link{Site: "west", Addresses: []string{west.PeerAddr()}, Trees: []string{"*"}}))
	check(west.AddLink(ctx, kv.Link{Site: "east", Addresses: []string{east.PeerAddr()}, Trees: []string{"*"}}))
	return east, west, func() {
		check(east.Close())
		check(west.Close())
		check(os.RemoveAll(dir))
	}
}

// Two linked sites both take writes, and neither waits for the other.
func Example_linkedSites() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	east, west, stop := openLinkedSites(ctx, cluster.LinkConfig{})
	defer stop()

	// A counter keeps both of two concurrent writes. A plain tree would keep the later.
	_, err := east.Counters("hits").Add(ctx, "home", 2)
	check(err)
	_, err = west.Counters("hits").Add(ctx, "home", 3)
	check(err)

	check(east.WaitLink(ctx, "west"))
	check(west.WaitLink(ctx, "east"))
	fmt.Println(east.Counters("hits").Get(ctx, "home"))
	fmt.Println(west.Counters("hits").Get(ctx, "home"))
	// Output:
	// 5 <nil>
	// 5 <nil>
}
