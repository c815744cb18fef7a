package kv_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestDialRefusesABadConfig(t *testing.T) {
	for _, config := range []kv.ClientConfig{
		{},
		{Endpoints: []string{""}},
		{Endpoints: []string{"127.0.0.1"}},
		{Endpoints: []string{"127.0.0.1:port"}},
		{Endpoints: []string{"http://127.0.0.1:1"}},
		{Endpoints: []string{"127.0.0.1:1,127.0.0.1:2"}},
		{Endpoints: []string{"127.0.0.1:1"}, Token: "with-a-line-end\n"},
	} {
		if _, err := kv.Dial(t.Context(), config); !errors.Is(err, kv.ErrInvalid) {
			t.Errorf("%+v: got %v", config, err)
		}
	}
}

func TestDialWaitsForANodeThatIsStarting(t *testing.T) {
	listener := listen(t)
	config := kv.ClientConfig{Endpoints: []string{listener.Addr().String()}}
	short, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := kv.Dial(short, config)
	if wantError(t, err, kv.ErrUnavailable); !strings.Contains(err.Error(), config.Endpoints[0]) {
		t.Errorf("%v does not name the endpoint", err)
	}

	dialled := make(chan error)
	go func() {
		client, err := kv.Dial(t.Context(), config)
		if err == nil {
			client.Close()
		}
		dialled <- err
	}()
	open(t, cluster.Config{Network: cluster.NetworkConfig{APIListener: listener}})
	check(t, <-dialled)
}

func TestTokensAndTLS(t *testing.T) {
	other := httptest.NewTLSServer(http.NotFoundHandler())
	defer other.Close()
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(other.Certificate())
	const reader, writer, admin = "token-of-the-reader", "token-of-the-writer", "token-of-the-admin"
	secure := []string{open(t, cluster.Config{Security: cluster.SecurityConfig{
		TLS:    &tls.Config{Certificates: other.TLS.Certificates},
		Tokens: map[string]cluster.Access{reader: cluster.AccessRead, writer: cluster.AccessWrite, admin: cluster.AccessAdmin},
	}}).APIAddr()}

	for says, config := range map[string]kv.ClientConfig{
		"needs a bearer token":     {Endpoints: secure, TLS: trusting},
		"not one of this node's":   {Endpoints: secure, TLS: trusting, Token: "wrong"},
		"API is behind TLS":        {Endpoints: secure, Token: admin},
		"certificate is not trust": {Endpoints: secure, TLS: &tls.Config{RootCAs: x509.NewCertPool()}, Token: admin},
		"API is not behind it":     {Endpoints: []string{open(t, cluster.Config{}).APIAddr()}, TLS: trusting},
		"not a Heliograph API":     {Endpoints: []string{other.Listener.Addr().String()}, TLS: trusting},
	} {
		_, err := kv.Dial(t.Context(), config)
		if err == nil || !strings.Contains(err.Error(), says) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want %q with no wait", err, says)
		}
		if errors.Is(err, kv.ErrUnauthorized) != (config.Endpoints[0] == secure[0] && config.TLS == trusting) {
			t.Errorf("%v is of the wrong kind", err)
		}
	}

	for token, want := range map[string]struct{ put, backup error }{
		reader: {kv.ErrForbidden, kv.ErrForbidden},
		writer: {nil, kv.ErrForbidden},
		admin:  {nil, nil},
	} {
		client, err := kv.Dial(t.Context(), kv.ClientConfig{Endpoints: secure, TLS: trusting, Token: token})
		check(t, err)
		defer client.Close()
		_, err = client.Tree("t").Put(t.Context(), "k", make([]byte, kv.MaxValueBytes))
		wantError(t, err, want.put)
		wantError(t, client.Backup(t.Context(), io.Discard), want.backup)
		_, err = client.Tree("t").Get(t.Context(), "absent")
		wantError(t, err, kv.ErrNotFound)
	}
}

func TestTreesBackupAndClose(t *testing.T) {
	client := dial(t, open(t, cluster.Config{}))
	put(t, client.Tree("b"), "k", strings.Repeat("v", kv.MaxValueBytes))
	put(t, client.Tree("a"), "k", "v")
	trees, err := client.Trees(t.Context())
	if check(t, err); len(trees) != 2 || trees[0].Name != "a" || trees[1].Name != "b" || trees[1].Mode != kv.ModeLWW {
		t.Errorf("the trees are %v", trees)
	}

	var backup bytes.Buffer
	check(t, client.Backup(t.Context(), &backup))
	info, err := cluster.VerifyBackup(&backup)
	if check(t, err); info.Keys != 2 {
		t.Errorf("the backup is %+v", info)
	}
	_, closedPipe := io.Pipe()
	closedPipe.Close()
	wantError(t, client.Backup(t.Context(), closedPipe), io.ErrClosedPipe)

	check(t, client.Close())
	_, err = client.Tree("a").Put(t.Context(), "k", nil)
	wantError(t, err, kv.ErrClosed)
	_, err = client.Status(t.Context())
	wantError(t, err, kv.ErrClosed)
}

func TestASiteThroughItsClient(t *testing.T) {
	ctx := t.Context()
	primary, mirror, witness := openSite(t)
	client := dial(t, witness, mirror, primary)
	if result := put(t, dial(t, mirror).Tree("t"), "forwarded", "1", kv.MinCopies(2)); result.Copies != 2 {
		t.Errorf("got %+v", result)
	}
	_, err := witness.Tree("t").Get(ctx, "forwarded")
	wantError(t, err, kv.ErrUnavailable)

	before, err := primary.Status(ctx)
	check(t, err)
	_, err = client.Failover(ctx, "n2")
	wantError(t, err, kv.ErrRefused)
	wantError(t, client.RemoveMember(ctx, "nobody"), kv.ErrNoSuchMember)
	if name, err := client.Failover(ctx, before.Name); err != nil || name != before.Name {
		t.Fatalf("a failover to the primary gave %q, %v", name, err)
	}
	name, err := client.Failover(ctx, "")
	check(t, err)
	if after, err := mirror.Status(ctx); err != nil || after.Name != name || after.Role != kv.RolePrimary {
		t.Fatalf("after a failover to %q: %+v, %v", name, after, err)
	}
	put(t, client.Tree("t"), "later", "2")
	wantScan(t, primary.Tree("t"), []string{"forwarded=1", "later=2"})
}
