// Package cluster runs a Heliograph node inside a Go program.
//
// With only a directory, a node is a site of one that opens no port:
//
//	node, err := cluster.Open(ctx, cluster.Config{Dir: "data"})
//	if err != nil {
//		return err
//	}
//	defer node.Close()
//	_, err = node.Tree("users").Put(ctx, "ada", []byte("hello"))
//
// # A site
//
// Give three nodes the same [SiteConfig.Founders], one of them [RoleWitness], and
// they form a site in which every write is synced on two disks before it is
// acknowledged and any one node may fail. Each data node takes reads and writes,
// and passes to the primary what it must. Trees, their options and their errors
// are in package [kv], which can also dial a site from outside.
//
// Work that one node at a time should do goes in [Node.WhilePrimary], or under a
// [kv.Lock]. Package clustertest runs such code through a failover, in memory.
//
// # Linked sites
//
// Two sites that each call [Node.AddLink] for the other both take writes, and ship
// them in the background. Neither waits for the other, so conditions and locks do
// not reach across: concurrent writes merge by the tree's [kv.Mode]. [LinkConfig]
// takes a host's own encoder, compressors and dictionaries.
//
// # Stopping
//
// [Node.Close] hands the site over first, if the node is its primary.
// A node never exits or panics its host. If it cannot go on, as when its disk
// fails, it stops by itself: see [Node.Done] and [Node.Err].
package cluster
