package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// inFront starts an HTTP proxy to a node, and returns its address. The proxy passes on each
// request that intercept does not answer.
func inFront(t *testing.T, n *node, intercept func(http.ResponseWriter, *http.Request) (answered bool)) string {
	transport := new(http.Transport)
	t.Cleanup(transport.CloseIdleConnections)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: n.address})
	proxy.Transport = transport
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAResponsesHeaderHasABound(t *testing.T) {
	padded := func(bytes int) string {
		return inFront(t, startNode(t, "a", primary(1)), func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Padding", strings.Repeat("p", bytes))
			return false
		})
	}
	put(t, dial(t, padded(63<<10)))

	tooLong := kv.ClientConfig{Endpoints: []string{padded(64 << 10)}}
	eventually.Holds(t, "a dial gives up, and names the limit", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		client, err := kv.Dial(ctx, tooLong)
		if err == nil {
			client.Close()
			t.Fatal("the header was taken")
		}
		return strings.Contains(err.Error(), "header is beyond the limit")
	})
}

func TestAWatchWhoseConnectionIsClosedAfterItsHelloTriesAgain(t *testing.T) {
	var closings atomic.Int64
	client := dial(t, inFront(t, startNode(t, "a", primary(1)), func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == rpcwire.Prefix+string(rpcwire.Hello) && closings.Add(-1) >= 0 {
			w.Header().Set("Connection", "close")
		}
		return false
	}))
	closings.Store(3)
	for _, err := range client.Tree("t").Watch(t.Context()) {
		if err != nil || closings.Load() > 0 {
			t.Fatalf("the watch began with %v, and %d hellos to come", err, closings.Load())
		}
		break
	}
}

func TestARefusalIsHeardThoughTheRequestWasNotRead(t *testing.T) {
	client := dial(t, inFront(t, startNode(t, "a", primary(1)), func(w http.ResponseWriter, r *http.Request) bool {
		if r.ContentLength < kv.MaxValueBytes {
			return false
		}
		w.Header().Set("Content-Type", rpcwire.ProblemType)
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		_, _ = io.WriteString(w, `{"code":"too_large","detail":"not through this proxy"}`)
		return true
	}))
	if _, err := client.Tree("t").Put(t.Context(), "k", make([]byte, kv.MaxValueBytes)); !errors.Is(err, kv.ErrTooLarge) {
		t.Fatalf("put: %v", err)
	}
	put(t, client)
}

func TestAnInformationalResponseIsSkipped(t *testing.T) {
	put(t, dial(t, inFront(t, startNode(t, "a", primary(1)), func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusEarlyHints)
		return false
	})))
}
