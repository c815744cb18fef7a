package front

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// Host is what a node offers to a front that is started after it, on a port of its own.
type Host struct {
	Service *service.Service
	// TLS is the API's, or nil.
	TLS    *tls.Config
	Logger *slog.Logger
	Calls  *metrics.Calls
	// Listen returns the given listener, or else one on the address, if the API could use it.
	Listen func(ctx context.Context, what string, given net.Listener, address string) (net.Listener, error)
	// URLOf returns where clients are likely to find a listener, unless an address says so.
	URLOf func(listener net.Listener, advertised string) (string, error)
	// Etcd is what the node's heartbeats give. It is nil while no such front runs.
	Etcd atomic.Pointer[Served]

	mu sync.Mutex
	// shutdown is that of the front which runs.
	shutdown func(context.Context)
}

// Served is a tree, and where it is served.
type Served struct{ URL, Tree string }

// OnShutdown says what lets the front's requests finish, once the node has handed over.
func (h *Host) OnShutdown(shutdown func(context.Context)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shutdown = shutdown
}

// Shutdown calls that function, if there is one.
func (h *Host) Shutdown(ctx context.Context) {
	h.mu.Lock()
	shutdown := h.shutdown
	h.mu.Unlock()
	if shutdown != nil {
		shutdown(ctx)
	}
}
