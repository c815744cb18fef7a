package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

var errStranger = errors.New("another node has taken this address")

// tokenlessHeader is that of a request to an address that has not been checked. It is
// never changed.
var tokenlessHeader = http.Header{"Content-Type": {rpcwire.ContentType}, "User-Agent": {"heliograph"}}

// target is an address to dial.
type target struct {
	address string
	// The site and the node that the address must lead to, or 0 for any. Only a
	// discovered address has a node.
	siteID, nodeID uint64
}

func (t target) discovered() bool { return t.nodeID != 0 }

// dialer makes sockets.
type dialer struct {
	connect func(ctx context.Context, address string) (net.Conn, error)
	// tls is nil for plain HTTP.
	tls *tls.Config
	// header and hello are shared by all requests, and never changed.
	header http.Header
	hello  *messages.HelloRequest
}

type dialKey struct{}

// WithDial makes a client that is dialled with the returned context open all its
// connections with dial, in place of TCP.
func WithDial(ctx context.Context, dial func(ctx context.Context, address string) (net.Conn, error)) context.Context {
	return context.WithValue(ctx, dialKey{}, dial)
}

func newDialer(ctx context.Context, config Config) *dialer {
	d := &dialer{connect: connectTCP, tls: config.TLS.Clone(), header: tokenlessHeader.Clone(), hello: &messages.HelloRequest{Discover: config.Discover}}
	if dial, ok := ctx.Value(dialKey{}).(func(context.Context, string) (net.Conn, error)); ok {
		d.connect = dial
	}
	if config.Token != "" {
		d.header.Set("Authorization", "Bearer "+config.Token)
	}
	return d
}

// dial opens a socket. Addresses get reassigned, so a new connection to a target
// with a site must say where it leads before it may carry the token.
func (d *dialer) dial(ctx context.Context, to target) (*socket, error) {
	conn, err := d.connect(ctx, to.address)
	if err == nil && d.tls != nil {
		conn, err = d.secure(ctx, conn, to)
	}
	if err != nil {
		return nil, explain(err)
	}
	s := newSocket(to, conn)
	if to.siteID != 0 {
		if err := s.checkIdentity(ctx); err != nil {
			s.close()
			return nil, err
		}
	}
	s.header = d.header
	return s, nil
}

func connectTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// secure closes conn if it fails.
func (d *dialer) secure(ctx context.Context, conn net.Conn, to target) (net.Conn, error) {
	config := d.tls.Clone()
	config.NextProtos = nil
	// A discovered node's certificate must be for the host that it advertises.
	if config.ServerName == "" || to.discovered() {
		config.ServerName, _, _ = net.SplitHostPort(to.address)
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}

func (s *socket) checkIdentity(ctx context.Context) error {
	answer, err := s.ask(ctx, rpcwire.Identify, nil)
	_, refused := errors.AsType[refusal](err)
	_, unsuitable := errors.AsType[*mismatch](err)
	switch {
	case refused || unsuitable:
		// The cause is only text, because a stranger's refusal must not end a call.
		return fmt.Errorf("%w: %.200s", errStranger, err.Error())
	case err != nil:
		return err
	case answer.Route.SiteId != s.siteID || s.discovered() && (answer.Route.NodeId != s.nodeID || answer.Route.Witness):
		return errStranger
	}
	return nil
}

// greeting is what a node has said to a hello.
type greeting struct {
	// answer is nil if none came.
	answer    *messages.ClientAnswer
	roundTrip time.Duration
}

// greet returns a new socket to a data node. A witness's greeting comes with an error.
func (d *dialer) greet(ctx context.Context, to target) (*socket, greeting, error) {
	s, err := d.dial(ctx, to)
	if err != nil {
		return nil, greeting{}, err
	}
	sent := time.Now()
	answer, err := s.ask(ctx, rpcwire.Hello, d.hello)
	heard := greeting{answer, time.Since(sent)}
	switch {
	case err != nil && ctx.Err() != nil:
		err = errSilent
	case err != nil:
	case answer.Route.Witness:
		err = errWitness
	case answer.Route.Stopped:
		err = errStopped
	default:
		return s, heard, nil
	}
	s.close()
	return nil, heard, err
}
