package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

// dial connects to an address and shakes hands.
func (t *Transport) dial(ctx context.Context, address string, hello *messages.Hello) (*conn, error) {
	raw, err := t.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c, err := t.conns.add(raw, dialled)
	if err != nil {
		return nil, err
	}
	spare := context.AfterFunc(ctx, func() { c.Close() })
	err = t.greet(c, hello)
	if !spare() {
		err = fmt.Errorf("no answer to the handshake: %w", ctx.Err())
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.socket.source = meter{c.socket}
	return c, nil
}

// greet is the dialler's half of the handshake.
func (t *Transport) greet(c *conn, hello *messages.Hello) error {
	if err := t.secure(c, tls.Client); err != nil {
		return explainTLS(err)
	}
	hello.Protocol, hello.Id = protocol, t.config.ID
	if err := writeHello(c, hello); err != nil {
		return err
	}
	// In TLS 1.3 a client learns only from its first read that it was rejected.
	answer, err := readHello(c)
	switch {
	case err != nil:
		return explainTLS(err)
	case answer.NeedsSecret:
		return errSecretNeeded
	case answer.Protocol != protocol:
		return fmt.Errorf("%w (it has %d, this node %d)", errOtherProtocol, answer.Protocol, protocol)
	case hello.To != 0 && answer.Id != hello.To:
		return fmt.Errorf("the node there has id %x, not %x", answer.Id, hello.To)
	case answer.Kind != hello.Kind:
		return fmt.Errorf("the peer declined a connection of kind %d", hello.Kind)
	}
	c.peerID = answer.Id
	return nil
}

// secure puts one end of TLS on a connection, if the node has secrets.
func (t *Transport) secure(c *conn, end func(net.Conn, *tls.Config) *tls.Conn) error {
	if t.config.Secrets == nil {
		return nil
	}
	config, ownKey := t.config.Secrets.PeerTLS()
	secured := end(c.socket, config)
	if err := secured.Handshake(); err != nil {
		return err
	}
	c.Conn, c.ownKey, c.peerKey = secured, ownKey, trust.PeerKey(secured.ConnectionState())
	return nil
}

// explainTLS puts a failed handshake in an operator's terms.
func explainTLS(err error) error {
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		if strings.HasPrefix(magic, string(notTLS.RecordHeader[:])) {
			return errPeerHasNoSecret
		}
		return errForeign
	}
	// This is how crypto/tls reports an alert from the other end.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w (%w)", errSecretRejected, alert.Err)
	}
	if errors.Is(err, trust.ErrWrongSecret) {
		return fmt.Errorf("%w: give both the same secret file", err)
	}
	return err
}

// isUntrusted reports whether a dial reached something that cannot be a peer.
func isUntrusted(err error) bool {
	return isAny(err, trust.ErrWrongSecret, errSecretRejected, errSecretNeeded, errPeerHasNoSecret, errForeign, errOtherProtocol)
}

// isRefused reports whether a dial found that no node lives at the address. A
// process that is dying may still accept a connection, and then hang up.
func isRefused(err error) bool {
	return isAny(err, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, io.EOF, io.ErrUnexpectedEOF)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
