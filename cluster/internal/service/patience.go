package service

import (
	"context"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// This file is for a protocol whose clients do not try again when they are refused, and whose
// replies cannot be streamed.

const (
	// MaxGatheredBytes bounds a reply that is made of many pages. One at a time is outside the budget.
	MaxGatheredBytes = 256 << 20
	// Replies of up to modestGatheredBytes are gathered side by side, so that none waits for a huge one to be read.
	modestGatheredBytes, sharedGatheredBytes = 8 << 20, 32 << 20

	budgetWait, budgetPause = 30 * time.Second, time.Millisecond
)

// ErrLargeReply refuses a reply beyond [MaxGatheredBytes].
var ErrLargeReply = deny(model.ErrTooLarge, "the reply would be over 256 MiB; give a limit, or take a smaller range")

// IdentifyPatient is [Service.Identify] for a caller whose lookups wait for room in the budget.
func (s *Service) IdentifyPatient(credentials Credentials) Caller {
	c := s.Identify(credentials)
	c.patient = true
	return c
}

// await gives up a share, and waits in line for one of a size.
func (b *byteBudget) await(ctx context.Context, share *int64, size int64) error {
	_ = b.resize(share, 0) // Giving bytes back cannot fail.
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	if size > b.limit || b.head.take(ctx) != nil {
		return errBusy
	}
	defer b.head.giveBack()
	for b.resize(share, size) != nil {
		select {
		case <-time.After(budgetPause):
		case <-ctx.Done():
			return errBusy
		}
	}
	return nil
}

// AwaitRequest is [Caller.HoldRequest], but waits for room.
func (c *Caller) AwaitRequest(ctx context.Context, sizeBytes int64) error {
	if c.HoldRequest(sizeBytes) == nil {
		return nil
	}
	return c.service.budgets.requests.await(ctx, &c.held.requestBytes, sizeBytes)
}

// Gather comes before a read that adds to a reply which has so many bytes already. It may wait for its turn.
func (c *Caller) Gather(ctx context.Context, sizeBytes int) error {
	b := c.service.budgets
	switch {
	case sizeBytes > MaxGatheredBytes:
		return ErrLargeReply
	case sizeBytes <= SmallMessageBytes || c.held.gathers:
		return nil
	case sizeBytes <= modestGatheredBytes && b.gathered.resize(&c.held.gatheredBytes, int64(sizeBytes)) == nil:
		return nil
	}
	b.waitingToGather.Add(1)
	defer b.waitingToGather.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	if b.gathering.take(ctx) != nil {
		return errBusy
	}
	_, _ = c.HoldReply(0), b.gathered.resize(&c.held.gatheredBytes, 0) // As in await.
	c.held.gathers = true
	return nil
}

// Gathered says that the reply is whole. It makes way for others to gather, if the budget has room for the reply.
func (c *Caller) Gathered(sizeBytes int) {
	b := c.service.budgets
	if (!c.held.gathers && c.held.gatheredBytes == 0) || b.replies.resize(&c.held.replyBytes, int64(sizeBytes)) != nil {
		return
	}
	if _ = b.gathered.resize(&c.held.gatheredBytes, 0); c.held.gathers { // As in await.
		c.held.gathers = false
		b.gathering.giveBack()
	}
}

// DropReply says that a reply has left memory.
func (c *Caller) DropReply() {
	c.Gathered(0)
	_ = c.HoldReply(0) // As in await.
}

// RepliesAreAwaited reports whether a patient caller waits for other replies to be sent.
func (s *Service) RepliesAreAwaited() bool {
	return len(s.budgets.replies.head) > 0 || s.budgets.waitingToGather.Load() > 0
}
