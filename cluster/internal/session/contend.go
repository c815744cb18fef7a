package session

import (
	"bytes"
	"context"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// contend takes a lock at a site that keeps no queue: all who wait try at each release.
func (l *Lock) contend(ctx context.Context) (err error) {
	for {
		// The holder may have left before the watch began.
		worthTrying := true
		ended := l.session.follow(ctx, &watcher{request: &messages.WatchRequest{Tree: l.Tree, Prefix: l.Key}, page: func(page *messages.WatchPage) bool {
			for _, change := range page.Changes {
				if bytes.Equal(change.Record.GetKey(), l.Key) {
					worthTrying = change.Kind != messages.Change_PUT
				}
			}
			if !worthTrying {
				return true
			}
			err = l.try(ctx)
			// After an outage, the watch's next sign of life is the time to try again.
			worthTrying = MayPass(err)
			return worthTrying || errors.Is(err, model.ErrLocked)
		}})
		switch {
		case ended == nil:
			return err
		case ctx.Err() != nil:
			return gaveUp(model.ErrLocked, "", endOf(ctx))
		case !errors.Is(ended, model.ErrTrimmed):
			return ended
		}
	}
}

// MayPass reports whether a write has failed for a cause that may pass.
func MayPass(err error) bool {
	return (errors.Is(err, model.ErrUnavailable) || errors.Is(err, model.ErrUnknownOutcome) || errors.Is(err, model.ErrOverloaded)) &&
		!errors.Is(err, model.ErrDeposed) && !errors.Is(err, model.ErrClosed)
}
