package front

import (
	"context"
	"errors"
	"net/http"
)

// ErrShuttingDown says why a watch has ended.
var ErrShuttingDown = errors.New("the server is shutting down; resume at another node")

// shutdownKey has, in the context of a request to a [Server], a context that ends
// when that begins to shut down.
type shutdownKey struct{}

// UntilShutdown returns the request's context, which now also ends when the server
// begins to shut down.
func UntilShutdown(r *Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(r.handler.shutdownOf(ctx), cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (h *handler) shutdownOf(ctx context.Context) context.Context {
	if own, ok := ctx.Value(shutdownKey{}).(context.Context); ok {
		return own
	}
	host, ok := ctx.Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	fresh, begin := context.WithCancel(context.Background())
	shutdown, known := h.shutdowns.LoadOrStore(host, fresh)
	if known {
		begin()
	} else {
		host.RegisterOnShutdown(begin)
	}
	return shutdown.(context.Context)
}
