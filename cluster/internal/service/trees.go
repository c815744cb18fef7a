package service

import (
	"context"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// Get returns a key's entry, or [model.ErrNotFound].
func (c *Caller) Get(ctx context.Context, key *messages.ReadKey, stale bool) (*messages.KeyValue, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	return c.service.session.Get(c.charged(ctx), key, stale)
}

// Lookup reads keys and a lease as of one moment.
func (c *Caller) Lookup(ctx context.Context, request *messages.LookupRequest) (*messages.Lookup, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	c.keepOps(0) // A read's JSON was weighed as operations, which a slow reader must not hold.
	return c.service.session.Lookup(c.charged(ctx), request)
}

// Scan passes on pages until there are no more, or page returns false.
func (c *Caller) Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := c.admitStream(ctx, Read); err != nil {
		return err
	}
	return c.service.session.Scan(c.charged(ctx), request, page)
}

// Watch passes on pages, through any outage, until page returns false or ctx ends.
func (c *Caller) Watch(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	return c.watch(ctx, c.service.session.Watch, request, page)
}

// Trees lists the trees that have been written to.
func (c *Caller) Trees(ctx context.Context) ([]*messages.TreeInfo, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	return c.service.session.Trees(c.charged(ctx))
}

// Write applies a write at most once, as [session.Session.Write] does.
func (c *Caller) Write(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error) {
	if err := c.Admit(Write); err != nil {
		return model.Result{}, err
	}
	c.keepOps(len(write.Ops))
	return c.service.session.Write(ctx, write, minCopies)
}

// Sweep deletes a range or drops a tree, in as many writes as it takes.
func (c *Caller) Sweep(ctx context.Context, write *messages.Write, minCopies int) (last model.Result, deleted int, err error) {
	if err := c.Admit(Write); err != nil {
		return model.Result{}, 0, err
	}
	return c.service.session.Sweep(ctx, write, minCopies)
}

// DeleteSet deletes a set of any size.
func (c *Caller) DeleteSet(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error) {
	if err := c.Admit(Write); err != nil {
		return model.Result{}, err
	}
	return c.service.session.DeleteSet(ctx, write, minCopies)
}

// Lock waits until it has taken a lock, or ctx ends.
func (c *Caller) Lock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error) {
	if err := c.Admit(Write); err != nil {
		return nil, err
	}
	return c.service.session.Lock(ctx, tree, key, ttl)
}

// TryLock takes a lock, or returns [model.ErrLocked].
func (c *Caller) TryLock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error) {
	if err := c.Admit(Write); err != nil {
		return nil, err
	}
	return c.service.session.TryLock(ctx, tree, key, ttl)
}

// Acquire takes a lock for as long as a lease lasts, as [session.Session.Acquire] does.
func (c *Caller) Acquire(ctx context.Context, tree string, key []byte, lease uint64, holder string, wait time.Duration) (model.Result, error) {
	if err := c.Admit(Write); err != nil {
		return model.Result{}, err
	}
	return c.service.session.Acquire(ctx, tree, key, lease, holder, wait)
}
