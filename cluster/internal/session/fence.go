package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// fencedLinger is how long an idle fenced queue is kept. A new one has new lanes,
// and each of those costs the site a row.
const fencedLinger = 10 * time.Second

// endOf is ctx's error, which also matches [model.ErrDeposed] if that is the cause.
func endOf(ctx context.Context) error {
	err := ctx.Err()
	if err != nil && errors.Is(context.Cause(ctx), model.ErrDeposed) {
		return fmt.Errorf("%w: %w", model.ErrDeposed, err)
	}
	return err
}

// fencedKind is what the writes of a fenced queue have in common.
type fencedKind struct {
	siteID, term uint64
	// unfenced is where they would go with no fence.
	unfenced *queue
}

// fencedQueue is a queue that lasts for as long as it is in use. The session's
// lock guards its own fields.
type fencedQueue struct {
	queue
	kind    fencedKind
	callers int
	idle    *time.Timer
}

// enterFenced returns a queue that the caller must leave, or nil after Close.
func (s *Session) enterFenced(fence *messages.Fence, unfenced *queue) *fencedQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return nil
	}
	kind := fencedKind{fence.GetSiteId(), fence.GetTerm(), unfenced}
	q := s.fenced[kind]
	if q == nil {
		q = &fencedQueue{kind: kind}
		q.init(s, int(unfenced.minCopies), fence)
		q.idle = time.AfterFunc(fencedLinger, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if q.callers == 0 && s.fenced[kind] == q {
				s.retire(q)
			}
		})
		s.fenced[kind] = q
	}
	q.callers++
	return q
}

func (s *Session) leaveFenced(q *fencedQueue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q.callers--; q.callers == 0 && s.life.Err() == nil {
		q.idle.Reset(fencedLinger)
	}
}

// retire needs the session's lock.
func (s *Session) retire(q *fencedQueue) {
	delete(s.fenced, q.kind)
	q.idle.Stop()
	q.close()
}
