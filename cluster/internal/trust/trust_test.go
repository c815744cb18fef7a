package trust

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/actors/eventually"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newFile(t *testing.T, content string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "file"), content)
}

func secretsOf(texts ...string) *Secrets {
	var secrets [][]byte
	for _, text := range texts {
		secrets = append(secrets, []byte(text))
	}
	return must(SecretsFromBytes(secrets, nil))
}

// shake runs a TLS handshake over loopback, and returns what the client saw.
func shake(t *testing.T, client, server *tls.Config) (state tls.ConnectionState, clientErr, serverErr error) {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	defer near.Close()
	far := tls.Server(must(listener.Accept()), server)
	defer far.Close()
	served := make(chan error)
	go func() { served <- far.Handshake() }()
	clientErr = near.Handshake()
	return near.ConnectionState(), clientErr, <-served
}

func TestPeersMustEachAcceptTheOthersFirstSecret(t *testing.T) {
	a, b := NewSecret(), NewSecret()
	for _, test := range []struct {
		name                         string
		client, server               *Secrets
		clientRefuses, serverRefuses bool
	}{
		{name: "same", client: secretsOf(a), server: secretsOf(a)},
		{name: "new one added", client: secretsOf(a, b), server: secretsOf(a)},
		{name: "new one first on one side", client: secretsOf(b, a), server: secretsOf(a, b)},
		{name: "old one removed", client: secretsOf(b), server: secretsOf(b, a)},
		{name: "different", client: secretsOf(a), server: secretsOf(b), clientRefuses: true},
		{name: "client ahead", client: secretsOf(b, a), server: secretsOf(a), serverRefuses: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			client, _ := test.client.PeerTLS()
			server, serverKey := test.server.PeerTLS()
			state, clientErr, serverErr := shake(t, client, server)
			if errors.Is(clientErr, ErrWrongSecret) != test.clientRefuses || errors.Is(serverErr, ErrWrongSecret) != test.serverRefuses {
				t.Fatalf("client: %v; server: %v", clientErr, serverErr)
			}
			if !test.clientRefuses && !test.serverRefuses && (clientErr != nil || serverErr != nil || PeerKey(state) != serverKey) {
				t.Fatalf("client: %v; server: %v; key %x, want %x", clientErr, serverErr, PeerKey(state), serverKey)
			}
		})
	}
}

func TestACertificateWithoutItsSecretProvesNothing(t *testing.T) {
	server, _ := secretsOf(NewSecret()).PeerTLS()
	client, _ := secretsOf(NewSecret()).PeerTLS()
	client.VerifyConnection = nil
	client.Certificates[0].Certificate = server.Certificates[0].Certificate
	if _, _, err := shake(t, client, server); err == nil {
		t.Error("the server accepted a copied certificate")
	}
	client.Certificates = nil
	if _, _, err := shake(t, client, server); err == nil {
		t.Error("the server accepted a client with no certificate")
	}
}

// Nodes of two releases must derive the same key. This one is from OpenSSL.
func TestTheKeyOfASecretNeverChanges(t *testing.T) {
	const want = "20dea1ef2bd1bc37bc7145f0bf311b7f6e2ba8e047f24d50aa828a8a7d57285b"
	if key := secretsOf("0123456789abcdef").Own(); hex.EncodeToString(key[:]) != want {
		t.Errorf("got %x, want %s", key, want)
	}
}

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	a, b := NewSecret(), NewSecret()
	secrets := must(SecretsFromFile(newFile(t, "\uFEFF"+a+"\r\n\r\n# the old one\r\n  "+b+" "), NewFiles(nil)))
	if secrets.Own() != secretsOf(a).Own() || !secrets.Accepts(secretsOf(b).Own()) {
		t.Error("the secrets differ from the file's")
	}
	tokens := must(TokensFromFile(newFile(t, "\uFEFF# staff\r\nread r\r\n\r\n write\tw \r\nadmin a"), false, NewFiles(nil)))
	for token, want := range map[string]Access{"r": Read, "w": Write, "a": Admin, "": None, "admin": None, "staff": None} {
		if got := accessOf(tokens.ForToken(token)); got != want {
			t.Errorf("token %q allows %v, want %v", token, got, want)
		}
	}
}

func TestBadInputIsExplainedAndNeverQuoted(t *testing.T) {
	const private = "hunter2"
	errorOf := func(_ any, err error) error { return err }
	for _, test := range []struct {
		want string
		err  error
	}{
		{"no such file", errorOf(SecretsFromFile(filepath.Join(t.TempDir(), "absent"), NewFiles(nil)))},
		{"is a directory", errorOf(SecretsFromFile(t.TempDir(), NewFiles(nil)))},
		{"holds no secret", errorOf(SecretsFromFile(newFile(t, "# none\n"), NewFiles(nil)))},
		{"line 2: a secret needs at least 16 bytes", errorOf(SecretsFromFile(newFile(t, "\n"+private), NewFiles(nil)))},
		{"larger than 1 MiB", errorOf(SecretsFromFile(newFile(t, strings.Repeat(private, 1<<18)), NewFiles(nil)))},
		{"no secret was given", errorOf(SecretsFromBytes(nil, nil))},
		{"secret 1: a secret needs", errorOf(SecretsFromBytes([][]byte{[]byte(private)}, nil))},
		{"holds no token", errorOf(TokensFromFile(newFile(t, ""), false, NewFiles(nil)))},
		{"line 1: want", errorOf(TokensFromFile(newFile(t, private), false, NewFiles(nil)))},
		{"line 1: the level must be", errorOf(TokensFromFile(newFile(t, private+" admin"), false, NewFiles(nil)))},
		{`line 2: the token is already listed as "read"`, errorOf(TokensFromFile(newFile(t, "read "+private+"\nadmin "+private), false, NewFiles(nil)))},
		{"line 1: word 3: want name=", errorOf(TokensFromFile(newFile(t, "read a "+private), false, NewFiles(nil)))},
		{"word 4: want name=", errorOf(TokensFromFile(newFile(t, "read a trees=b, "+private), false, NewFiles(nil)))},
		{"word 4: want name=", errorOf(TokensFromFile(newFile(t, "read a trees=b trees=c"), false, NewFiles(nil)))},
		{"word 3: want name=", errorOf(TokensFromFile(newFile(t, "write a trees="), false, NewFiles(nil)))},
		{"the trees are up to 256", errorOf(TokensFromFile(newFile(t, "write a trees=b,,c"), false, NewFiles(nil)))},
		{"the trees are up to 256", errorOf(TokensFromFile(newFile(t, "write a trees=b"+strings.Repeat(",b", 256)), false, NewFiles(nil)))},
		{"a name is", errorOf(TokensFromFile(newFile(t, "write a name=/"+private), false, NewFiles(nil)))},
		{"can be held to some trees", errorOf(TokensFromFile(newFile(t, "admin a trees=b"), false, NewFiles(nil)))},
		{"can be held to some trees", errorOf(TokensFromFile(newFile(t, "backup a trees=b"), false, NewFiles(nil)))},
		{"another name or other trees", errorOf(TokensFromFile(newFile(t, "read a trees=b\nread a"), false, NewFiles(nil)))},
		{"give --tls-client-ca", errorOf(TokensFromFile(newFile(t, "read cert web"), false, NewFiles(nil)))},
		{"followed by the certificate's", errorOf(TokensFromFile(newFile(t, "read cert trees=b"), true, NewFiles(nil)))},
		{"the token is missing", errorOf(TokensFromFile(newFile(t, "write trees=b"), false, NewFiles(nil)))},
		{"at least 16 bytes", errorOf(LinkSecretsFromFile(newFile(t, "site=west-europe-1"), NewFiles(nil)))},
		{"want site=NAME", errorOf(LinkSecretsFromFile(newFile(t, private+" sites=west"), NewFiles(nil)))},
		{"want site=NAME", errorOf(LinkSecretsFromFile(newFile(t, private+" site = west"), NewFiles(nil)))},
		{"no token was given", errorOf(TokensFrom(nil, false))},
		{"the level must be", errorOf(TokensFrom([]Listing{{Token: "admin", Access: private}}, false))},
		{"printable ASCII", errorOf(TokensFrom([]Listing{{Token: "", Access: "admin"}}, false))},
		{"printable ASCII", errorOf(TokensFrom([]Listing{{Token: private + "\n", Access: "admin"}}, false))},
		{"TLS certificate", errorOf(TLSFromFiles(newFile(t, private), newFile(t, private), NewFiles(nil)))},
	} {
		if test.err == nil || !strings.Contains(test.err.Error(), test.want) || strings.Contains(test.err.Error(), private) {
			t.Errorf("got %v, want an error with %q that quotes nothing private", test.err, test.want)
		}
	}
}

func TestTokensFollowTheirFileAndOutlastABrokenOne(t *testing.T) {
	var log bytes.Buffer
	path := newFile(t, "admin token-one")
	tokens := must(TokensFromFile(path, false, NewFiles(slog.New(slog.NewTextHandler(&log, nil)))))

	write(t, path, "token-two admin")
	for range 3 {
		readAt := tokens.source.readAt
		eventually.Holds(t, "the file is read again", func() bool {
			if accessOf(tokens.ForToken("token-one")) != Admin {
				t.Fatal("a broken file displaced the good one")
			}
			return tokens.source.readAt.After(readAt)
		})
	}
	if strings.Count(log.String(), "keeping the previous token file") != 1 {
		t.Errorf("want one complaint, got:\n%s", &log)
	}

	write(t, path, "admin token-two")
	eventually.Holds(t, "the new token works", func() bool { return accessOf(tokens.ForToken("token-two")) == Admin })
	if accessOf(tokens.ForToken("token-one")) != None {
		t.Error("the old token still works")
	}
	if strings.Contains(log.String(), "token-") {
		t.Errorf("the log holds a token:\n%s", &log)
	}
}

func TestSecretsOutlastTheirFile(t *testing.T) {
	var log bytes.Buffer
	old, next := NewSecret(), NewSecret()
	path := newFile(t, old)
	secrets := must(SecretsFromFile(path, NewFiles(slog.New(slog.NewTextHandler(&log, nil)))))
	oldKey := secrets.Own()
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	eventually.Holds(t, "the loss is logged", func() bool { return secrets.Accepts(oldKey) && log.Len() > 0 })
	write(t, path, next)
	eventually.Holds(t, "the old secret is gone", func() bool { return !secrets.Accepts(oldKey) })
	if secrets.Own() != secretsOf(next).Own() {
		t.Error("the new secret is not in use")
	}
}

func TestTheCertificateRotatesOneFileAtATime(t *testing.T) {
	roots := x509.NewCertPool()
	issue := func(serial int64) (cert, key string) {
		private := ed25519.NewKeyFromSeed([]byte(NewSecret()[:ed25519.SeedSize]))
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
		der := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
		roots.AddCert(must(x509.ParseCertificate(der)))
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
	}
	var log bytes.Buffer
	cert, key := issue(1)
	certPath, keyPath := newFile(t, cert), newFile(t, key)
	server := must(TLSFromFiles(certPath, keyPath, NewFiles(slog.New(slog.NewTextHandler(&log, nil)))))
	served := func() int64 {
		state, clientErr, serverErr := shake(t, &tls.Config{RootCAs: roots, ServerName: "localhost"}, server)
		if err := errors.Join(clientErr, serverErr); err != nil {
			t.Fatal(err)
		}
		return state.PeerCertificates[0].SerialNumber.Int64()
	}

	cert, key = issue(2)
	write(t, certPath, cert)
	eventually.Holds(t, "the mismatch is logged while the old pair serves", func() bool { return served() == 1 && log.Len() > 0 })
	write(t, keyPath, key)
	eventually.Holds(t, "the new pair serves", func() bool { return served() == 2 })
}

func accessOf(grant *Grant) Access { return cmp.Or(grant, new(Grant)).Access }

func TestALineMayNameItsHolderAndItsTrees(t *testing.T) {
	tokens := must(TokensFromFile(newFile(t, "write a trees=orders,stock-* name=billing\nread cert\nbackup cert night:1\nwrite b trees=x\nwrite c trees=x"), true, NewFiles(nil)))
	for got, want := range map[*Grant]Grant{
		tokens.ForToken("a"):            {Write, []string{"orders", "stock-*"}, "billing", "billing"},
		tokens.ForToken("cert"):         {Read, nil, "line 2", ""},
		tokens.ForCommonName("night:1"): {Backup, nil, "night:1", "night:1"},
	} {
		if !reflect.DeepEqual(got, &want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if tokens.ForToken("night:1") != nil || tokens.ForToken("b").Owner == tokens.ForToken("c").Owner {
		t.Error("a common name works as a token, or two unnamed tokens share their leases")
	}
}
