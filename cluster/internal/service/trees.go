package service

import (
	"context"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Get returns a key's entry, or [model.ErrNotFound].
func (c *Caller) Get(ctx context.Context, key *messages.ReadKey, stale bool) (*messages.KeyValue, error) {
	if err := c.AdmitTo(Read, key.Tree); err != nil {
		return nil, err
	}
	defer c.timeRead(time.Now(), metrics.Get, key.Tree, 1)
	return c.service.session.Get(c.charged(ctx), key, stale)
}

// Lookup reads keys and a lease as of one moment.
func (c *Caller) Lookup(ctx context.Context, request *messages.LookupRequest) (*messages.Lookup, error) {
	c.keepOps(0) // A read's JSON was weighed as operations, which a slow reader must not hold.
	return c.lookUp(request, func() (*messages.Lookup, error) { return c.service.session.Lookup(c.charged(ctx), request) })
}

// Scan passes on pages until there are no more, or page returns false.
func (c *Caller) Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := c.AdmitTo(Read, request.Range.GetTree()); err != nil {
		return err
	}
	if err := c.admitStream(ctx, Read); err != nil {
		return err
	}
	return c.timeScan(request, page, func(page func([]*messages.KeyValue) bool) error {
		return c.service.session.Scan(c.charged(ctx), request, page)
	})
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
	defer c.timeRead(time.Now(), metrics.Trees, "", 1)
	return c.visibleTrees(c.service.session.Trees(c.charged(ctx)))
}

// StaleTrees lists the trees in the node's own copy, which takes no primary.
func (c *Caller) StaleTrees(ctx context.Context) ([]kv.TreeInfo, error) {
	var client kv.Client
	binding.Bind[binding.Site[kv.Status]](&client, ownCopy{c})
	return client.Trees(ctx)
}

type ownCopy struct{ *Caller }

func (c ownCopy) Trees(ctx context.Context) ([]*messages.TreeInfo, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	return c.visibleTrees(c.service.ownTrees(c.charged(ctx)))
}

// Write applies a write at most once, as [session.Session.Write] does.
func (c *Caller) Write(ctx context.Context, write *messages.Write, minCopies int) (result model.Result, err error) {
	if write, err = c.admitWrite(write); err != nil {
		return result, err
	}
	c.keepOps(len(write.Ops))
	defer c.timeWrites(time.Now(), write)
	result, err = c.service.session.Write(ctx, write, minCopies)
	c.recordWrite(write, result.More.GetBranches(), err)
	return result, err
}

// Sweep deletes a range or drops a tree, in as many writes as it takes.
func (c *Caller) Sweep(ctx context.Context, write *messages.Write, minCopies int) (last model.Result, deleted int, err error) {
	if write, err = c.admitWrite(write); err != nil {
		return last, 0, err
	}
	last, deleted, err = c.service.session.Sweep(ctx, write, minCopies)
	c.recordWrite(write, nil, err)
	return last, deleted, err
}

// DeleteSet deletes a set of any size.
func (c *Caller) DeleteSet(ctx context.Context, write *messages.Write, minCopies int) (result model.Result, err error) {
	if write, err = c.admitWrite(write); err != nil {
		return result, err
	}
	result, err = c.service.session.DeleteSet(ctx, write, minCopies)
	c.recordWrite(write, nil, err)
	return result, err
}

// Lock waits until it has taken a lock, or ctx ends.
func (c *Caller) Lock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error) {
	if err := c.AdmitTo(Write, tree); err != nil {
		return nil, err
	}
	lock, err := c.service.session.Lock(ctx, tree, key, ttl)
	c.recordLock(tree, key, err)
	return lock, err
}

// TryLock takes a lock, or returns [model.ErrLocked].
func (c *Caller) TryLock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error) {
	if err := c.AdmitTo(Write, tree); err != nil {
		return nil, err
	}
	lock, err := c.service.session.TryLock(ctx, tree, key, ttl)
	c.recordLock(tree, key, err)
	return lock, err
}

// Acquire takes a lock for as long as a lease lasts, as [session.Session.Acquire] does.
func (c *Caller) Acquire(ctx context.Context, tree string, key []byte, lease uint64, holder string, wait time.Duration) (result model.Result, err error) {
	// The session makes the writes, and names no owner in them.
	if err = c.AdmitTo(Write, tree); err == nil && c.grant.Confined() {
		_, err = c.Lookup(ctx, &messages.LookupRequest{Lease: lease})
	}
	if err != nil {
		return result, err
	}
	result, err = c.service.session.Acquire(ctx, tree, key, lease, holder, wait)
	c.recordLock(tree, key, err)
	return result, err
}
