package session

import (
	"context"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

type outcome struct {
	result model.Result
	err    error
}

// waiter is a write and the caller that waits for it.
type waiter struct {
	done  chan outcome
	timer *time.Timer
	standing
}

// standing is the part of a waiter that its queue's lock guards.
type standing struct {
	write     *messages.Write
	costBytes int64
	// flight is nil while the write is queued.
	flight *flight
	// leaving is why the caller waits only for the attempt in progress.
	leaving error
	// settled is set once the caller has its outcome, or has gone.
	settled bool
}

func newWaiter() *waiter {
	w := &waiter{done: make(chan outcome, 1), timer: time.NewTimer(DefaultWait)}
	w.timer.Stop()
	return w
}

// settle hands over the outcome. The waiter may serve another write at once.
func (w *waiter) settle(o outcome) {
	if !w.settled {
		w.settled = true
		w.done <- o
	}
}

// Write applies write, which must never be changed again: it may be in use after
// the call. minCopies is 0 for the site's own setting. A failed condition is a
// [model.FailedOp].
func (s *Session) Write(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error) {
	if err := model.ValidateWrite(write); err != nil {
		return model.Result{}, err
	}
	if minCopies != 0 {
		if err := model.ValidateCopies(minCopies); err != nil {
			return model.Result{}, err
		}
	}
	if err := endOf(ctx); err != nil {
		return model.Result{}, gaveUp(model.ErrUnavailable, "", err)
	}
	q := s.queueFor(write, minCopies)
	if fence := model.FenceOf(ctx); fence != nil {
		fenced := s.enterFenced(fence, q)
		if fenced == nil {
			return model.Result{}, model.ErrClosedUnavailable
		}
		defer s.leaveFenced(fenced)
		q = &fenced.queue
	}
	// The overhead also keeps a merged batch within MaxBatchOps.
	cost := int64(write.SizeVT() + messages.OpOverheadBytes*len(write.Ops))
	if s.pendingBytes.Add(cost) > s.maxPendingBytes {
		s.pendingBytes.Add(-cost)
		return model.Result{}, fmt.Errorf("%w: the writes that wait here are at their limit of %d bytes; slow down and try again", model.ErrOverloaded, s.maxPendingBytes)
	}

	w := s.waiters.Get().(*waiter)
	w.standing = standing{write: write, costBytes: cost}
	q.add(w)

	// A reused timer, since a derived context would double a write's allocations.
	var expired <-chan time.Time
	if _, ok := ctx.Deadline(); !ok {
		w.timer.Reset(DefaultWait)
		expired = w.timer.C
	}
	var o outcome
	select {
	case o = <-w.done:
		w.timer.Stop()
		w.standing = standing{}
		s.waiters.Put(w)
	case <-ctx.Done():
		o = q.leave(w, endOf(ctx))
	case <-expired:
		o = q.leave(w, context.DeadlineExceeded)
	}
	return o.result, o.err
}

// A write's kind is a sum of these.
const (
	storing = 1 << iota
	afterRelease1
	kindsOfWrite
)

func (s *Session) queueFor(write *messages.Write, minCopies int) *queue {
	kind := 0
	if write.Stores() {
		kind += storing
	}
	if write.IsAfterRelease1() {
		kind += afterRelease1
	}
	return &s.queues[minCopies][kind]
}
