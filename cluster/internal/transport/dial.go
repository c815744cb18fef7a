package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

// dial connects to an address and shakes hands.
func (t *Transport) dial(ctx context.Context, address string, hello *messages.Hello, sites Sites) (*conn, error) {
	link := Kind(hello.Kind) == KindLink
	if link && t.config.Secrets != nil && t.config.LinkSecrets == nil {
		return nil, errNoLinkSecret
	}
	raw, err := t.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c, err := t.conns.add(raw, dialled)
	if err != nil {
		return nil, err
	}
	c.link = link
	c.site.Store(&sites.To)
	spare := context.AfterFunc(ctx, func() { c.Close() })
	err = t.greet(c, hello, sites.From)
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
func (t *Transport) greet(c *conn, hello *messages.Hello, ownSite string) error {
	if t.secretsFor(c) != nil {
		config := t.tlsFor(c)
		if c.link {
			config.NextProtos = append(config.NextProtos, callerPrefix+ownSite)
		}
		if err := c.secure(tls.Client(c.socket, config)); err != nil {
			return err
		}
	}
	hello.Protocol, hello.Id, hello.MaxLevel = protocol, t.config.ID, t.config.MaxLevel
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
	case !t.admitLevel(c, answer):
		return errLevelTooLow
	}
	c.peerID = answer.Id
	return nil
}

// secretsFor returns the secrets that a connection rests on, or nil for none.
func (t *Transport) secretsFor(c *conn) *trust.Secrets {
	if c.link {
		return t.config.LinkSecrets.With(c.siteName())
	}
	return t.config.Secrets
}

// tlsFor returns the configuration for either end of a connection that has
// secrets, and notes the key that this end will prove.
func (t *Transport) tlsFor(c *conn) (config *tls.Config) {
	config, c.ownKey = t.secretsFor(c).PeerTLS()
	if c.link {
		config.NextProtos = []string{linkProtocol}
	}
	return config
}

// secure shakes hands on one end of TLS, and puts that on the connection.
func (c *conn) secure(end *tls.Conn) error {
	if err := end.Handshake(); err != nil {
		return explainTLS(err)
	}
	c.Conn, c.peerKey = end, trust.PeerKey(end.ConnectionState())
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

// explainDial puts a failure to reach an address in an operator's terms.
func explainDial(address string, err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the name %s cannot be resolved: %s", lookup.Name, lookup.Err)
	}
	switch {
	case isAny(err, context.DeadlineExceeded, os.ErrDeadlineExceeded, syscall.ETIMEDOUT):
		return fmt.Errorf("%s does not answer", address)
	case isAny(err, syscall.EHOSTUNREACH, syscall.ENETUNREACH):
		return fmt.Errorf("there is no route to %s", address)
	case isRefused(err):
		return fmt.Errorf("no node is running at %s", address)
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
	const winsockAborted, winsockReset, winsockRefused syscall.Errno = 10053, 10054, 10061
	return isAny(err, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, io.EOF, io.ErrUnexpectedEOF,
		winsockAborted, winsockReset, winsockRefused)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
