package rest_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const watch = "/v1/trees/t/watch"

type events struct {
	t *testing.T
	*bufio.Reader
}

func follow(a fronttest.API, query, lastID string, headers ...string) events {
	a.T.Helper()
	ctx, cancel := context.WithTimeout(a.T.Context(), 30*time.Second)
	a.T.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, a.Base+watch+query, nil)
	request.Header.Set("Last-Event-ID", lastID)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request) //nolint:bodyclose // The cleanup does.
	if err != nil || response.Header.Get("Content-Type") != "text/event-stream" {
		a.T.Fatalf("got %v, %v", response, err)
	}
	a.T.Cleanup(func() { response.Body.Close() })
	return events{a.T, bufio.NewReader(response.Body)}
}

// next returns an event's id. It skips progress unless that is wanted.
func (e events) next(kind string, inData ...string) string {
	e.t.Helper()
	for fields := map[string]string{}; ; {
		line, err := e.ReadString('\n')
		if err != nil {
			e.t.Fatalf("no %s: %v", kind, err)
		}
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); ok {
			fields[name] = value
			continue
		}
		if fields["event"] == "progress" && kind != "progress" {
			clear(fields)
			continue
		}
		if fields["event"] != kind || slices.ContainsFunc(inData, func(part string) bool { return !strings.Contains(fields["data"], part) }) {
			e.t.Fatalf("got %v, want %s with %s", fields, kind, inData)
		}
		return fields["id"]
	}
}

func (e events) end() {
	e.t.Helper()
	if rest, err := io.ReadAll(e); err != nil || len(rest) > 0 {
		e.t.Fatalf("the stream ends with %q, %v", rest, err)
	}
}

func TestWatch(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	a.Do("PUT "+keys+"/a1", "line\n\nevent: forged").OK()
	stream := follow(a, "?prefix=a&initial=true", "")
	if id := stream.next("put", `"key":"a1","value":"line\n\nevent: forged","version":"`); id != "" {
		t.Errorf("the initial state has the id %s", id)
	}
	stream.next("synced")
	a.Do("PUT "+keys+"/b", "outside").OK()
	a.Do("PUT "+keys+"/a%FF?ttl=10ms", "\xff").OK()
	id := stream.next("put", `"key_base64":"Yf8=","value_base64":"/w=="`, `"expires":"`, `"end_of_batch":true`)
	expiry := stream.next("expire", `"key_base64":"Yf8="`)
	if again := follow(a, "?prefix=a&initial=true", id).next("expire"); again != expiry {
		t.Errorf("resumed at %s, want %s", again, expiry)
	}

	a.Do("GET /v1/trees/other/watch", "", "Last-Event-ID: "+id).Problem(410, "trimmed")
	a.Do("GET "+watch, "", "Last-Event-ID: 7").Problem(400, "invalid")
	a.Do("GET "+watch+"?initial=maybe", "").Problem(400, "invalid")
	a.Do("HEAD "+watch, "").OK()
}

func TestAWatchOfACRDT(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	stream := follow(a, "", "")
	a.Do("POST /v1/trees/t/counters/k", `{"add":5}`).OK()
	stream.next("put", `"delta":{"mode":"counter","cells":[{"writer":"`, `"live":true,"count":5}`)
	a.Do("DELETE /v1/trees/t", "").OK()
	stream.next("delete", `"live":false,"count":0}`)
	a.Do("POST /v1/trees/t/sets/k", `{"add":["m"]}`).OK()
	stream.next("put", `"delta":{"mode":"set","member":"m"`)
}

func TestAWatchOutlastsAHostsDeadlinesButNotItsShutdown(t *testing.T) {
	t.Parallel()
	a := fronttest.Open(t, cluster.Config{})
	host := httptest.NewUnstartedServer(a.Node.Handler())
	const short = 500 * time.Millisecond
	host.Config.ReadTimeout, host.Config.WriteTimeout, host.Config.IdleTimeout = short, short, short
	host.Start()
	defer host.Close()
	stream := follow(fronttest.API{T: t, Node: a.Node, Base: host.URL}, "", "")
	for range 3 {
		stream.next("progress")
	}
	if err := host.Config.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	stream.next("error", "shutting down")
	stream.end()
}

func TestWatchesDoNotHoldUpANodesShutdown(t *testing.T) {
	t.Parallel()
	a := fronttest.Open(t, cluster.Config{})
	reading := follow(a, "?prefix=none", "")
	follow(a, "", "") // Never read, so the node's write to it gets stuck.
	for range 12 {
		a.Do("PUT "+keys+"/k", strings.Repeat("v", kv.MaxValueBytes)).OK()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if err := a.Node.Shutdown(ctx); err != nil || ctx.Err() != nil {
		t.Fatalf("got %v, with the context at %v", err, ctx.Err())
	}
	reading.next("error", "shutting down")
	reading.end()
}

func TestAWatchOnANodeThatIsCutOffEndsAndResumesElsewhere(t *testing.T) {
	t.Parallel()
	site := clustertest.NewSite(t)
	serve := func(node *clustertest.Node) fronttest.API {
		host := httptest.NewServer(node.Embedded().Handler())
		t.Cleanup(host.Close)
		return fronttest.API{T: t, Node: node.Embedded(), Base: host.URL}
	}
	first := site.Primary()
	stream := follow(serve(first), "", "")
	id := stream.next("progress")
	first.CutOff()
	second := serve(site.Primary())
	second.Do("PUT "+keys+"/k", "v").OK()
	stream.next("error", `"code":"unavailable"`)
	stream.end()
	follow(second, "", id).next("put", `"key":"k"`)
}
