package session

import (
	"context"
	"slices"
	"sync"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// lanesPerQueue batches in flight keep the site busy while one of them
	// syncs. More would only make each smaller.
	lanesPerQueue = 2
	// mergedBatchBytes bounds a batch, unless its one write is larger.
	mergedBatchBytes = 1 << 20
)

// queue holds writes that may share a batch. The session's cap on pending bytes
// bounds it.
type queue struct {
	session   *Session
	minCopies uint32
	fence     *messages.Fence

	mu   sync.Mutex
	wake sync.Cond
	// waiting includes withdrawn writes, which queued does not count.
	waiting     []*waiter
	queued      int
	queuedBytes int64
	inFlight    int
	// crowd is how many writes were queued or in flight at the last success.
	crowd int
	// pausing counts the lanes that are waiting out a refusal.
	pausing int
	pauses  rules.Backoff
	// reason is why the last attempt failed; it is empty after an answer.
	reason          string
	started, closed bool
}

// flight is a batch that a lane has taken, with its callers.
type flight struct {
	writes    []*messages.Write
	waiters   []*waiter
	costBytes int64
	// ctx ends when the last caller has gone.
	ctx     context.Context
	cancel  context.CancelFunc
	callers int
	// poll is set if the attempt before this batch's first had failed.
	poll bool
	// unknown is set once an attempt has gone unanswered.
	unknown bool
}

func (q *queue) init(s *Session, minCopies int, fence *messages.Fence) {
	q.session, q.minCopies, q.fence, q.wake.L = s, uint32(minCopies), fence, &q.mu
	q.pauses = newBackoff()
}

func (q *queue) add(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		q.session.pendingBytes.Add(-w.costBytes)
		w.settle(outcome{err: model.ErrClosedUnavailable})
		return
	}
	if !q.started {
		q.started = true
		for range lanesPerQueue {
			q.session.running.Go(q.runLane)
		}
	}
	q.waiting = append(q.waiting, w)
	q.queued++
	q.queuedBytes += w.costBytes
	q.wakeIfDue()
}

// due reports whether a lane should take a batch. With nothing in flight, one
// write is enough. Otherwise it waits for a fair share of the recent callers:
// an answer wakes them one by one, and the first would take a lane to itself.
func (q *queue) due() bool {
	if q.queued == 0 || q.pausing > 0 {
		return false
	}
	return q.inFlight == 0 || q.queued >= q.crowd/lanesPerQueue || q.queuedBytes >= mergedBatchBytes
}

func (q *queue) wakeIfDue() {
	if q.due() {
		q.wake.Signal()
	}
}

// take waits for a batch to be due. It returns nil once the queue is closed.
func (q *queue) take() *flight {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.due() {
		if q.closed {
			return nil
		}
		q.wake.Wait()
	}
	room := min(q.queued, mergedBatchBytes/messages.OpOverheadBytes)
	f := &flight{writes: make([]*messages.Write, 0, room), waiters: make([]*waiter, 0, room), poll: q.reason != ""}
	f.ctx, f.cancel = context.WithCancel(q.session.life)
	taken := 0
	for _, w := range q.waiting {
		if !w.settled {
			if len(f.writes) > 0 && f.costBytes+w.costBytes > mergedBatchBytes {
				break
			}
			w.flight = f
			f.writes, f.waiters = append(f.writes, w.write), append(f.waiters, w)
			f.costBytes += w.costBytes
		}
		taken++
	}
	q.waiting = slices.Delete(q.waiting, 0, taken)
	f.callers = len(f.waiters)
	q.queued -= f.callers
	q.queuedBytes -= f.costBytes
	q.inFlight += f.callers
	q.wakeIfDue()
	return f
}

// finish ends a flight, giving each caller that remains its outcome.
func (q *queue) finish(f *flight, outcomeOf func(write int) outcome) {
	q.session.pendingBytes.Add(-f.costBytes)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.crowd = q.queued + q.inFlight
	q.inFlight -= len(f.waiters)
	if f.ctx.Err() == nil {
		q.reason = ""
		q.pauses.Reset()
	}
	for i, w := range f.waiters {
		w.settle(outcomeOf(i))
	}
}

func (q *queue) fail(f *flight, err error) {
	q.finish(f, func(int) outcome { return outcome{err: err} })
}

// freeze records that a flight may have taken effect, and why it is not done.
func (q *queue) freeze(f *flight, reason string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	f.unknown = true
	if f.ctx.Err() == nil {
		q.reason = reason
	}
	// This flight may take long, so others should not wait for its callers.
	q.crowd = 0
	q.wakeIfDue()
}

// putBack returns a refused flight's writes to the head of the queue, from where
// they can be withdrawn, and holds all lanes back for a moment.
func (q *queue) putBack(f *flight, reason string) {
	q.mu.Lock()
	q.inFlight -= len(f.waiters)
	if f.ctx.Err() == nil {
		q.reason = reason
	}
	staying := f.waiters[:0]
	for _, w := range f.waiters {
		if w.leaving == nil && !q.closed {
			w.flight = nil
			staying = append(staying, w)
			q.queuedBytes += w.costBytes
			continue
		}
		q.session.pendingBytes.Add(-w.costBytes)
		err := model.ErrClosedUnavailable
		if w.leaving != nil {
			err = gaveUp(model.ErrUnavailable, reason, w.leaving)
		}
		w.settle(outcome{err: err})
	}
	q.waiting = slices.Insert(q.waiting, 0, staying...)
	q.queued += len(staying)
	q.crowd = 0
	q.pausing++
	pause := q.pauses.Next()
	q.mu.Unlock()

	sleep(q.session.life, pause)

	q.mu.Lock()
	q.pausing--
	q.mu.Unlock()
}

// leave settles a write whose caller has stopped waiting because of cause.
func (q *queue) leave(w *waiter, cause error) outcome {
	q.mu.Lock()
	defer q.mu.Unlock()
	w.leaving = cause
	if f := w.flight; !w.settled && f != nil && f.poll && !f.unknown {
		q.mu.Unlock()
		w.timer.Reset(pollGrace)
		select {
		case o := <-w.done:
			q.mu.Lock()
			return o
		case <-w.timer.C:
			q.mu.Lock()
		}
	}
	if w.settled {
		return <-w.done
	}
	w.settled = true
	if f := w.flight; f != nil {
		if f.callers--; f.callers == 0 {
			f.cancel()
		}
		reason := string(model.NoAnswer)
		if f.unknown && q.reason != "" {
			reason = q.reason
		}
		return outcome{err: gaveUp(model.ErrUnknownOutcome, reason, cause)}
	}
	q.withdraw(w)
	reason := q.reason
	if reason == "" {
		reason = "the write was not sent, since earlier ones had no answer yet"
	}
	return outcome{err: gaveUp(model.ErrUnavailable, reason, cause)}
}

// withdraw drops a settled write. Its slot goes later, with many others, so that
// a crowd that gives up together does not take quadratic time.
func (q *queue) withdraw(w *waiter) {
	w.write = nil
	q.session.pendingBytes.Add(-w.costBytes)
	q.queued--
	q.queuedBytes -= w.costBytes
	if len(q.waiting) > 2*q.queued {
		q.waiting = slices.DeleteFunc(q.waiting, func(w *waiter) bool { return w.settled })
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.session.pendingBytes.Add(-q.queuedBytes)
	for _, w := range q.waiting {
		w.settle(outcome{err: model.ErrClosedUnavailable})
	}
	q.waiting, q.queued, q.queuedBytes, q.closed = nil, 0, 0, true
	q.wake.Broadcast()
}
