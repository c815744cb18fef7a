package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

// watchSilence is when a watch leaves its node, which sends a page each second
// unless it is frozen or has lost its primary.
const watchSilence = 3 * time.Second

// Watch implements [session.Backend].
func (c *Client) Watch(ctx context.Context, by time.Time, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	at, err := c.locator.Do(ctx, by, struct{}{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The node is most likely the primary that was replaced, and may be frozen or cut off.
	defer c.pool.afterElection(cancel)()
	silence := time.AfterFunc(time.Until(by), cancel)
	defer silence.Stop()

	socket, _, err := c.watchDialer.greet(ctx, at)
	if err != nil {
		return watchError(ctx, at.address, err)
	}
	defer socket.close()
	answer, body, err := socket.open(ctx, rpcwire.Watch, request)
	if err != nil {
		return watchError(ctx, at.address, err)
	}
	defer body.Close()
	if refusal := model.ReplyError(answer.Reply); refusal != nil {
		return refusal
	}
	// Silence is counted between bytes, so that a large page may cross a slow link.
	patient := iofunc.Reader(func(data []byte) (int, error) {
		silence.Reset(watchSilence)
		defer silence.Stop()
		return body.Read(data)
	})
	for {
		var part messages.StreamPart
		err := rpcwire.ReadFrame(patient, &part)
		switch {
		case err != nil || ctx.Err() != nil:
			return watchError(ctx, at.address, err)
		case part.Watch.GetNext() == nil:
			// If the cause is for good, the next attempt is refused with it.
			return watchError(ctx, at.address, errors.New(cmp.Or(part.Failure, "the node ended the watch")))
		case !page(part.Watch):
			return nil
		}
	}
}

// locate passes a barrier, as any read would, and tells each watch where.
func (c *Client) locate(ctx context.Context, watches []struct{}) ([]target, error) {
	answer, at, err := c.exchangeAt(ctx, rpcwire.Read, nil)
	return slices.Repeat([]target{at}, len(watches)), readError(answer, err)
}

// watchError is [model.Transient] unless the node has refused the watch itself.
func watchError(ctx context.Context, address string, err error) error {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.error
	}
	if ctx.Err() != nil {
		return model.NoAnswer
	}
	return model.Transient(address + ": " + err.Error())
}
