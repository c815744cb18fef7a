package etcdapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
)

const (
	// greetingTimeout is for a connection to show which protocol it speaks.
	greetingTimeout = 10 * time.Second
	acceptPause     = 20 * time.Millisecond
)

// http2Opening is how every gRPC connection begins, and no request of HTTP/1.
var http2Opening = []byte("PRI")

// port hands each connection to gRPC or to HTTP/1. gRPC's own server is about twice as fast as net/http's HTTP/2.
type port struct {
	server      *Server
	tls         *tls.Config
	connections *front.Connections

	grpc           *grpc.Server
	http           *front.Server
	toGRPC, toHTTP *handover
	running        sync.WaitGroup
}

func openPort(s *Server) *port {
	address, logger := s.config.Listener.Addr(), s.host.Logger
	p := &port{server: s, connections: front.NewConnections(descriptors.EtcdConnections(), logger), toGRPC: newHandover(address), toHTTP: newHandover(address)}
	// A client that offers both is no gRPC client.
	p.tls = front.WithProtocols(s.host.TLS, func([]string) []string { return []string{"http/1.1", "h2"} })
	p.grpc = newGRPCServer(s)
	p.http = front.ServeWithin(p.connections, p.toHTTP, front.NewHandler(s.service, logger, s.jsonRouter()), nil, logger)
	p.running.Go(func() { _ = p.grpc.Serve(p.toGRPC) }) // It fails only once the handover is closed.
	p.running.Go(p.accept)
	return p
}

func (p *port) accept() {
	for {
		conn, err := p.server.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) || p.server.draining.Err() != nil {
			if err == nil {
				conn.Close()
			}
			return
		}
		if err != nil {
			time.Sleep(acceptPause) // The process is most likely out of descriptors.
			continue
		}
		p.connections.Update(conn, http.StateNew)
		p.running.Go(func() { p.sort(conn) })
	}
}

// sort passes a connection on, once it is known what that speaks.
func (p *port) sort(raw net.Conn) {
	stop := context.AfterFunc(p.server.draining, func() { raw.Close() })
	_ = raw.SetDeadline(time.Now().Add(greetingTimeout)) // Whatever makes these fail also fails the greeting.
	conn, isGRPC, err := p.greet(raw)
	_ = raw.SetDeadline(time.Time{})
	stop()
	p.connections.Update(raw, http.StateClosed)
	switch {
	case err != nil:
		p.server.host.Logger.Debug("a connection to the etcd port ended before its first request", "from", raw.RemoteAddr(), "error", err)
		raw.Close()
	case isGRPC:
		p.toGRPC.give(newConnection(conn, raw, p.connections))
	default:
		p.toHTTP.give(conn)
	}
}

func (p *port) greet(raw net.Conn) (conn net.Conn, isGRPC bool, err error) {
	if p.tls != nil {
		secured := tls.Server(raw, p.tls)
		err := secured.HandshakeContext(p.server.draining)
		return secured, secured.ConnectionState().NegotiatedProtocol == "h2", err
	}
	opening := make([]byte, len(http2Opening))
	_, err = io.ReadFull(raw, opening)
	return &rewound{raw, opening}, bytes.Equal(opening, http2Opening), err
}

func (p *port) shutdown(ctx context.Context) {
	_ = p.server.config.Listener.Close() // It fails only if it is closed already.
	var both sync.WaitGroup
	both.Go(p.grpc.GracefulStop)
	_ = p.http.Shutdown(ctx) // Requests that are cut off learn of it themselves.
	both.Wait()
}

func (p *port) close() {
	_ = p.server.config.Listener.Close() // As in shutdown.
	p.grpc.Stop()
	p.http.Close()
	_, _ = p.toGRPC.Close(), p.toHTTP.Close()
	p.running.Wait()
}

// rewound is a connection whose first bytes are to be read again.
type rewound struct {
	net.Conn
	unread []byte
}

func (r *rewound) Read(data []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.Conn.Read(data)
	}
	n := copy(data, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// handover is a listener for the connections that it is given.
type handover struct {
	address net.Addr
	conns   chan net.Conn
	closed  context.Context
	close   context.CancelFunc
}

func newHandover(address net.Addr) *handover {
	h := &handover{address: address, conns: make(chan net.Conn)}
	h.closed, h.close = context.WithCancel(context.Background())
	return h
}

func (h *handover) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed.Done():
		conn.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

func (h *handover) Close() error {
	h.close()
	return nil
}

func (h *handover) Addr() net.Addr { return h.address }
