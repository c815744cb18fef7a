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

// WhilePrimary calls fn each time that this node becomes its site's primary, and
// cancels fn's context, with the cause [kv.ErrDeposed], when that term ends.
//
// A node that is cut off learns of its end late, so two nodes may briefly both run
// fn. Writes made with fn's context are fenced: no later primary takes them, and
// they get [kv.ErrDeposed]. Each linked site has a primary of its own.
//
// It returns fn's result if fn returns within its term, ctx's error once that
// ends, and [kv.ErrClosed] once the node has stopped. On a witness it only waits.
func (n *Node) WhilePrimary(ctx context.Context, fn func(context.Context) error) error {
	return n.engine.WhilePrimary(ctx, fn)
}
