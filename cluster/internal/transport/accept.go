package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// complaintInterval keeps a scanner or a misconfigured peer from filling the log.
const complaintInterval = time.Minute

// accept serves an inbound connection from its first byte.
func (t *Transport) accept(c *conn) {
	deadline := time.AfterFunc(t.generousPatience(), func() { c.Close() })
	hello, err := t.hear(c)
	if err != nil {
		t.reject(c, err)
		deadline.Stop()
		return
	}
	deadline.Stop()
	c.peerID = hello.Id
	c.socket.source = meter{c.socket}
	if c.link {
		t.conns.assign(c, linked)
	} else {
		t.conns.assign(c, accepted)
		t.hurryCircuits()
	}

	kind := Kind(hello.Kind)
	switch {
	case hello.To != 0 && hello.To != t.config.ID, !kind.isCircuit() && !kind.isStream(), c.link != (kind == KindLink), !t.admitLevel(c, hello):
		_ = t.answer(c, 0) // It is closed either way.
		c.Close()
	case kind.isCircuit():
		t.receive(c, hello)
	case t.answer(c, kind) == nil:
		t.handler().Stream(kind, hello.Id, c)
	default:
		c.Close()
	}
}

// hear proves the dialler, and reads its hello. One that is set up differently
// is told so: from a bare hang-up it would conclude that this node had died.
func (t *Transport) hear(c *conn) (*messages.Hello, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.socket, first); err != nil {
		return nil, err
	}
	c.socket.source = io.MultiReader(bytes.NewReader(first), c.socket.source)

	var hello *messages.Hello
	var err error
	switch first[0] {
	case magic[0]:
		hello, err = t.hearPlaintext(c)
	case tlsFirstByte:
		hello, err = t.hearTLS(c)
	default:
		err = errForeign
	}
	if err == nil && hello.Protocol != protocol {
		return nil, errors.Join(errOtherProtocol, t.answer(c, 0))
	}
	return hello, err
}

func (t *Transport) hearPlaintext(c *conn) (*messages.Hello, error) {
	if t.config.Secrets == nil {
		hello, err := readHello(c)
		c.link = Kind(hello.GetKind()) == KindLink
		if t.secretsFor(c) == nil {
			return hello, err
		}
	}
	return nil, errors.Join(errPeerHasNoSecret, writeHello(c, &messages.Hello{NeedsSecret: true}))
}

func (t *Transport) hearTLS(c *conn) (*messages.Hello, error) {
	choose := func(offer *tls.ClientHelloInfo) (*tls.Config, error) {
		c.link = slices.Contains(offer.SupportedProtos, linkProtocol)
		c.site.Store(new(callerOf(offer)))
		if t.secretsFor(c) == nil {
			// In plaintext, which the dialler can tell from a rejected key.
			return nil, errors.Join(errSecretNeeded, writeHello(c, &messages.Hello{}))
		}
		return t.tlsFor(c), nil
	}
	if err := c.secure(tls.Server(c.socket, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: choose})); err != nil {
		return nil, err
	}
	return readHello(c)
}

func (t *Transport) answer(c *conn, kind Kind) error {
	return writeHello(c, &messages.Hello{Protocol: protocol, Id: t.config.ID, MaxLevel: t.config.MaxLevel, Kind: uint32(kind)})
}

// reject closes a connection whose handshake failed.
func (t *Transport) reject(c *conn, err error) {
	defer c.Close()
	if !isUntrusted(err) {
		return
	}
	if c.link {
		t.complain("rejected a link", c, inLinkTerms(err))
	} else {
		t.complain("rejected a connection to the peer port", c, err)
	}
	if !errors.Is(err, errForeign) {
		// Closing with bytes unread sends a reset, which can overtake the reason.
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (t *Transport) complain(what string, c *conn, err error) {
	now, last := time.Now(), t.complainedAt.Load()
	if (last == nil || now.Sub(*last) >= complaintInterval) && t.complainedAt.CompareAndSwap(last, &now) {
		t.config.Logger.Warn(what, "from", c.socket.RemoteAddr().String(), "error", err)
	}
}
