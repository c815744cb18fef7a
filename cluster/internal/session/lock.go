package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// A lock is renewed once a quarter of its TTL has passed, and given up when a
	// fifth remains. That fifth is the margin for clocks and for the holder to stop.
	renewalsPerTTL, marginsPerTTL = 4, 5
	// lateRenewals bounds the tries to freshen a lock that was slow to take.
	lateRenewals = 3
)

var (
	errUnlocked   = errors.New("it was unlocked")
	errNotRenewed = fmt.Errorf("%w: it could not be renewed in time", model.ErrLockLost)
	errLockGone   = fmt.Errorf("%w: its key has expired, or was changed or deleted", model.ErrLockLost)
)

// Lock is a key with a TTL, whose value is a token that only its holder knows.
// The token, unlike a version, is right whatever became of the last renewal.
type Lock struct {
	Tree       string
	Key, Token []byte
	// Acquired is the write that took the lock.
	Acquired model.Result

	session *Session
	// It has one of these two.
	ttl   time.Duration
	lease uint64
	// sent is the time from which its first TTL certainly runs.
	sent time.Time
	// held ends as soon as the holder may no longer count on the lock.
	held context.Context
	end  context.CancelCauseFunc
	// released is set once a release may have taken effect.
	released atomic.Bool
}

// newLock returns a lock that is not held yet. Its token names the session, so that the
// session can watch for its own waiters' turns alone.
func (s *Session) newLock(tree string, key []byte, ttl time.Duration) *Lock {
	return &Lock{Tree: tree, Key: key, Token: []byte(s.lobby.name + rand.Text()), session: s, ttl: ttl}
}

// TryLock takes a lock, or returns [model.ErrLocked].
func (s *Session) TryLock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*Lock, error) {
	return s.lock(ctx, s.newLock(tree, key, ttl), false)
}

// Lock waits until it has taken a lock, or ctx ends. Once it has found the lock
// held, it also waits out the site's outages.
func (s *Session) Lock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*Lock, error) {
	return s.lock(ctx, s.newLock(tree, key, ttl), true)
}

func (s *Session) lock(ctx context.Context, l *Lock, waits bool) (*Lock, error) {
	if err := model.ValidateTTL(l.ttl, model.MinLockTTL); err != nil {
		return nil, err
	}
	err := model.ErrLocked
	if !waits || !s.lobby.hasQueue(l) {
		err = l.try(ctx)
	}
	if waits && errors.Is(err, model.ErrLocked) {
		if err = s.lobby.wait(ctx, l); errors.Is(err, model.ErrNeedsUpgrade) {
			err = l.contend(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	l.held, l.end = context.WithCancelCause(s.life)
	s.spawn(func() { l.keep(l.sent) })
	return l, nil
}

// Acquire takes a lock for as long as a lease lasts, and returns the write that took it. Its
// value is a token, a space and the holder. After waiting so long, it returns [model.ErrLocked].
func (s *Session) Acquire(ctx context.Context, tree string, key []byte, lease uint64, holder string, wait time.Duration) (model.Result, error) {
	switch {
	case lease == 0:
		return model.Result{}, model.ErrZeroLease
	case len(holder) > model.MaxHolderBytes:
		return model.Result{}, fmt.Errorf("%w: the holder's name is %d bytes; the limit is %d", model.ErrTooLarge, len(holder), model.MaxHolderBytes)
	case wait < 0:
		return model.Result{}, fmt.Errorf("%w: the wait is %v; it cannot be negative", model.ErrInvalid, wait)
	}
	l := s.newLock(tree, key, 0)
	l.Token, l.lease = model.WithHolder(l.Token, holder), lease
	err := l.try(ctx)
	if err = s.unlessEnded(ctx, lease, err); wait > 0 && errors.Is(err, model.ErrLocked) {
		waiting, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		err = s.unlessEnded(ctx, lease, s.lobby.wait(waiting, l))
	}
	return l.Acquired, err
}

// unlessEnded tells a caller that found a lock held if its own lease has ended, since waiting would be in vain.
func (s *Session) unlessEnded(ctx context.Context, lease uint64, err error) error {
	if errors.Is(err, model.ErrLocked) {
		if found, lookupErr := s.Lookup(ctx, &messages.LookupRequest{Lease: lease}); lookupErr == nil && found.Lease == nil {
			return model.ErrNoSuchLease
		}
	}
	return err
}

// try takes the lock if it is free.
func (l *Lock) try(ctx context.Context) error {
	op := l.put()
	op.IfAbsent, op.IfValue = true, nil
	err := l.acquire(ctx, op)
	if conditionFailed(err) {
		return model.ErrLocked
	}
	if err != nil && (l.Acquired.Time != 0 || errors.Is(err, model.ErrUnknownOutcome)) {
		// The next try has a token of its own.
		failed := &Lock{Tree: l.Tree, Key: l.Key, Token: l.Token, session: l.session}
		l.session.spawn(func() { failed.insist(failed.removal()) })
		l.Token = l.session.newLock(l.Tree, l.Key, l.ttl).Token
	}
	return err
}

// put returns the op that renews the lock, or claims a turn at it.
func (l *Lock) put() *messages.Op {
	return &messages.Op{Key: l.Key, Value: l.Token, Ttl: uint64(l.ttl), Lease: l.lease, IfValue: l.Token}
}

func (l *Lock) acquire(ctx context.Context, put *messages.Op) (err error) {
	l.sent = time.Now()
	l.Acquired, err = l.write(ctx, put)
	// A write that waited for a primary has used up most of what can be counted on.
	for tries := 0; err == nil && l.lease == 0 && time.Since(l.sent) > l.ttl/2; tries++ {
		if tries == lateRenewals {
			return fmt.Errorf("%w: a write takes over half of the lock's TTL of %v; give it a longer one", model.ErrUnavailable, l.ttl)
		}
		l.sent = time.Now()
		err = l.renew(ctx)
	}
	return err
}

// keep renews the lock for as long as it is held. The site counts a TTL from when
// the write arrives, so counting from before it was sent errs on the safe side.
func (l *Lock) keep(sent time.Time) {
	certain := l.ttl - l.ttl/marginsPerTTL
	// A timer of its own, since a write may outstay its context.
	lapse := time.AfterFunc(certain-time.Since(sent), func() { l.end(errNotRenewed) })
	defer lapse.Stop()
	interval := l.ttl / renewalsPerTTL
	for pause := interval - time.Since(sent); sleep(l.held, pause); {
		sent = time.Now()
		switch err := l.renew(l.held); {
		case err == nil:
			lapse.Reset(certain - time.Since(sent))
			pause = interval - time.Since(sent)
		case conditionFailed(err), errors.Is(err, model.ErrWrongMode):
			l.end(errLockGone)
		default:
			pause = min(interval/4, time.Second)
		}
	}
}

// Done is closed once the holder may no longer count on the lock.
func (l *Lock) Done() <-chan struct{} { return l.held.Done() }

// Err says why the lock was lost. It is nil while it is held, and after an unlock.
func (l *Lock) Err() error {
	switch cause := context.Cause(l.held); {
	case cause == nil || errors.Is(cause, errUnlocked):
		return nil
	case errors.Is(cause, model.ErrLockLost):
		return cause
	}
	return fmt.Errorf("%w: %w", model.ErrLockLost, model.ErrClosed)
}

// Unlock stops the renewals, and deletes the key if it is still this holder's.
func (l *Lock) Unlock(ctx context.Context) error {
	l.end(errUnlocked)
	_, err := l.write(ctx, l.removal())
	switch {
	case err == nil || errors.Is(err, model.ErrUnknownOutcome):
		l.released.Store(true)
	case conditionFailed(err) && l.released.Load():
		return nil
	case conditionFailed(err):
		return errLockGone
	}
	return err
}

func (l *Lock) renew(ctx context.Context) error {
	_, err := l.write(ctx, l.put())
	return err
}

func (l *Lock) removal() *messages.Op {
	return &messages.Op{Kind: messages.Op_DELETE, Key: l.Key, IfValue: l.Token}
}

// insist undoes something that nobody wants any more, and that others would wait behind.
func (l *Lock) insist(op *messages.Op) {
	for life := l.session.life; ; {
		if _, err := l.write(life, op); !MayPass(err) || !sleep(life, retryPause) {
			return
		}
	}
}

func (l *Lock) write(ctx context.Context, op *messages.Op) (model.Result, error) {
	return l.session.Write(ctx, &messages.Write{Tree: l.Tree, Ops: []*messages.Op{op}}, 0)
}

func conditionFailed(err error) bool {
	_, failed := errors.AsType[model.FailedOp](err)
	return failed
}
