package etcdapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/credentials"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
)

// connection is a gRPC client's. It is also the [credentials.AuthInfo] of its calls, which so find it.
type connection struct {
	net.Conn
	// raw is what lies beneath TLS, and can be closed without waiting for the client.
	raw     net.Conn
	address string
	chains  [][]*x509.Certificate
	// receiving keeps a client that has stopped in the middle of its requests from taking every turn.
	receiving chan struct{}
	closed    atomic.Bool

	table *front.Connections
	mu    sync.Mutex
	calls int
}

func newConnection(conn, raw net.Conn, table *front.Connections) *connection {
	c := &connection{Conn: conn, raw: raw, address: raw.RemoteAddr().String(), receiving: make(chan struct{}, receivingOnOneConnection), table: table}
	if secured, ok := conn.(*tls.Conn); ok {
		c.chains = secured.ConnectionState().VerifiedChains
	}
	table.Update(raw, http.StateNew)
	return c
}

// count notes that a call has begun or, with -1, ended. A connection with none may be closed to make room.
func (c *connection) count(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls += change; c.calls == 0 {
		c.table.Update(c.raw, http.StateIdle)
	} else if c.calls == change {
		c.table.Update(c.raw, http.StateActive)
	}
}

func (c *connection) Close() error {
	c.closed.Store(true)
	c.table.Update(c.raw, http.StateClosed)
	return c.raw.Close()
}

func (*connection) AuthType() string { return "heliograph" }

// greeted is the [credentials.TransportCredentials] of connections that the port has secured already.
type greeted struct{}

func (greeted) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return conn, conn.(*connection), nil
}

func (greeted) ClientHandshake(context.Context, string, net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return nil, nil, errors.ErrUnsupported
}

func (greeted) Info() credentials.ProtocolInfo            { return credentials.ProtocolInfo{} }
func (g greeted) Clone() credentials.TransportCredentials { return g }
func (greeted) OverrideServerName(string) error           { return nil }
