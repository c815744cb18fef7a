package service

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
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

	// budgetOps bounds the operations of the writes in progress, since one takes many times
	// its size once it is decoded.
	budgetOps = 5 * model.MaxBatchOps
	// FewOps need no budget.
	FewOps = 64
	// opsWait leaves a front the time to answer.
	opsWait = 30 * time.Second

	// maxStreams bounds the open scans and backups. One more waits for slotWait, and is then refused.
	maxStreams = 256
	slotWait   = time.Second

	// So many replies of each kind are built at once, and others wait their turn. A get
	// takes up to 3 MiB, a page of rows about 4, and a page of changes or of a backup 16.
	getTurns, rowTurns, changeTurns = 16, 8, 4
	// Counting the keys of all trees takes long, so it has a queue of its own.
	censusTurns = 2
)

var errBusy = deny(model.ErrOverloaded, "this node has too much in transit; slow down and try again")

// budgets are shared by all callers but the host.
type budgets struct {
	// Requests and replies are counted apart, so that slow readers cannot keep writers out.
	requests, replies byteBudget
	ops               *semaphore.Weighted
	streams, watches  slots
	// Each kind has a queue of its own, so that no get waits behind a crowd of watches.
	gets, censuses slots
	rows, changes  pageTurns
	shelf          shelf
	// gathered has the earlier pages of replies that have several. A reply with no room there needs
	// the turn of gathering, and waitingToGather counts those who want that.
	gathered        byteBudget
	gathering       slots
	waitingToGather atomic.Int32
}

func newBudgets() *budgets {
	return &budgets{
		requests: byteBudget{limit: budgetBytes, head: make(slots, 1)}, replies: byteBudget{limit: budgetBytes, head: make(slots, 1)},
		gathered: byteBudget{limit: sharedGatheredBytes}, gathering: make(slots, 1),
		ops: semaphore.NewWeighted(budgetOps), streams: make(slots, maxStreams), watches: make(slots, descriptors.Watches()),
		gets: make(slots, getTurns), censuses: make(slots, censusTurns), rows: newPageTurns(rowTurns), changes: newPageTurns(changeTurns),
	}
}

// slots are held by so many at once. Nil has no limit.
type slots chan struct{}

func (s slots) take(ctx context.Context) error {
	if s == nil {
		return nil
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s slots) giveBack() {
	if s != nil {
		<-s
	}
}

// pageTurns are taken from all, but first from the queue of the reader's tree, and from that of
// large pages if it reads those. So a crowd waits apart, and holds up no other kind of reader.
type pageTurns struct {
	all, large slots
	// Trees share these by a hash.
	byTree []slots
}

func newPageTurns(count int) pageTurns {
	turns := pageTurns{all: make(slots, count), large: make(slots, count/2), byTree: make([]slots, 256)}
	for i := range turns.byTree {
		turns.byTree[i] = make(slots, count)
	}
	return turns
}

func (t *pageTurns) queuesFor(tree string, large bool) (queues [3]slots) {
	if large {
		queues[0] = t.large
	}
	queues[1], queues[2] = t.byTree[crc32.ChecksumIEEE([]byte(tree))%uint32(len(t.byTree))], t.all
	return queues
}

// holdings are one caller's share of the budgets.
type holdings struct {
	requestBytes, replyBytes, gatheredBytes, ops int64
	// slot is where a scan or a backup has taken one.
	slot slots
	// gathers is set while the caller has the turn to gather, and its reply is outside the budget.
	gathers bool
}

// byteBudget counts bytes in memory. When it is spent, callers are refused, unless they are patient.
type byteBudget struct {
	used  atomic.Int64
	limit int64
	// head is held by the first of the patient callers.
	head slots
}

// resize changes a share of the budget to size, unless that would overspend it.
func (b *byteBudget) resize(share *int64, size int64) error {
	if size <= SmallMessageBytes {
		size = 0
	}
	more := size - *share
	if more != 0 && b.used.Add(more) > b.limit && more > 0 {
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

// AwaitOps waits until the request may be decoded into as many as count operations. It comes once.
func (c *Caller) AwaitOps(ctx context.Context, count int) error {
	if c.host || count <= FewOps {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, opsWait)
	defer cancel()
	ops := int64(min(count, model.MaxBatchOps))
	if c.service.budgets.ops.Acquire(ctx, ops) != nil {
		return errBusy
	}
	c.held.ops = ops
	return nil
}

// keepOps gives back all but count of them.
func (c *Caller) keepOps(count int) {
	if spare := c.held.ops - int64(count); spare > 0 {
		c.service.budgets.ops.Release(spare)
		c.held.ops -= spare
	}
}

// repliesFreely says that the caller's reply is outside the budget.
func (c *Caller) repliesFreely() bool { return c.host || c.held.gathers }

// HoldReply is HoldRequest for the reply. It is not for the reply to a change that
// took effect, since a refusal would tell the client that nothing was changed.
func (c *Caller) HoldReply(sizeBytes int64) error {
	if c.repliesFreely() {
		return nil
	}
	return c.service.budgets.replies.resize(&c.held.replyBytes, sizeBytes)
}

// roomForReply is the most that [Caller.HoldReply] would allow now, or 0 if it would allow any size.
func (c *Caller) roomForReply() int {
	if c.repliesFreely() {
		return 0
	}
	b := &c.service.budgets.replies
	return int(max(SmallMessageBytes, c.held.replyBytes+max(0, b.limit-b.used.Load())))
}

// admitStream is Admit for a scan or a backup. The caller keeps its slot until it is
// closed, because the front may still be sending what was read.
func (c *Caller) admitStream(ctx context.Context, operation Operation) error {
	if err := c.Admit(operation); err != nil || c.host || c.held.slot != nil {
		return err
	}
	wanted := c.service.budgets.streams
	select {
	case wanted <- struct{}{}:
		c.held.slot = wanted
		return nil
	case <-ctx.Done():
	case <-time.After(slotWait):
	}
	return errBusy
}

type callerKey struct{}

// charged has the reads that are made with a context held to the caller's budgets. The
// session, which all callers share, carries it to the node.
func (c *Caller) charged(ctx context.Context) context.Context {
	if c.host {
		return ctx
	}
	return context.WithValue(ctx, callerKey{}, c)
}

// buildReply runs build in its turn, and holds the bytes that it has found as the reply. For a
// patient caller it drops a reply that has no room, and builds it again once there is.
func buildReply[Reply any](ctx context.Context, turns slots, build func() (_ Reply, foundBytes int, _ error)) (none Reply, _ error) {
	c, charged := ctx.Value(callerKey{}).(*Caller)
	if !charged {
		reply, _, err := build()
		return reply, err
	}
	for {
		if err := turns.take(ctx); err != nil {
			return none, NotServing(err)
		}
		reply, foundBytes, err := build()
		if err == nil {
			err = c.HoldReply(int64(foundBytes))
		}
		if turns.giveBack(); err == nil {
			return reply, nil
		}
		if c.patient && errors.Is(err, errBusy) {
			err = c.service.budgets.replies.await(ctx, &c.held.replyBytes, int64(foundBytes))
		}
		if err != nil {
			return none, err
		}
	}
}

// watchFunc runs a watch, as [Node.Watch] does.
type watchFunc func(context.Context, *messages.WatchRequest, func(*messages.WatchPage) bool) error

// watch runs a watch in a slot. It looks the caller's token up again before each
// page, so that the watch ends once the token is revoked.
func (c *Caller) watch(ctx context.Context, run watchFunc, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if c.host {
		return run(ctx, request, page)
	}
	if err := c.AdmitTo(Read, request.Tree); err != nil {
		return err
	}
	if err := c.service.budgets.takeWatch(); err != nil {
		return err
	}
	defer c.service.budgets.watches.giveBack()
	var revoked error
	err := run(c.charged(ctx), request, func(next *messages.WatchPage) bool {
		c.grant = c.lookUpGrant()
		revoked = c.AdmitTo(Read, request.Tree)
		return revoked == nil && page(next)
	})
	return cmp.Or(revoked, err)
}

func (b *budgets) takeWatch() error {
	select {
	case b.watches <- struct{}{}:
		return nil
	default:
		return deny(model.ErrOverloaded, "this node serves at most %d watches; use another, or fewer", cap(b.watches))
	}
}

// Close gives back all that the caller holds.
func (c *Caller) Close() {
	_ = c.HoldRequest(0) // Giving bytes back cannot fail.
	c.DropReply()
	c.keepOps(0)
	c.held.slot.giveBack()
	c.held.slot = nil
}
