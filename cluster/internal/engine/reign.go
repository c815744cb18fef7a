package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// reign is a stretch in which the node is the primary of one term, or of none.
type reign struct {
	// fence is nil if it is not primary.
	fence *messages.Fence
	ctx   context.Context
	end   context.CancelFunc
}

// reigns follows one with the next.
type reigns struct {
	mu      sync.Mutex
	current *reign
}

func (r *reigns) now() *reign {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// begin starts the reign with a fence, unless that is the current one.
func (r *reigns) begin(fence *messages.Fence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil {
		if r.current.fence.GetTerm() == fence.GetTerm() {
			return
		}
		r.current.end()
	}
	r.current = &reign{fence: fence}
	r.current.ctx, r.current.end = context.WithCancel(context.Background())
}

// WhilePrimary is as cluster.Node describes it.
func (e *Engine) WhilePrimary(ctx context.Context, fn func(context.Context) error) error {
	for ctx.Err() == nil {
		current := e.reigns.now()
		if current.fence != nil {
			if deposed, err := current.run(ctx, fn); !deposed {
				return err
			}
		}
		select {
		case <-current.ctx.Done():
		case <-ctx.Done():
		case <-e.done:
			return model.ErrClosed
		}
	}
	return ctx.Err()
}

func (r *reign) run(ctx context.Context, fn func(context.Context) error) (deposed bool, err error) {
	ctx, cancel := context.WithCancelCause(model.WithFence(ctx, r.fence))
	defer cancel(nil)
	defer context.AfterFunc(r.ctx, func() { cancel(model.ErrDeposed) })()
	err = fn(ctx)
	// A write can be refused just before the node hears that its term is over.
	return r.ctx.Err() != nil || errors.Is(err, model.ErrDeposed), err
}
