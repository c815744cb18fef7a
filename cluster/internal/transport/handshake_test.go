package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestAWrongOrMissingSecretIsNamed(t *testing.T) {
	one, other := trust.NewSecret(), trust.NewSecret()
	for _, test := range []struct {
		name              string
		dialler, acceptor *trust.Secrets
		want              error
	}{
		{"different", secretsOf(one), secretsOf(other), trust.ErrWrongSecret},
		{"dialler ahead", secretsOf(other, one), secretsOf(one), errSecretRejected},
		{"dialler has none", nil, secretsOf(one), errSecretNeeded},
		{"acceptor has none", secretsOf(one), nil, errPeerHasNoSecret},
	} {
		t.Run(test.name, func(t *testing.T) {
			a, b := start(t, Config{ID: 1, Secrets: test.dialler}), start(t, Config{ID: 2, Secrets: test.acceptor})
			a.Send(b.address, control(2, 0))
			eventually.Holds(t, "the peer is reported", func() bool { return a.untrusted.len()+a.refused.len() > 0 })
			if errs := a.untrusted.all(); len(errs) == 0 || !errors.Is(errs[0], test.want) {
				t.Errorf("got %v, want %v", errs, test.want)
			}
			if _, err := a.Open(t.Context(), b.address, 2, KindSnapshot); !errors.Is(err, test.want) {
				t.Errorf("Open: got %v, want %v", err, test.want)
			}
			if b.control.len()+b.streamsFrom.len() > 0 {
				t.Error("an unproven peer reached the handler")
			}
		})
	}
}

func TestAnHTTPPortIsNamed(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		server := httptest.NewServer(http.NotFoundHandler())
		defer server.Close()
		a := start(t, Config{ID: 1, Secrets: secrets})
		// Only a line end makes the server answer, and TLS sends one by chance.
		eventually.Holds(t, "the port is found foreign", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := a.Open(ctx, server.Listener.Addr().String(), 0, KindGossip)
			return errors.Is(err, errForeign)
		})
	})
}

// say opens a plaintext connection with a hello of the test's own.
func say(t *testing.T, address string, hello *messages.Hello) (net.Conn, *messages.Hello, error) {
	t.Helper()
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	if err := writeHello(conn, hello); err != nil {
		t.Fatal(err)
	}
	answer, err := readHello(conn)
	return conn, answer, err
}

func TestAnotherProtocolOrKindIsDeclined(t *testing.T) {
	b := start(t, Config{ID: 2})
	for _, hello := range []*messages.Hello{
		{Protocol: protocol + 1, Kind: uint32(kindControl)},
		{Protocol: protocol, Kind: 99},
	} {
		if _, answer, err := say(t, b.address, hello); err != nil || answer.Protocol != protocol || answer.Kind != 0 {
			t.Errorf("hello %v: got %v, %v; want our protocol and no kind", hello, answer, err)
		}
	}
}

func TestACircuitsLaterConnectionReplacesItsEarlier(t *testing.T) {
	b := start(t, Config{ID: 2})
	attempt := func(number uint64) (net.Conn, error) {
		conn, _, err := say(t, b.address, &messages.Hello{Protocol: protocol, Kind: uint32(kindControl), Circuit: 7, Attempt: number})
		return conn, err
	}
	first := must(attempt(1))
	must(attempt(3))
	wantClosed(t, first)
	if _, err := attempt(2); err == nil {
		t.Error("a hello that was delayed displaced a later one")
	}
}

func TestSecretsRotateWithNoMessageLost(t *testing.T) {
	old, next := trust.NewSecret(), trust.NewSecret()
	oldKey, nextKey := secretsOf(old).Own(), secretsOf(next).Own()
	var paths []string
	var nodes []*node
	rewrite := func(path string, secrets ...string) {
		if err := os.WriteFile(path, []byte(strings.Join(secrets, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for id := range uint64(2) {
		path := filepath.Join(t.TempDir(), "secret")
		rewrite(path, old)
		paths = append(paths, path)
		nodes = append(nodes, start(t, Config{ID: id + 1, Secrets: must(trust.SecretsFromFile(path, trust.NewFiles(nil))), Timeout: 4 * quick}))
	}
	sent := 0
	sendUntil := func(what string, condition func() bool) {
		eventually.Holds(t, what, func() bool {
			for i, n := range nodes {
				peer := nodes[1-i]
				n.Send(peer.address, control(peer.config.ID, uint64(sent)))
				n.Send(peer.address, bulk(peer.config.ID, uint64(sent), nil))
			}
			sent++
			return condition()
		})
	}
	allProvedNext := func(n *node) bool {
		conns := n.conns.list(accepted)
		return len(conns) == 2 && !slices.ContainsFunc(conns, func(c *conn) bool { return c.peerKey != nextKey })
	}

	for i, n := range nodes {
		rewrite(paths[i], old, next)
		sendUntil("the new secret is accepted", func() bool { return n.config.Secrets.Accepts(nextKey) })
	}
	oldStream := must(nodes[0].Open(t.Context(), nodes[1].address, 2, KindSnapshot))
	formerPeer := start(t, Config{ID: 9, Secrets: secretsOf(old, next), Timeout: 4 * quick})
	formerStream := must(formerPeer.Open(t.Context(), nodes[1].address, 2, KindSnapshot))
	for i := range nodes {
		rewrite(paths[i], next, old)
	}
	sendUntil("one node's circuits prove the new secret", func() bool { return allProvedNext(nodes[0]) })
	sendUntil("the other's do", func() bool {
		proved := slices.DeleteFunc(nodes[1].conns.list(accepted), func(c *conn) bool { return c.peerKey != nextKey })
		return len(proved) == 2
	})
	for i := range nodes {
		rewrite(paths[i], next)
	}
	sendUntil("nothing rests on the old secret", func() bool {
		return allProvedNext(nodes[1]) && !nodes[0].config.Secrets.Accepts(oldKey)
	})
	wantClosed(t, oldStream)
	wantClosed(t, formerStream)
	afterwards := time.Now().Add(2 * nodes[0].checkInterval())
	sendUntil("the circuits have looked at their peers' keys", func() bool { return time.Now().After(afterwards) })

	for _, n := range nodes {
		wantSequence(t, &n.control, sent)
		wantSequence(t, &n.bulk, sent)
		if n.dropped.len()+n.refused.len()+n.untrusted.len() > 0 {
			t.Errorf("dropped %v, refused %v, untrusted %v", n.dropped.all(), n.refused.all(), n.untrusted.all())
		}
	}
	if _, err := formerPeer.Open(t.Context(), nodes[1].address, 2, KindSnapshot); !errors.Is(err, errSecretRejected) {
		t.Errorf("with the old secret: got %v, want %v", err, errSecretRejected)
	}
}

func TestJunkAndSilenceAreClosed(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		b := start(t, Config{ID: 2, Secrets: secrets, Timeout: quick / 2})
		var conns []net.Conn
		for _, junk := range []string{
			"",
			"H",
			"GET / HTTP/1.1\r\n\r\n",
			"HEAD / HTTP/1.1\r\n\r\n",
			magic + "\xff\xff",
			magic + "\x00\x03\xff\xff\xff",
			"\x16\x03\x01\xff\xff",
			strings.Repeat("\x16\x03\x01\x00\x01\x01", 10_000),
		} {
			conn := must(net.Dial("tcp", b.address))
			_, _ = io.WriteString(conn, junk) // The node may hang up before the end.
			conns = append(conns, conn)
		}
		for _, conn := range conns {
			wantClosed(t, conn)
		}
		if b.control.len()+b.bulk.len()+b.streamsFrom.len() > 0 {
			t.Error("junk reached the handler")
		}
		start(t, Config{ID: 1, Secrets: secrets}).reach(t, b.address, b)
	})
}

func TestIdleConnectionsCannotLockOutAPeer(t *testing.T) {
	const room = 8
	b := start(t, Config{ID: 2}, func(l *limits) { l.unproven, l.accepted = room, room })
	for i := range uint64(3 * room) {
		if _, _, err := say(t, b.address, &messages.Hello{Protocol: protocol, Kind: uint32(kindControl), Circuit: i}); err != nil {
			t.Fatal(err)
		}
	}
	for range 3 * room {
		conn := must(net.Dial("tcp", b.address))
		t.Cleanup(func() { conn.Close() })
	}
	start(t, Config{ID: 1}).reach(t, b.address, b)
	if unproven, accepted := len(b.conns.list(unproven)), len(b.conns.list(accepted)); unproven > room || accepted > room {
		t.Errorf("%d unproven and %d accepted connections, want at most %d of each", unproven, accepted, room)
	}
}

func TestAProvenConnectionMayNotIdleForEver(t *testing.T) {
	b := start(t, Config{ID: 2, Timeout: quick}, func(l *limits) { l.silence = 2 * quick })
	wantClosed(t, must(start(t, Config{ID: 1}).Open(t.Context(), b.address, 2, KindSnapshot)))
}

func TestStreams(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		a, b := start(t, Config{ID: 1, Secrets: secrets}), start(t, Config{ID: 2, Secrets: secrets})
		if _, err := a.Open(t.Context(), b.address, 3, KindSnapshot); err == nil || !strings.Contains(err.Error(), "has id 2, not 3") {
			t.Errorf("a stream to the wrong node: got %v", err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		stream := must(a.Open(ctx, b.address, 0, KindSnapshot))
		cancel()
		sent := bytes.Repeat([]byte("snapshot"), 1<<17)
		go func() { _, _ = stream.Write(sent) }()
		echoed := make([]byte, len(sent))
		if _, err := io.ReadFull(stream, echoed); err != nil || !bytes.Equal(echoed, sent) {
			t.Fatalf("the echo differs: %v", err)
		}
		if got := b.streamsFrom.all(); !slices.Equal(got, []uint64{1}) {
			t.Errorf("streams came from %v, want one from node 1", got)
		}

		b.SetHandler(nil)
		wantClosed(t, must(a.Open(t.Context(), b.address, 2, KindGossip)))
		b.Close()
		wantClosed(t, stream)
	})
}

func FuzzDecoder(f *testing.F) {
	var frames encoder
	for _, m := range []*messages.PeerMessage{control(1, 2), bulk(1, 2, []byte("value")), {}} {
		if err := frames.add(m, m.SizeVT()); err != nil {
			f.Fatal(err)
		}
		f.Add(bytes.Clone(frames.buffer))
	}
	f.Add([]byte("\x00\x00\x00\x00\x7f\xff\xff\xff\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, input []byte) {
		frames := decoder{reader: bytes.NewReader(input)}
		for {
			if err := frames.next(new(messages.PeerMessage)); isAny(err, io.EOF, io.ErrUnexpectedEOF, errDamaged, errGoodbye) {
				return
			} else if err != nil {
				t.Fatalf("an error that the receiver does not expect: %v", err)
			}
		}
	})
}
