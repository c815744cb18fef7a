package service

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// budgetBytes bounds the large requests being received, and again the large
	// replies being sent.
	budgetBytes = 64 << 20
	// SmallMessageBytes need no budget, so that slow senders of large messages cannot
	// shut small ones out. A front bounds them with its cap on connections.
	SmallMessageBytes = 16 << 10

	// maxStreams bounds the cursors and pages that scans and backups hold. One more
	// waits for streamWait, and is then refused.
	maxStreams = 256
	streamWait = time.Second
)

var errBusy = deny(model.ErrOverloaded, "this node has too much in transit; slow down and try again")

// budgets are shared by all callers but the host.
type budgets struct {
	// Requests and replies are counted apart, so that slow readers cannot keep writers out.
	requests, replies byteBudget
	streams, watches  chan struct{}
}

// holdings are one caller's share of the budgets.
type holdings struct {
	requestBytes, replyBytes int64
	stream                   bool
}

// byteBudget counts bytes in memory. When it is spent, callers are refused.
type byteBudget struct{ used atomic.Int64 }

// resize changes a share of the budget to size, unless that would overspend it.
func (b *byteBudget) resize(share *int64, size int64) error {
	if size <= SmallMessageBytes {
		size = 0
	}
	more := size - *share
	if more != 0 && b.used.Add(more) > budgetBytes && more > 0 {
		b.used.Add(-more)
		return errBusy
	}
	*share = size
	return nil
}

// HoldRequest says how many bytes the request now takes in memory, in all. After an
// error the front must drop it.
func (c *Caller) HoldRequest(sizeBytes int64) error {
	if c.host {
		return nil
	}
	return c.service.budgets.requests.resize(&c.held.requestBytes, sizeBytes)
}

// HoldReply is HoldRequest for the reply. It is not for the reply to a change that
// took effect, since a refusal would tell the client that nothing was changed.
func (c *Caller) HoldReply(sizeBytes int64) error {
	if c.host {
		return nil
	}
	return c.service.budgets.replies.resize(&c.held.replyBytes, sizeBytes)
}

// admitStream is Admit for a scan or a backup. The caller keeps its slot until it is
// closed, because the front may still be sending what was read.
func (c *Caller) admitStream(ctx context.Context, operation Operation) error {
	if err := c.Admit(operation); err != nil || c.host || c.held.stream {
		return err
	}
	select {
	case c.service.budgets.streams <- struct{}{}:
		c.held.stream = true
		return nil
	case <-ctx.Done():
	case <-time.After(streamWait):
	}
	return errBusy
}

// watchFunc runs a watch, as [Node.Watch] does.
type watchFunc func(context.Context, *messages.WatchRequest, func(*messages.WatchPage) bool) error

// watch runs a watch in a slot. It looks the caller's token up again before each
// page, so that the watch ends once the token is revoked.
func (c *Caller) watch(ctx context.Context, run watchFunc, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if c.host {
		return run(ctx, request, page)
	}
	if err := c.Admit(Read); err != nil {
		return err
	}
	select {
	case c.service.budgets.watches <- struct{}{}:
		defer func() { <-c.service.budgets.watches }()
	default:
		return deny(model.ErrOverloaded, "this node serves at most %d watches; use another, or fewer", cap(c.service.budgets.watches))
	}
	var revoked error
	err := run(ctx, request, func(next *messages.WatchPage) bool {
		c.lookUpAccess()
		revoked = c.Admit(Read)
		return revoked == nil && page(next)
	})
	return cmp.Or(revoked, err)
}

// Close gives back all that the caller holds.
func (c *Caller) Close() {
	_, _ = c.HoldRequest(0), c.HoldReply(0) // Giving bytes back cannot fail.
	if c.held.stream {
		c.held.stream = false
		<-c.service.budgets.streams
	}
}
