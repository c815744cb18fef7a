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
// Give three nodes the same [SiteConfig.Founders], one of them [RoleWitness], and
// they form a site in which every write is synced on two disks before it is
// acknowledged and any one node may fail. Each data node takes reads and writes,
// and passes to the primary what it must. Trees, their options and their errors
// are in package [kv], which can also dial a site from outside.
//
// A node never exits or panics its host. If it cannot go on, as when its disk
// fails, it stops by itself: see [Node.Done] and [Node.Err].
package cluster
