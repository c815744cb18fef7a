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

// History returns a tree that keeps its past.
func (n *Node) History(tree string) *kv.History { return n.client.History(tree) }

// Trees lists the trees that have been written to, by name.
func (n *Node) Trees(ctx context.Context) ([]kv.TreeInfo, error) { return n.client.Trees(ctx) }

// DropTree deletes a tree, as [kv.Client.DropTree] does.
func (n *Node) DropTree(ctx context.Context, name string) error { return n.client.DropTree(ctx, name) }

// Commit makes a transaction over any of the site's trees, as [kv.Client.Commit] does.
func (n *Node) Commit(ctx context.Context, txn *kv.Txn, options ...kv.WriteOption) (kv.TxnResult, error) {
	return n.client.Commit(ctx, txn, options...)
}

// Read returns keys of any trees as of one moment, as [kv.Client.Read] does.
func (n *Node) Read(ctx context.Context, keys []kv.Ref, options ...kv.GetOption) ([]kv.Found, error) {
	return n.client.Read(ctx, keys, options...)
}

// Leases returns the site's leases.
func (n *Node) Leases() *kv.Leases { return n.client.Leases() }

// Locks returns a tree as locks that last as long as a lease.
func (n *Node) Locks(tree string) *kv.Locks { return n.client.Locks(tree) }
