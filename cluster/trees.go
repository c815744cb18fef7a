package cluster

import (
	"context"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Tree returns the tree with the given name, 1 to 128 of A-Za-z0-9._-. A tree
// that was never written to reads as empty. On a witness its methods fail.
func (n *Node) Tree(name string) *kv.Tree { return n.client.Tree(name) }

// Counters returns a tree of counters.
func (n *Node) Counters(tree string) *kv.Counters { return n.client.Counters(tree) }

// Sets returns a tree of sets.
func (n *Node) Sets(tree string) *kv.Sets { return n.client.Sets(tree) }

// Registers returns a tree of registers.
func (n *Node) Registers(tree string) *kv.Registers { return n.client.Registers(tree) }

// Trees lists the trees that have been written to, by name.
func (n *Node) Trees(ctx context.Context) ([]kv.TreeInfo, error) { return n.client.Trees(ctx) }

// DropTree deletes a tree, as [kv.Client.DropTree] does.
func (n *Node) DropTree(ctx context.Context, name string) error { return n.client.DropTree(ctx, name) }
