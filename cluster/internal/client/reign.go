package client

import (
	"context"

	"github.com/heliograph-kv/heliograph/messages"
)

// reign is the latest term in which the site is known to have had a primary.
type reign struct {
	siteID, term uint64
	ctx          context.Context
	end          context.CancelFunc
}

func (r *reign) begin() { r.ctx, r.end = context.WithCancel(context.Background()) }

// follow ends the reign if a node knows a later primary. Terms of two sites do not compare.
func (r *reign) follow(route *messages.NodeRoute) {
	switch {
	case !route.KnowsPrimary:
	case route.SiteId != r.siteID:
		r.siteID, r.term = route.SiteId, route.Term
	case route.Term > r.term:
		r.end()
		r.term = route.Term
		r.begin()
	}
}

// afterElection calls fn once the pool learns of a new primary, unless stopped.
func (p *pool) afterElection(fn func()) (stop func() bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return context.AfterFunc(p.reign.ctx, fn)
}
