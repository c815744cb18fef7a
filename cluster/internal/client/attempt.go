package client

import (
	"context"
	"errors"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

var (
	errSilent   = errors.New("no answer in time")
	errOutdated = errors.New("no answer, and the site has a new primary")
)

// attempt is one request on one connection.
type attempt struct {
	pool   *pool
	conn   *conn
	ctx    context.Context
	cancel context.CancelCauseFunc

	// The pool's lock guards the rest. watch is nil once there is an answer.
	watch *time.Timer
	slow  bool
}

// begin finds a connection for an attempt, which the caller must end. After an
// error nothing was sent.
func (p *pool) begin(ctx context.Context) (*attempt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var limit <-chan time.Time
	for {
		if p.life.Err() != nil {
			return nil, model.ErrClosedUnavailable
		}
		if c := p.pick(); c != nil {
			a := &attempt{pool: p, conn: c}
			a.ctx, a.cancel = context.WithCancelCause(ctx)
			a.watch = time.AfterFunc(c.node.slowAfter(), a.tick)
			p.attempts[a] = struct{}{}
			return a, nil
		}
		if limit == nil {
			limit = time.After(connWait)
		}
		if !p.await(ctx, limit) {
			break
		}
	}
	p.survey(slowSurveyGap)
	if c := p.contactSoFar(); !c.reached && errors.Is(c.mismatch, model.ErrUnauthorized) {
		return nil, c.mismatch
	}
	return nil, p.trouble()
}

// tick runs while the attempt is slow.
func (a *attempt) tick() {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.watch == nil {
		return
	}
	a.slow = true
	a.watch.Reset(slowSurveyGap)
	p.abandonOutdated()
	p.survey(slowSurveyGap)
}

// abandonOutdated ends the slow attempts that wait on a node from before the
// latest election. It needs the lock.
func (p *pool) abandonOutdated() {
	best := p.preferred
	if best == nil || !best.route.KnowsPrimary {
		return
	}
	for a := range p.attempts {
		// A node that has spoken since the election is slow, but not frozen.
		last := a.conn.node.route
		if a.slow && a.watch != nil && last.SiteId == best.route.SiteId && last.Term < best.route.Term {
			a.cancel(errOutdated)
		}
	}
}

// answered records how the request went, and returns the error for its caller:
// [unanswered] if it may have taken effect.
func (a *attempt) answered(answer *messages.ClientAnswer, err error) error {
	p, n := a.pool, a.conn.node
	p.mu.Lock()
	defer p.mu.Unlock()
	a.watch.Stop()
	a.watch = nil
	if err == nil {
		p.learn(n, answer.Route)
		switch answer.Reply.GetCode() {
		case messages.Code_NOT_SERVING:
			p.forget(n)
		case messages.Code_NO_PRIMARY:
			p.survey(urgentSurveyGap)
		}
		return nil
	}
	if refused, ok := errors.AsType[refusal](err); ok {
		if _, elsewhere := errors.AsType[model.Transient](err); elsewhere {
			p.forget(n)
		}
		return refused.error
	}
	cause := context.Cause(a.ctx)
	// A caller that leaves early is no evidence against the node.
	if cause == nil || a.slow {
		p.forget(n)
	}
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		err = errSilent
	case cause != nil:
		err = cause
	}
	return unanswered(a.conn.address + ": " + err.Error())
}

// end gives the connection back.
func (a *attempt) end() {
	a.cancel(nil)
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.attempts, a)
	p.release(a.conn)
}
