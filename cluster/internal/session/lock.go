package session

import (
	"bytes"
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
	ttl     time.Duration
	// held ends as soon as the holder may no longer count on the lock.
	held context.Context
	end  context.CancelCauseFunc
	// released is set once a release may have taken effect.
	released atomic.Bool
}

// TryLock takes a lock, or returns [model.ErrLocked].
func (s *Session) TryLock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*Lock, error) {
	if err := model.ValidateTTL(ttl, model.MinLockTTL); err != nil {
		return nil, err
	}
	l := &Lock{Tree: tree, Key: key, Token: []byte(rand.Text()), session: s, ttl: ttl}
	sent, err := l.acquire(ctx)
	switch {
	case conditionFailed(err):
		return nil, model.ErrLocked
	case err != nil:
		if l.Acquired.Time != 0 || errors.Is(err, model.ErrUnknownOutcome) {
			// If this fails too, the others wait for the TTL.
			s.spawn(func() { _ = l.release(s.life) })
		}
		return nil, err
	}
	l.held, l.end = context.WithCancelCause(s.life)
	s.spawn(func() { l.keep(sent) })
	return l, nil
}

// Lock waits until it has taken a lock, or ctx ends. Once it has found the lock
// held, it also waits out the site's outages.
func (s *Session) Lock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*Lock, error) {
	l, err := s.TryLock(ctx, tree, key, ttl)
	if !errors.Is(err, model.ErrLocked) {
		return l, err
	}
	for {
		// The holder may have left before the watch began.
		worthTrying := true
		ended := s.follow(ctx, &watcher{request: &messages.WatchRequest{Tree: tree, Prefix: key}, page: func(page *messages.WatchPage) bool {
			for _, change := range page.Changes {
				if bytes.Equal(change.Record.GetKey(), key) {
					worthTrying = change.Kind != messages.Change_PUT
				}
			}
			if !worthTrying {
				return true
			}
			l, err = s.TryLock(ctx, tree, key, ttl)
			// After an outage, the watch's next sign of life is the time to try again.
			worthTrying = errors.Is(err, model.ErrUnavailable) || errors.Is(err, model.ErrUnknownOutcome)
			return (worthTrying || errors.Is(err, model.ErrLocked)) && !errors.Is(err, model.ErrDeposed)
		}})
		switch {
		case ended == nil:
			return l, err
		case ctx.Err() != nil:
			return nil, gaveUp(model.ErrLocked, "", endOf(ctx))
		case !errors.Is(ended, model.ErrTrimmed):
			return nil, ended
		}
	}
}

// acquire returns the time from which the lock's TTL certainly runs.
func (l *Lock) acquire(ctx context.Context) (sent time.Time, err error) {
	sent = time.Now()
	l.Acquired, err = l.write(ctx, &messages.Op{Key: l.Key, Value: l.Token, Ttl: uint64(l.ttl), IfAbsent: true})
	// A write that waited for a primary has used up most of what can be counted on.
	for tries := 0; err == nil && time.Since(sent) > l.ttl/2; tries++ {
		if tries == lateRenewals {
			return sent, fmt.Errorf("%w: a write takes over half of the lock's TTL of %v; give it a longer one", model.ErrUnavailable, l.ttl)
		}
		sent = time.Now()
		err = l.renew(ctx)
	}
	return sent, err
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
	err := l.release(ctx)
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
	_, err := l.write(ctx, &messages.Op{Key: l.Key, Value: l.Token, Ttl: uint64(l.ttl), IfValue: l.Token})
	return err
}

func (l *Lock) release(ctx context.Context) error {
	_, err := l.write(ctx, &messages.Op{Kind: messages.Op_DELETE, Key: l.Key, IfValue: l.Token})
	return err
}

func (l *Lock) write(ctx context.Context, op *messages.Op) (model.Result, error) {
	return l.session.Write(ctx, &messages.Write{Tree: l.Tree, Ops: []*messages.Op{op}}, 0)
}

func conditionFailed(err error) bool {
	_, failed := errors.AsType[model.FailedOp](err)
	return failed
}
