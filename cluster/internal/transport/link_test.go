package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

func wantEcho(t *testing.T, stream net.Conn) {
	t.Helper()
	echoed := make([]byte, 1)
	_, _ = stream.Write([]byte("x")) // A failure shows in the read.
	if _, err := io.ReadFull(stream, echoed); err != nil || echoed[0] != 'x' {
		t.Fatalf("the echo is %q, %v", echoed, err)
	}
}

func TestWhoMayLink(t *testing.T) {
	one, other := trust.NewSecret(), trust.NewSecret()
	link, east, west := secretsOf(one), secretsOf(trust.NewSecret()), secretsOf(trust.NewSecret())
	for _, test := range []struct {
		name              string
		dialler, acceptor Config
		want              error
	}{
		{"no secrets", Config{}, Config{}, nil},
		{"link secrets alone", Config{LinkSecrets: link}, Config{LinkSecrets: link}, nil},
		{"both kinds", Config{Secrets: east, LinkSecrets: link}, Config{Secrets: west, LinkSecrets: link}, nil},
		{"one secret for all", Config{Secrets: link, LinkSecrets: link}, Config{Secrets: link, LinkSecrets: link}, nil},
		{"midway through a rotation", Config{LinkSecrets: secretsOf(other, one)}, Config{LinkSecrets: secretsOf(one, other)}, nil},
		{"different", Config{LinkSecrets: secretsOf(other)}, Config{LinkSecrets: link}, errWrongLinkSecret},
		{"dialler ahead", Config{LinkSecrets: secretsOf(other, one)}, Config{LinkSecrets: link}, errLinkSecretRejected},
		{"the site's secret as the link's", Config{LinkSecrets: west}, Config{Secrets: west, LinkSecrets: link}, errWrongLinkSecret},
		{"dialler has only a site secret", Config{Secrets: east}, Config{}, errNoLinkSecret},
		{"acceptor has only a site secret", Config{LinkSecrets: west}, Config{Secrets: west}, errPeerHasNoLinkSecret},
		{"acceptor has none", Config{LinkSecrets: link}, Config{}, errPeerHasNoLinkSecret},
		{"plaintext to a site secret", Config{}, Config{Secrets: west}, errLinkSecretNeeded},
		{"plaintext to a link secret", Config{}, Config{LinkSecrets: link}, errLinkSecretNeeded},
	} {
		t.Run(test.name, func(t *testing.T) {
			a, b := start(t, test.dialler), start(t, test.acceptor)
			stream, err := a.Open(t.Context(), b.address, 0, KindLink)
			switch {
			case !errors.Is(err, test.want):
				t.Fatalf("got %v, want %v", err, test.want)
			case err == nil:
				wantEcho(t, stream)
			case b.streamsFrom.len() > 0:
				t.Error("an unproven link reached the handler")
			}
		})
	}
}

func TestALinkSecretLeavesTheSiteAsItWas(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		b := start(t, Config{ID: 2, Secrets: secrets, LinkSecrets: secretsOf(trust.NewSecret())})
		start(t, Config{ID: 1, Secrets: secrets}).reach(t, b.address, b)
	})
}

func TestEachSecretOpensOnlyItsOwnKinds(t *testing.T) {
	// Even with one secret in both files, the keys differ.
	site := secretsOf(trust.NewSecret())
	b := start(t, Config{ID: 2, Secrets: site, LinkSecrets: site})
	for _, keys := range []*trust.Secrets{site, site.With("")} {
		for _, offersLink := range []bool{false, true} {
			for kind := kindControl; kind <= KindLink; kind++ {
				config, _ := keys.PeerTLS()
				config.VerifyConnection = nil // The acceptor's check is the one under test.
				if offersLink {
					config.NextProtos = []string{linkProtocol}
				}
				conn := tls.Client(must(net.Dial("tcp", b.address)), config)
				_ = writeHello(conn, &messages.Hello{Protocol: protocol, Kind: uint32(kind), Circuit: uint64(kind)}) // A failure shows in the read.
				answer, _ := readHello(conn)
				conn.Close()
				provesLink := keys != site
				asksLink := kind == KindLink
				want := (provesLink && offersLink && asksLink) || (!provesLink && !offersLink && !asksLink)
				if got := Kind(answer.GetKind()) == kind; got != want {
					t.Errorf("link key %v, link offered %v, kind %d: accepted is %v", provesLink, offersLink, kind, got)
				}
			}
		}
	}
}

func TestLinkSecretsRotate(t *testing.T) {
	old, next := trust.NewSecret(), trust.NewSecret()
	path := filepath.Join(t.TempDir(), "link-secret")
	rewrite := func(secrets ...string) {
		if err := os.WriteFile(path, []byte(strings.Join(secrets, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rewrite(next, old)
	b := start(t, Config{Secrets: secretsOf(trust.NewSecret()), LinkSecrets: must(trust.SecretsFromFile(path, trust.NewFiles(nil))), Timeout: quick})
	behind, ahead := start(t, Config{LinkSecrets: secretsOf(old, next)}), start(t, Config{LinkSecrets: secretsOf(next)})
	oldLink, nextLink := must(behind.Open(t.Context(), b.address, 0, KindLink)), must(ahead.Open(t.Context(), b.address, 0, KindLink))

	rewrite(next)
	wantClosed(t, oldLink)
	wantEcho(t, nextLink)
	if _, err := behind.Open(t.Context(), b.address, 0, KindLink); !errors.Is(err, errLinkSecretRejected) {
		t.Errorf("with the old secret: got %v, want %v", err, errLinkSecretRejected)
	}
}

func TestALinkLastsAsLongAsItsKeepAlives(t *testing.T) {
	const silence = 5 * quick
	b := start(t, Config{Timeout: quick}, func(l *limits) { l.silence = silence })
	link := must(start(t, Config{}).Open(t.Context(), b.address, 0, KindLink))
	until := time.Now().Add(2 * silence)
	eventually.Holds(t, "the limit on silence has passed twice", func() bool {
		wantEcho(t, link)
		return time.Now().After(until)
	})
	wantClosed(t, link)
}

func TestLinksAndTheSiteCannotDisplaceEachOther(t *testing.T) {
	const room = 4
	for kept, flood := range map[Kind]Kind{KindLink: KindGossip, KindGossip: KindLink} {
		a, b := start(t, Config{}), start(t, Config{}, func(l *limits) { l.unproven, l.accepted = room, room })
		stream := must(a.Open(t.Context(), b.address, 0, kept))
		for range 3 * room {
			must(a.Open(t.Context(), b.address, 0, flood))
		}
		for range 3 * room {
			idle := must(net.Dial("tcp", b.address))
			t.Cleanup(func() { idle.Close() })
		}
		wantEcho(t, stream)
		if open := len(b.conns.list(accepted)) + len(b.conns.list(linked)); open > room+1 {
			t.Errorf("%d proven connections, want at most %d", open, room+1)
		}
	}
}

func TestAHelloMustNameASiteThatItsSecretIsGoodFor(t *testing.T) {
	shared := []byte(trust.NewSecret())
	secrets := must(trust.SecretsFromBytes([][]byte{shared}, map[string][][]byte{"west": {[]byte(trust.NewSecret())}}))
	acceptor := start(t, Config{LinkSecrets: secrets})
	c := &conn{socket: newSocket(must(net.Dial("tcp", acceptor.address))), peerKey: secrets.With("north").Own()}
	defer c.socket.Close()
	for site, want := range map[string]bool{"north": true, "south": true, "west": false} {
		delivered := false
		hello := &messages.LinkMessage{Body: &messages.LinkMessage_Hello{Hello: &messages.LinkHello{FromSite: site}}}
		pipe := NewPipe(t.Context())
		if acceptor.vouched(pipe, c, func(*messages.LinkMessage) { delivered = true })(hello); delivered != want || (pipe.parting == nil) != want {
			t.Errorf("a hello from %s: delivered is %v", site, delivered)
		}
	}
}
