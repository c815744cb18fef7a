package client

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// discoveryInterval is how often a client asks one node for the list.
	discoveryInterval = time.Second
	// unlistedLinger is how long an endpoint is kept once it is no longer listed. A node
	// that has just started lists few others, and one that is down may soon be back.
	unlistedLinger = time.Minute

	// maxDiscovered is twice the members that a site may have. Beyond it, the endpoint
	// that was listed longest ago is dropped.
	maxDiscovered = 64
)

// keepDiscovering keeps the list current until the pool is closed, even with no calls.
func (p *pool) keepDiscovering() {
	ticks := time.NewTicker(discoveryInterval)
	defer ticks.Stop()
	for {
		select {
		case <-p.life.Done():
			return
		case <-ticks.C:
		}
		p.mu.Lock()
		if best := p.preferred; best != nil && best.route.KnowsPrimary {
			p.inquire(best.endpoint)
		} else {
			p.survey(urgentSurveyGap)
		}
		p.mu.Unlock()
	}
}

// The methods below need the lock.

// discoveredSite returns the site that the client must stay with, or 0. It lets go only
// when every discovered address has failed, so that it can follow a site that was
// recovered, under a new id, at a given address.
func (p *pool) discoveredSite() uint64 {
	for _, e := range p.endpoints {
		if e.discovered() && e.trouble == nil {
			return e.siteID
		}
	}
	return 0
}

// discover takes in the list in the answer to a hello. The answer may be nil.
func (p *pool) discover(answer *messages.ClientAnswer, now time.Time) {
	route, listed := answer.GetRoute(), answer.GetEndpoints()
	if !p.dialer.hello.Discover || route.GetSiteId() == 0 {
		return
	}
	if site := p.discoveredSite(); site != 0 && site != route.SiteId {
		return
	}
	p.dropDiscovered(func(e *endpoint) bool { return e.siteID != route.SiteId })
	for _, advertised := range listed[:min(len(listed), maxDiscovered)] {
		if advertised.NodeId != 0 && model.IsEndpoint(advertised.Address) {
			p.enlist(target{advertised.Address, route.SiteId, advertised.NodeId}, now)
		}
	}
	// A node that is cut off lists only itself, just when the client needs the others.
	if route.KnowsPrimary {
		p.dropDiscovered(func(e *endpoint) bool { return now.Sub(e.listedAt) > unlistedLinger })
	}
}

// enlist adds or refreshes a discovered endpoint. It replaces any other of that node.
// Two nodes may claim one address, and only a dial can tell which of them is right.
func (p *pool) enlist(listed target, now time.Time) {
	p.dropDiscovered(func(e *endpoint) bool { return e.target != listed && e.nodeID == listed.nodeID })
	var (
		oldest *endpoint
		count  int
	)
	for _, e := range p.endpoints {
		if e.target == listed || !e.discovered() && e.address == listed.address {
			e.listedAt = now
			return
		}
		if !e.discovered() {
			continue
		}
		if count++; oldest == nil || e.listedAt.Before(oldest.listedAt) {
			oldest = e
		}
	}
	if count == maxDiscovered {
		p.dropDiscovered(func(e *endpoint) bool { return e == oldest })
	}
	p.endpoints = append(p.endpoints, &endpoint{target: listed, listedAt: now})
}

// dropDiscovered drops the discovered endpoints that are unwanted, and the nodes that
// were reached through them. A given endpoint is never dropped.
func (p *pool) dropDiscovered(unwanted func(*endpoint) bool) {
	p.endpoints = slices.DeleteFunc(p.endpoints, func(e *endpoint) bool {
		e.dropped = e.discovered() && unwanted(e)
		return e.dropped
	})
	for _, n := range slices.Clone(p.nodes) {
		if n.endpoint.dropped {
			p.forget(n)
		}
	}
}
