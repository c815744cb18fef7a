package cluster

import (
	"context"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// AddLink links this site to another, as [kv.Client.AddLink] does.
func (n *Node) AddLink(ctx context.Context, link kv.Link) error { return n.client.AddLink(ctx, link) }

// RemoveLink removes a link, as [kv.Client.RemoveLink] does.
func (n *Node) RemoveLink(ctx context.Context, site string) error {
	return n.client.RemoveLink(ctx, site)
}

// Links lists the site's links. How they stand is in [Node.Status].
func (n *Node) Links(ctx context.Context) ([]kv.Link, error) { return n.client.Links(ctx) }

// WaitLink returns once a linked site has all that was written here before the call.
func (n *Node) WaitLink(ctx context.Context, site string) error { return n.client.WaitLink(ctx, site) }

// ResolveLink decides for a link's blocked trees, as [kv.Client.ResolveLink] does.
func (n *Node) ResolveLink(ctx context.Context, site string, how kv.Resolution, trees ...string) error {
	return n.client.ResolveLink(ctx, site, how, trees...)
}

// ReverseLink hands one-way trees to the other site, as [kv.Client.ReverseLink] does.
func (n *Node) ReverseLink(ctx context.Context, site string, trees ...string) error {
	return n.client.ReverseLink(ctx, site, trees...)
}

// ForceReverseLink takes one-way trees from a site that is gone, as [kv.Client.ForceReverseLink] does.
func (n *Node) ForceReverseLink(ctx context.Context, site string, trees ...string) error {
	return n.client.ForceReverseLink(ctx, site, trees...)
}

// Conflicts lists keys that two sites wrote at once, as [kv.Client.Conflicts] does.
func (n *Node) Conflicts(ctx context.Context, query kv.ConflictQuery) ([]kv.Conflict, error) {
	return n.client.Conflicts(ctx, query)
}

// Drain makes the site refuse writes and waits for its links, as [kv.Client.Drain] does.
func (n *Node) Drain(ctx context.Context) (unshipped []string, err error) { return n.client.Drain(ctx) }

// Undrain makes a drained site take writes again.
func (n *Node) Undrain(ctx context.Context) error { return n.client.Undrain(ctx) }
