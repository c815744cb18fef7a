package client

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxIdleConns for each node; a connection beyond that is closed after use.
	maxIdleConns = 32
	// connWait is how long an attempt waits for a connection before it reports
	// that it could not be sent. The dial goes on, for the next attempt.
	connWait = 20 * time.Millisecond
	// slowAfter, plus two round trips, is when silence begins to look like a
	// frozen node.
	slowAfter = 50 * time.Millisecond
)

// pool knows the site's data nodes, and holds the connections to them.
type pool struct {
	dialer *dialer
	life   context.Context
	end    context.CancelCauseFunc
	probes sync.WaitGroup
	clock  atomic.Uint64

	mu        sync.Mutex
	endpoints []*endpoint
	// nodes are those that have answered, and not failed to since.
	nodes     []*node
	preferred *node
	attempts  map[*attempt]struct{}
	reign     reign
	// changed, if somebody waits, is closed when a connection or a probe is done.
	changed    chan struct{}
	lastSurvey time.Time
}

type endpoint struct {
	target
	// listedAt is when a node last listed a discovered endpoint, and dropped is set once
	// the pool has let go of it.
	listedAt time.Time
	dropped  bool
	// trouble is why the last dial led to no data node.
	trouble error
	// lastNode is the data node that it last led to; balanced is set once it has
	// led to another.
	lastNode uint64
	balanced bool
	// witness is set once it has led to one.
	witness  bool
	dialing  int
	lastDial time.Time
}

type node struct {
	route     *messages.NodeRoute
	endpoint  *endpoint
	idle      []*conn
	roundTrip time.Duration
	// probedAt is zero unless a hello is on its way.
	probedAt  time.Time
	forgotten bool
}

func (n *node) slowAfter() time.Duration { return slowAfter + 2*n.roundTrip }

// conn is a socket that is known to lead to a data node.
type conn struct {
	*socket
	node   *node
	opened time.Time
}

func newPool(dialer *dialer, addresses []string) *pool {
	p := &pool{dialer: dialer, attempts: make(map[*attempt]struct{})}
	p.life, p.end = context.WithCancelCause(context.Background())
	p.reign.begin()
	for _, address := range addresses {
		p.endpoints = append(p.endpoints, &endpoint{target: target{address: address}})
	}
	if dialer.hello.Discover {
		p.probes.Go(p.keepDiscovering)
	}
	return p
}

func (p *pool) close() {
	p.mu.Lock()
	p.end(model.ErrClosed)
	for a := range p.attempts {
		a.cancel(model.ErrClosed)
	}
	for len(p.nodes) > 0 {
		p.forget(p.nodes[0])
	}
	p.announce()
	p.mu.Unlock()
	p.probes.Wait()
}

// better reports whether requests should go to a rather than to b.
func better(a, b *messages.NodeRoute) bool {
	switch {
	case a.KnowsPrimary != b.KnowsPrimary:
		return a.KnowsPrimary
	case a.KnowsPrimary && a.SiteId == b.SiteId && a.Term != b.Term:
		// A recovered or restored site has a new id, and counts terms afresh.
		return a.Term > b.Term
	}
	return a.Primary && !b.Primary
}

// The methods below need the lock.

// choose updates the preferred node, and leaves it alone in a tie.
func (p *pool) choose() {
	for _, n := range p.nodes {
		if p.preferred == nil || better(n.route, p.preferred.route) {
			p.preferred = n
		}
	}
}

// learn records what a node has just said of itself.
func (p *pool) learn(n *node, route *messages.NodeRoute) {
	route.KnowsPrimary = route.KnowsPrimary || route.Primary
	// A node that repairs itself takes a new id, and keeps its connections.
	if route.Stopped || route.Witness || route.NodeId != n.route.NodeId {
		p.forget(n)
		return
	}
	n.route = route
	p.reign.follow(route)
	p.clock.Store(max(p.clock.Load(), route.Clock))
	p.choose()
}

// forget drops a node and its connections, until a dial finds it again.
func (p *pool) forget(n *node) {
	n.forgotten = true
	for _, c := range n.idle {
		c.close()
	}
	n.idle = nil
	p.nodes = slices.DeleteFunc(p.nodes, func(other *node) bool { return other == n })
	if p.preferred == n {
		p.preferred = nil
		p.choose()
	}
}

func (p *pool) release(c *conn) {
	if c.node.forgotten || len(c.node.idle) >= maxIdleConns || c.broken() {
		c.close()
	} else {
		c.node.idle = append(c.node.idle, c)
	}
	p.announce()
}

// takeIdle returns an idle connection to n, or nil. One that the far end has
// closed casts doubt on all that is known of the node.
func (p *pool) takeIdle(n *node) *conn {
	last := len(n.idle) - 1
	if last < 0 {
		return nil
	}
	c := n.idle[last]
	if c.broken() {
		p.forget(n)
		return nil
	}
	n.idle = n.idle[:last]
	return c
}

// pick returns the best idle connection, or else starts a dial and returns nil.
func (p *pool) pick() *conn {
	for p.preferred != nil {
		best := p.preferred
		switch {
		case !best.route.KnowsPrimary:
			p.survey(urgentSurveyGap)
		case !best.route.Primary:
			p.survey(leisurelySurveyGap)
		}
		if c := p.takeIdle(best); c != nil {
			return c
		}
		if best.forgotten {
			continue
		}
		if best.endpoint.balanced {
			// Dialling may never lead to the best node again, so one that forwards will do.
			for _, n := range slices.Clone(p.nodes) {
				if n.route.KnowsPrimary == best.route.KnowsPrimary && n.route.Term == best.route.Term && !n.silent() {
					if c := p.takeIdle(n); c != nil {
						return c
					}
				}
			}
		}
		p.dial(best.endpoint)
		return nil
	}
	p.survey(urgentSurveyGap)
	return nil
}

func (p *pool) announce() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// await releases the lock until something changes, and reports whether it did.
func (p *pool) await(ctx context.Context, limit <-chan time.Time) bool {
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return true
	case <-limit:
	case <-ctx.Done():
	}
	return false
}

// trouble says why there is no connection to be had.
func (p *pool) trouble() model.Transient {
	if p.preferred != nil {
		return model.Transient(p.preferred.endpoint.address + " has not answered a new connection")
	}
	reasons := make([]string, len(p.endpoints))
	for i, e := range p.endpoints {
		reasons[i] = e.address + ": no answer"
		if e.trouble != nil {
			reasons[i] = e.address + ": " + e.trouble.Error()
		}
	}
	if p.dialer.hello.Discover && !slices.ContainsFunc(p.endpoints, (*endpoint).discovered) {
		reasons = append(reasons, "no other address has been discovered, which needs --advertise-api on the data nodes")
	}
	return model.Transient("no data node answers: " + strings.Join(reasons, "; "))
}
