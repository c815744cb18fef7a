package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// mergerSenders lets one group travel while the next is being answered.
const mergerSenders = 2

// Merger gathers concurrent requests into groups, with no timer and no wait when
// idle. A request only ever joins a group that has not been sent, so its answer
// is never older than the request.
type Merger[Request, Answer any] struct {
	send    func(context.Context, []Request) ([]Answer, error)
	life    context.Context
	end     context.CancelFunc
	senders sync.WaitGroup

	mu sync.Mutex
	// unsent is bounded by the callers that wait: a group goes with its last.
	unsent  []*group[Request, Answer]
	sending int
}

type group[Request, Answer any] struct {
	requests []Request
	callers  int
	// cancel is nil until the group is sent.
	cancel  context.CancelFunc
	done    chan struct{}
	answers []Answer
	err     error
}

// NewMerger returns a merger that passes each group to send, whose context ends
// when the group's last caller has gone. If send answers only the first requests
// of a group, the others join a later one.
func NewMerger[Request, Answer any](send func(context.Context, []Request) ([]Answer, error)) *Merger[Request, Answer] {
	m := &Merger[Request, Answer]{send: send}
	m.life, m.end = context.WithCancel(context.Background())
	return m
}

// Do returns the answer to request, or [model.NoAnswer] if ctx ends or by passes first.
func (m *Merger[Request, Answer]) Do(ctx context.Context, by time.Time, request Request) (none Answer, err error) {
	late := time.NewTimer(time.Until(by))
	defer late.Stop()
	for {
		g, index := m.join(request)
		if g == nil {
			return none, model.ErrClosedUnavailable
		}
		select {
		case <-g.done:
			if g.err != nil {
				return none, g.err
			}
			if index < len(g.answers) {
				return g.answers[index], nil
			}
			continue
		case <-ctx.Done():
		case <-late.C:
		}
		m.leave(g)
		return none, model.NoAnswer
	}
}

// Close ends the groups in progress and waits for them.
func (m *Merger[Request, Answer]) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.senders.Wait()
}

func (m *Merger[Request, Answer]) join(request Request) (*group[Request, Answer], int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return nil, 0
	}
	if n := len(m.unsent); n == 0 || len(m.unsent[n-1].requests) == model.MaxMergedReads {
		m.unsent = append(m.unsent, &group[Request, Answer]{done: make(chan struct{})})
		if m.sending < mergerSenders {
			m.sending++
			m.senders.Go(m.drain)
		}
	}
	g := m.unsent[len(m.unsent)-1]
	g.requests = append(g.requests, request)
	g.callers++
	return g, len(g.requests) - 1
}

func (m *Merger[Request, Answer]) leave(g *group[Request, Answer]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if g.callers--; g.callers > 0 {
		return
	}
	if g.cancel != nil {
		g.cancel()
	} else if i := slices.Index(m.unsent, g); i >= 0 {
		m.unsent = slices.Delete(m.unsent, i, i+1)
	}
}

func (m *Merger[Request, Answer]) drain() {
	for {
		m.mu.Lock()
		if len(m.unsent) == 0 {
			m.sending--
			m.mu.Unlock()
			return
		}
		g := m.unsent[0]
		m.unsent = slices.Delete(m.unsent, 0, 1)
		ctx, cancel := context.WithCancel(m.life)
		g.cancel = cancel
		m.mu.Unlock()

		g.answers, g.err = m.send(ctx, g.requests)
		cancel()
		close(g.done)
	}
}
