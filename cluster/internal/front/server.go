package front

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
)

const (
	// maxHeaderBytes has room for three keys of 4 KiB in a query, percent-encoded.
	maxHeaderBytes = 48 << 10
	// headerTimeout covers the TLS handshake too.
	headerTimeout = 10 * time.Second
	// idleTimeout is above the minute after which most load balancers let go, so
	// that it is not the node that closes a connection as it is being reused.
	idleTimeout = 90 * time.Second
)

// Server serves a handler on a listener of the node's own.
type Server struct {
	http *http.Server
	// running counts the accept loop and each connection's goroutine.
	running     sync.WaitGroup
	connections *Connections
	// endWatches ends the requests that would never finish by themselves.
	endWatches context.CancelFunc
}

// Serve starts serving HTTP/1.1 on listener, behind TLS unless tlsConfig is nil.
// The server closes the listener.
func Serve(listener net.Listener, handler http.Handler, tlsConfig *tls.Config, logger *slog.Logger) *Server {
	return ServeWithin(NewConnections(descriptors.Connections(), orDiscard(logger)), listener, handler, tlsConfig, logger)
}

// ServeWithin is [Serve] for a port whose connections are not all HTTP's.
func ServeWithin(connections *Connections, listener net.Listener, handler http.Handler, tlsConfig *tls.Config, logger *slog.Logger) *Server {
	logger = orDiscard(logger)
	shutdown, endWatches := context.WithCancel(context.Background())
	base := context.WithValue(context.Background(), shutdownKey{}, shutdown)
	if address, ok := listener.Addr().(*net.TCPAddr); ok && address.IP.IsLoopback() {
		base = context.WithValue(base, onLoopback{}, true)
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, withoutHTTP2(tlsConfig))
	}
	s := &Server{connections: connections, endWatches: endWatches}
	s.http = &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return base },
		ConnState:         s.track,
		ErrorLog:          serverLog(logger),
		// One request at a time on a connection, so that the cap on one bounds the other.
		Protocols: new(http.Protocols),
	}
	s.http.Protocols.SetHTTP1(true)
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the API has stopped taking connections", "error", err)
		}
	})
	return s
}

func withoutHTTP2(config *tls.Config) *tls.Config {
	return WithProtocols(config, func(offered []string) []string {
		return slices.DeleteFunc(slices.Clone(offered), func(protocol string) bool { return protocol == "h2" })
	})
}

// WithProtocols returns a server's config, or nil, with other protocols for clients to choose from.
func WithProtocols(config *tls.Config, replace func(offered []string) []string) *tls.Config {
	if config == nil {
		return nil
	}
	config = config.Clone()
	config.NextProtos = replace(config.NextProtos)
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			return WithProtocols(chosen, replace), err
		}
	}
	return config
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	s.connections.Update(conn, state)
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed, http.StateHijacked:
		s.running.Done()
	}
}

// Shutdown stops taking requests, and lets those in progress finish until ctx ends.
// Then it cuts them off, and returns ctx's error. Either way it waits for their
// handlers to return. Watches, and waits for links, end at once.
func (s *Server) Shutdown(ctx context.Context) error {
	// http.Server would give a connection that has sent nothing five seconds.
	s.connections.closeUnused()
	s.endWatches()
	err := s.http.Shutdown(ctx)
	s.Close()
	return err
}

// Close cuts off every request, and waits for their handlers to return.
func (s *Server) Close() {
	s.endWatches()
	s.http.Close()
	s.running.Wait()
}

// serverLog passes on net/http's complaints. Anyone can cause a failed handshake,
// so those must not fill the log.
func serverLog(logger *slog.Logger) *log.Logger {
	return log.New(iofunc.Writer(func(line []byte) (int, error) {
		level := slog.LevelWarn
		if bytes.Contains(line, []byte("TLS handshake error")) {
			level = slog.LevelDebug
		}
		logger.Log(context.Background(), level, "trouble on the API port", "error", string(bytes.TrimSpace(line)))
		return len(line), nil
	}), "", 0)
}
