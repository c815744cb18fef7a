package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

var errWitness = fmt.Errorf("%w: this node is a witness, which holds no data; use a data node", model.ErrUnavailable)

// local is the backend of a node in this process.
type local struct {
	site     Site
	status   func(context.Context) ([]byte, error)
	barriers *Merger[struct{}, struct{}]
	closed   atomic.Bool
}

// Local returns the backend for a node in this process. Closing it leaves the
// node running.
func Local(site Site, statusJSON func(context.Context) ([]byte, error)) Backend {
	l := &local{site: site, status: statusJSON}
	l.barriers = NewMerger(func(ctx context.Context, readers []struct{}) ([]struct{}, error) {
		return readers, model.ReplyError(site.Call(ctx, messages.BarrierCall()))
	})
	return l
}

func (l *local) Close() {
	l.closed.Store(true)
	l.barriers.Close()
}

func (l *local) Clock() uint64 { return l.site.Route().Clock }

// usable returns an error if no wait would make the node serve.
func (l *local) usable() error {
	switch route := l.site.Route(); {
	case route.Stopped || l.closed.Load():
		return model.ErrClosedUnavailable
	case route.Witness:
		return errWitness
	}
	return nil
}

func (l *local) Call(ctx context.Context, call *messages.Call) (*messages.Reply, error) {
	if err := l.usable(); err != nil {
		return nil, err
	}
	return l.site.Call(ctx, call), nil
}

// prepareRead returns once the node's own copy may be read.
func (l *local) prepareRead(ctx context.Context, by time.Time, stale bool) error {
	if err := l.usable(); err != nil || stale {
		return err
	}
	_, err := l.barriers.Do(ctx, by, struct{}{})
	return err
}

func (l *local) Get(ctx context.Context, by time.Time, key *messages.ReadKey, stale bool) (*messages.KeyValue, error) {
	if err := l.prepareRead(ctx, by, stale); err != nil {
		return nil, err
	}
	entry, err := l.site.Get(key)
	return entry, notServing(err)
}

func (l *local) Trees(ctx context.Context, by time.Time) ([]*messages.TreeInfo, error) {
	if err := l.prepareRead(ctx, by, false); err != nil {
		return nil, err
	}
	trees, err := l.site.Trees()
	return trees, notServing(err)
}

func (l *local) Scan(ctx context.Context, by time.Time, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := l.prepareRead(ctx, by, request.Stale); err != nil {
		return err
	}
	cursor, err := l.site.Scan(request.Range)
	if err != nil {
		return notServing(err)
	}
	defer cursor.Close()
	for {
		if err := l.interrupted(ctx); err != nil {
			return model.CutShort(err)
		}
		entries, err := cursor.Next()
		if err != nil {
			return model.CutShort(err)
		}
		if len(entries) == 0 || !page(entries) {
			return nil
		}
	}
}

func (l *local) Watch(ctx context.Context, by time.Time, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if err := l.prepareRead(ctx, by, false); err != nil {
		return err
	}
	return notServing(l.site.Watch(ctx, request, page))
}

func (l *local) Backup(ctx context.Context, by time.Time, w io.Writer) error {
	if err := l.prepareRead(ctx, by, false); err != nil {
		return err
	}
	var (
		begun    bool
		writeErr error
	)
	err := l.site.Backup(WriterFunc(func(data []byte) (n int, err error) {
		begun = true
		if err := l.interrupted(ctx); err != nil {
			return 0, err
		}
		n, writeErr = w.Write(data)
		return n, writeErr
	}))
	switch {
	case writeErr != nil:
		return writeErr
	case err != nil && begun:
		return model.CutShort(err)
	}
	return notServing(err)
}

func (l *local) Status(ctx context.Context, _ time.Time) ([]byte, error) { return l.status(ctx) }

func (l *local) interrupted(ctx context.Context) error {
	if l.closed.Load() {
		return model.ErrClosed
	}
	return ctx.Err()
}

// notServing makes a site's error [model.Transient], unless every node would give it.
func notServing(err error) error {
	if err == nil || errors.Is(err, model.ErrWrongMode) || errors.Is(err, model.ErrTrimmed) {
		return err
	}
	return model.Transient(err.Error())
}

// WriterFunc makes a function an [io.Writer].
type WriterFunc func([]byte) (int, error)

func (f WriterFunc) Write(data []byte) (int, error) { return f(data) }
