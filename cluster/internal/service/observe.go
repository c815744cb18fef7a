package service

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Route says which node this is, and how it stands. It names no member and no tree,
// and so needs no access.
func (c *Caller) Route() model.Route { return c.service.config.Node.Route() }

// Ready reports whether the node is caught up and in touch with a primary. It needs no
// access. The site's reason names members, so only a caller that may observe gets it.
func (c *Caller) Ready(ctx context.Context) (ready bool, reason string, err error) {
	status, err := c.service.config.Status(ctx)
	if c.Lacks(Observe) {
		return status.Ready, "", err
	}
	return status.Ready, status.Reason, err
}

// Status returns the node's view of its site.
func (c *Caller) Status(ctx context.Context) (kv.Status, error) {
	status, err := c.OwnStatus(ctx)
	if links := c.service.config.Links; err == nil && links != nil {
		addLinks(&status, c.visibleLinks(links(ctx)))
	}
	return status, err
}

// withVisibleDifferences leaves the caller to learn that copies differ, but not in which other trees.
func (c *Caller) withVisibleDifferences(status kv.Status) kv.Status {
	if check := status.Check; check != nil && c.grant.Confined() {
		i := slices.Index(status.Warnings, model.CopiesDiffer(check.Trees))
		if check.Trees = slices.DeleteFunc(check.Trees, c.hides); i >= 0 {
			status.Warnings[i] = model.CopiesDiffer(check.Trees)
		}
	}
	return status
}

// OwnStatus is [Caller.Status] without the links, and so asks no other node.
func (c *Caller) OwnStatus(ctx context.Context) (kv.Status, error) {
	if err := c.Admit(Observe); err != nil {
		return kv.Status{}, err
	}
	status, err := c.service.config.Status(ctx)
	return c.withVisibleDifferences(status), err
}

// Metrics returns the source of the node's metrics.
func (c *Caller) Metrics() (prometheus.Gatherer, error) {
	if err := c.Admit(Observe); err != nil {
		return nil, err
	}
	return c.visibleMetrics(c.service.config.Metrics), nil
}

// Endpoints lists the addresses at which the site's data nodes take clients.
func (c *Caller) Endpoints() ([]*messages.Endpoint, error) {
	if err := c.Admit(Greet); err != nil {
		return nil, err
	}
	return c.service.config.Node.Endpoints(), nil
}
