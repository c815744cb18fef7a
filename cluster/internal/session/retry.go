package session

import (
	"context"
	"errors"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

const (
	// DefaultWait is how long a call waits if its context has no deadline.
	DefaultWait = 5 * time.Second

	// The longest pause bounds how late a caller learns of a new primary.
	firstPause, longestPause = time.Millisecond, 15 * time.Millisecond

	// An attempt's time limit gets a caller past a frozen node or a lost message.
	// It doubles so that a slow link still succeeds in the end.
	firstPatience, longestPatience = 2 * time.Second, 32 * time.Second

	// pollGrace is how long a caller outstays its context for the answer to an
	// attempt that follows a refusal. That is most likely one more refusal, which
	// spares the caller an unknown outcome.
	pollGrace = 200 * time.Millisecond
)

func newBackoff() rules.Backoff { return rules.Backoff{First: firstPause, Longest: longestPause} }

func newPatience() rules.Backoff {
	return rules.Backoff{First: firstPatience, Longest: longestPatience}
}

// sleep reports whether the whole pause passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Poll repeats attempt for as long as it returns [model.Transient], until ctx ends or,
// if that has no deadline, for [DefaultWait]. Each attempt must end by the time
// that it is given.
func Poll(ctx context.Context, attempt func(by time.Time) error) error {
	now := time.Now()
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = now.Add(DefaultWait)
	}
	var (
		pauses, patience = newBackoff(), newPatience()
		limit            = patience.Next()
		reason           model.Transient
	)
	for ctx.Err() == nil && now.Before(deadline) {
		by := now.Add(min(limit, deadline.Sub(now)))
		err := attempt(by)
		latest, again := errors.AsType[model.Transient](err)
		if !again {
			return err
		}
		now = time.Now()
		// An attempt that the caller's own limit cut short explains nothing.
		if reason == "" || ctx.Err() == nil && now.Before(deadline) {
			reason = latest
		}
		if !now.Before(by) {
			limit = patience.Next()
		}
		sleep(ctx, pauses.Next())
		now = time.Now()
	}
	cause := endOf(ctx)
	if cause == nil {
		cause = context.DeadlineExceeded
	}
	return gaveUp(model.ErrUnavailable, string(reason), cause)
}
