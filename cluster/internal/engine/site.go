package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

// Call implements service.Node.
func (e *Engine) Call(ctx context.Context, request *messages.Call) *messages.Reply {
	l := e.life.Load()
	if l.ctx.Err() != nil {
		return &messages.Reply{Code: messages.Code_NOT_SERVING, Reason: context.Cause(l.ctx).Error()}
	}
	if request.GetVerify() != nil {
		request = l.orderOfCheck(true)
	}
	batch, to := request.GetBatch(), actors.TargetOfCall(request)
	if e.Rules.Witness && (batch != nil || to == rules.Election) {
		return &messages.Reply{Code: messages.Code_NOT_SERVING, Reason: e.witnessError().Error()}
	}

	start := time.Now()
	id, answer := l.replies.add()
	l.actors.Tell(to, &messages.Call{Id: id, Request: request.Request})
	select {
	case reply := <-answer:
		if len(batch.GetWrites()) > 0 && reply.Code == messages.Code_OK {
			e.Metrics.Wrote(len(batch.Writes), time.Since(start))
		}
		return reply
	case <-ctx.Done():
		l.replies.take(id)
		return &messages.Reply{Code: messages.Code_UNKNOWN_OUTCOME, Reason: "the site did not answer in time"}
	case <-l.ctx.Done():
		return &messages.Reply{Code: messages.Code_UNKNOWN_OUTCOME, Reason: context.Cause(l.ctx).Error()}
	}
}

func (e *Engine) witnessError() error {
	return fmt.Errorf("%s is a witness, and holds no data", e.Rules.Name)
}

// readableState returns the node's state, if it has one to read from.
func (l *life) readableState() (*state.State, error) {
	switch e := l.engine; {
	case e.Rules.Witness:
		return nil, e.witnessError()
	case l.ctx.Err() != nil:
		return nil, context.Cause(l.ctx)
	case l.storage == nil || l.storage.Meta().Membership == nil:
		return nil, fmt.Errorf("%s has no copy of the data yet", e.Rules.Name)
	default:
		return l.storage.State, nil
	}
}

// Get implements service.Node.
func (e *Engine) Get(key *messages.ReadKey) (*messages.KeyValue, error) {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil, err
	}
	return state.Get(key)
}

// Lookup implements service.Node.
func (e *Engine) Lookup(request *messages.LookupRequest) (*messages.Lookup, error) {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil, err
	}
	return state.Lookup(request)
}

// Watch implements service.Node.
func (e *Engine) Watch(ctx context.Context, request *messages.WatchRequest, relay model.Relay, page func(*messages.WatchPage) bool) error {
	l := e.life.Load()
	if _, err := l.readableState(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })()
	return l.storage.watches.Watch(ctx, request, relay, page)
}

// Changes implements service.Node.
func (e *Engine) Changes(query model.ChangeQuery) (*model.ChangePage, error) {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil, err
	}
	return state.ReadChanges(query)
}

// Follow implements service.Node.
func (e *Engine) Follow(tree string) (_ model.Follower, ended <-chan struct{}, _ error) {
	l := e.life.Load()
	if _, err := l.readableState(); err != nil {
		return nil, nil, err
	}
	return l.storage.watches.Follow(tree), l.ctx.Done(), nil
}

// Scan implements service.Node.
func (e *Engine) Scan(keys *messages.KeyRange) (model.Cursor, error) {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil, err
	}
	if keys.Mode == messages.Mode_MODE_HISTORY {
		return state.ScanHistory(keys), nil
	}
	cursor, err := state.Scan(keys)
	if err != nil {
		return nil, err
	}
	return cursor, nil
}

// Trees implements service.Node.
func (e *Engine) Trees() ([]*messages.TreeInfo, error) {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil, err
	}
	return state.Trees()
}

// Route implements service.Node.
func (e *Engine) Route() model.Route {
	l := e.life.Load()
	route := model.Route{NodeID: l.id, Witness: e.Rules.Witness, SiteID: l.siteID}
	if l.ctx.Err() != nil {
		select {
		case <-e.stop:
			route.Stopped = true
		default:
		}
		return route
	}
	news := l.news.Load()
	route.Term, route.Primary, route.KnowsPrimary, route.Level = news.Term, news.Serving, l.inTouch(), news.Level
	if l.storage != nil {
		meta := l.storage.Meta()
		route.Clock, route.Applied = meta.Clock, meta.Applied.GetIndex()
		route.DiskLow = l.storage.freeBytes.Load() < l.storage.reserveBytes.Load()
	}
	return route
}

// Report returns the node's view of its site as of now.
func (e *Engine) Report(ctx context.Context) (*messages.Report, error) {
	l := e.life.Load()
	id, answer := l.reports.add()
	defer l.reports.take(id)
	l.tellElection(&messages.StatusQuery{Id: id})
	select {
	case report := <-answer:
		return report, nil
	case <-l.ctx.Done():
		return &messages.Report{Name: e.Rules.Name, Site: e.Site, Reason: context.Cause(l.ctx).Error(), Advice: "Read this node's log, and start the node again if it has stopped."}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// FileWarnings implements metrics.Node.
func (e *Engine) FileWarnings() []string { return e.Files.Warnings() }

// Disk implements metrics.Node.
func (e *Engine) Disk() metrics.Disk {
	s := e.life.Load().storage
	if s == nil {
		return metrics.Disk{}
	}
	space := s.Space()
	return metrics.Disk{
		StateBytes: space.Total, LiveBytes: space.Live(), ReclaimableBytes: space.Reclaimable, PinnedBytes: space.Pinned,
		FreeBytes: s.freeBytes.Load(), ReserveBytes: s.reserveBytes.Load(),
	}
}

// ExpiryLateness implements metrics.Node.
func (e *Engine) ExpiryLateness() time.Duration {
	if s := e.life.Load().storage; s != nil {
		return s.Meta().ExpiryLateness(time.Now())
	}
	return 0
}
