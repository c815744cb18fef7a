package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// What requests need that outlast the server's deadlines.

const (
	// maxWatches leaves half of the connections for other requests.
	maxWatches = maxConnections / 2
	// farewellTimeout is how long the last write of a watch may take.
	farewellTimeout = time.Second
)

var errShuttingDown = errors.New("the server is shutting down; resume at another node")

var errTooManyWatches = fmt.Errorf("%w: this node serves at most %d watches; use another, or fewer", kv.ErrOverloaded, maxWatches)

// shutdownKey has, in the context of a request to a [Server], a context that ends
// when that begins to shut down.
type shutdownKey struct{}

// untilShutdown returns the request's context, which now also ends when the server
// begins to shut down.
func (a *api) untilShutdown(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(a.shutdownOf(ctx), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (a *api) shutdownOf(ctx context.Context) context.Context {
	if own, ok := ctx.Value(shutdownKey{}).(context.Context); ok {
		return own
	}
	host, ok := ctx.Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	fresh, begin := context.WithCancel(context.Background())
	shutdown, known := a.shutdowns.LoadOrStore(host, fresh)
	if known {
		begin()
	} else {
		host.RegisterOnShutdown(begin)
	}
	return shutdown.(context.Context)
}

// unhurried lifts the reply's deadline for work that may take long. The function
// that it returns sets one again.
func unhurried(w http.ResponseWriter) (done func()) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Time{}) // As in readBody.
	return func() { _ = controller.SetWriteDeadline(time.Now().Add(writeTimeout)) }
}

// breakOff shows the client that a reply which has begun is not whole: a deadline
// in the past keeps the server from ending the body properly.
func breakOff(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)) // As in readBody.
}

// outlet is the reply to a watch. It lasts for as long as its reader keeps up,
// until its context ends; a write that is stuck then is cut off.
type outlet struct {
	w          http.ResponseWriter
	controller *http.ResponseController

	// mu orders the deadlines that writes set with the last one.
	mu     sync.Mutex
	ending bool
}

// watching runs serve in a slot for a watch.
func (a *api) watching(w http.ResponseWriter, r *request, serve func(context.Context, *outlet) error) error {
	select {
	case a.watches <- struct{}{}:
		defer func() { <-a.watches }()
	default:
		return errTooManyWatches
	}
	ctx, cancel := a.untilShutdown(r)
	defer cancel()
	out := &outlet{w: w, controller: http.NewResponseController(w)}
	context.AfterFunc(ctx, out.end)
	defer out.end()
	return serve(ctx, out)
}

// end sets the last deadline, once: w must not be used after its handler returns.
func (o *outlet) end() { o.allow(farewellTimeout, true) }

func (o *outlet) allow(timeout time.Duration, last bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ending {
		o.ending = last
		_ = o.controller.SetWriteDeadline(time.Now().Add(timeout)) // As in readBody.
	}
}

func (o *outlet) Write(data []byte) (int, error) {
	o.allow(writeTimeout, false)
	return o.w.Write(data)
}

func (o *outlet) flush() error { return o.controller.Flush() }
