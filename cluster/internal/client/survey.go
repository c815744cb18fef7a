package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// The least time between surveys: while no primary is known, while an attempt
	// is slow, and while requests are being forwarded.
	urgentSurveyGap    = 5 * time.Millisecond
	slowSurveyGap      = 15 * time.Millisecond
	leisurelySurveyGap = 250 * time.Millisecond

	// probeTimeout covers a dial, a TLS handshake and a hello.
	probeTimeout = 3 * time.Second
	// The least time between dials of an endpoint that failed, and of one that has
	// led to a stranger or only ever to a witness.
	failedDialGap  = 5 * time.Millisecond
	uselessDialGap = time.Second
	// lostConnAge is when a connection to a node that knows no primary is closed.
	// Through a load balancer, the next may lead to one that does.
	lostConnAge = 250 * time.Millisecond
)

var (
	errWitness = errors.New("it is a witness, which holds no data")
	errStopped = errors.New("the node has stopped")
)

// silent reports whether the node has left a hello unanswered for too long.
func (n *node) silent() bool {
	return !n.probedAt.IsZero() && time.Since(n.probedAt) > n.slowAfter()
}

// survey asks each known node for its route, and dials each endpoint that has
// none to ask. It needs the lock, and does not wait.
func (p *pool) survey(gap time.Duration) {
	if time.Since(p.lastSurvey) < gap || p.life.Err() != nil {
		return
	}
	p.lastSurvey = time.Now()
	for _, e := range p.endpoints {
		p.inquire(e)
	}
}

// inquire repeats the hello with the nodes behind e, or else dials it. It needs the lock.
func (p *pool) inquire(e *endpoint) {
	asked := false
	for _, n := range slices.Clone(p.nodes) {
		if n.endpoint != e {
			continue
		}
		// The last connection to the preferred node is left for requests.
		spared := n == p.preferred && len(n.idle) == 1
		if n.probedAt.IsZero() && !spared {
			if c := p.takeIdle(n); c != nil {
				n.probedAt = time.Now()
				p.probes.Go(func() { p.probe(c) })
			}
		}
		asked = asked || !n.probedAt.IsZero() && !n.silent()
	}
	// Only a dial can find another node behind a load balancer, and that may be the primary.
	best := p.preferred
	if !asked || (e.balanced && best != nil && best.endpoint == e && best.route.KnowsPrimary && !best.route.Primary) {
		p.dial(e)
	}
}

// probe repeats the hello on a connection.
func (p *pool) probe(c *conn) {
	ctx, cancel := context.WithTimeout(p.life, probeTimeout)
	defer cancel()
	answer, err := c.ask(ctx, rpcwire.Hello, p.dialer.hello)

	p.mu.Lock()
	defer p.mu.Unlock()
	n := c.node
	roundTrip := time.Since(n.probedAt)
	n.probedAt = time.Time{}
	if err != nil {
		p.forget(n)
	} else {
		n.roundTrip = min(n.roundTrip, roundTrip)
		p.learn(n, answer.Route)
		p.discover(answer, time.Now())
	}
	if !n.route.KnowsPrimary && time.Since(c.opened) > lostConnAge {
		c.close()
	}
	p.release(c)
	p.abandonOutdated()
}

// dial starts a new connection to e, unless it is too soon. It needs the lock.
func (p *pool) dial(e *endpoint) {
	var gap time.Duration
	switch {
	case e.dialing > 0:
		// An earlier dial may have met a frozen node behind a load balancer. With
		// probeTimeout, the doubling bounds how many are open at once.
		gap = slowAfter << (e.dialing - 1)
	case errors.Is(e.trouble, errStranger), errors.Is(e.trouble, errWitness) && e.lastNode == 0 && len(p.nodes) > 0:
		gap = uselessDialGap
	case e.trouble != nil:
		gap = failedDialGap
	}
	if time.Since(e.lastDial) < gap || p.life.Err() != nil {
		return
	}
	e.dialing++
	e.lastDial = time.Now()
	to := e.target
	if !to.discovered() {
		to.siteID = p.discoveredSite()
	}
	p.probes.Go(func() {
		ctx, cancel := context.WithTimeout(p.life, probeTimeout)
		defer cancel()
		socket, heard, err := p.dialer.greet(ctx, to)

		p.mu.Lock()
		defer p.mu.Unlock()
		defer p.announce()
		e.dialing--
		e.trouble, e.witness = err, e.witness || errors.Is(err, errWitness)
		switch {
		case err != nil:
			p.forgetBehind(e)
		case p.life.Err() != nil || e.dropped:
			socket.close()
		default:
			p.adopt(e, socket, heard.answer.Route, heard.roundTrip)
		}
		p.discover(heard.answer, time.Now())
	})
}

// forgetBehind drops the nodes that can only be reached by dialling e, which has
// just failed. Those with open connections speak for themselves.
func (p *pool) forgetBehind(e *endpoint) {
	for _, n := range slices.Clone(p.nodes) {
		busy := !n.probedAt.IsZero()
		for a := range p.attempts {
			busy = busy || a.conn.node == n
		}
		if n.endpoint == e && len(n.idle) == 0 && !busy {
			p.forget(n)
		}
	}
}

// adopt adds a new socket to the pool.
func (p *pool) adopt(e *endpoint, socket *socket, route *messages.NodeRoute, roundTrip time.Duration) {
	e.balanced = e.balanced || e.lastNode != 0 && e.lastNode != route.NodeId
	e.lastNode = route.NodeId
	i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.route.NodeId == route.NodeId })
	if i < 0 {
		i = len(p.nodes)
		p.nodes = append(p.nodes, &node{route: route, roundTrip: roundTrip})
	}
	n := p.nodes[i]
	n.endpoint, n.roundTrip = e, min(n.roundTrip, roundTrip)
	p.learn(n, route)
	p.release(&conn{socket: socket, node: n, opened: time.Now()})
	p.abandonOutdated()
}

// contact is what the endpoints have shown so far.
type contact struct {
	// reached is set if any node has answered, even a witness.
	reached bool
	// final is set if waiting longer would show nothing better.
	final bool
	// mismatch is from an endpoint that will never accept this client.
	mismatch error
	trouble  model.Transient
}

// contact surveys the endpoints, and reports after the next result or a moment.
func (p *pool) contact(ctx context.Context) contact {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.contactSoFar()
	if !c.final || !c.reached && c.mismatch == nil {
		if len(p.nodes) == 0 {
			p.survey(urgentSurveyGap)
		}
		for _, e := range p.endpoints {
			if e.lastDial.IsZero() {
				p.dial(e) // It has just been discovered.
			}
		}
		p.await(ctx, time.After(connWait))
		c = p.contactSoFar()
	}
	return c
}

func (p *pool) contactSoFar() contact {
	c := contact{reached: len(p.nodes) > 0, final: true, trouble: p.trouble()}
	for _, e := range p.endpoints {
		c.final = c.final && (e.trouble != nil || e.lastNode != 0)
		c.reached = c.reached || errors.Is(e.trouble, errWitness)
		_, misconfigured := errors.AsType[*mismatch](e.trouble)
		if misconfigured || errors.Is(e.trouble, model.ErrUnauthorized) || errors.Is(e.trouble, model.ErrForbidden) {
			c.mismatch = fmt.Errorf("%s: %w", e.address, e.trouble)
		}
	}
	c.final = c.final || p.preferred != nil && p.preferred.route.Primary
	return c
}

// loneWitness returns a witness if no data node answers.
func (p *pool) loneWitness() (witness target, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.endpoints {
		if len(p.nodes) == 0 && e.witness {
			return e.target, true
		}
	}
	return target{}, false
}
