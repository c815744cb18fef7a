package cluster

import (
	"context"
	"io"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Failover makes a mirror the primary, as [kv.Client.Failover] does.
func (n *Node) Failover(ctx context.Context, to string) (newPrimary string, err error) {
	return n.client.Failover(ctx, to)
}

// RemoveMember takes a member out of the site, as [kv.Client.RemoveMember] does.
// A node that is removed stops.
func (n *Node) RemoveMember(ctx context.Context, name string) error {
	return n.client.RemoveMember(ctx, name)
}

// PromoteMember gives a member a vote, as [kv.Client.PromoteMember] does.
func (n *Node) PromoteMember(ctx context.Context, name string) error {
	return n.client.PromoteMember(ctx, name)
}

// DemoteMember takes a member's vote, as [kv.Client.DemoteMember] does.
func (n *Node) DemoteMember(ctx context.Context, name string) error {
	return n.client.DemoteMember(ctx, name)
}

// Backup streams a copy of the whole site to w, as [kv.Client.Backup] does.
func (n *Node) Backup(ctx context.Context, w io.Writer) error { return n.client.Backup(ctx, w) }

// Verify has every data node check its copy now, as [kv.Client.Verify] does.
func (n *Node) Verify(ctx context.Context) (kv.Check, error) { return n.client.Verify(ctx) }
