package httpapi_test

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
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const watch = "/v1/trees/t/watch"

type events struct {
	t *testing.T
	*bufio.Reader
}

func (a api) watch(query, lastID string, headers ...string) events {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), 30*time.Second)
	a.t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, a.base+watch+query, nil)
	request.Header.Set("Last-Event-ID", lastID)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request) //nolint:bodyclose // The cleanup does.
	if err != nil || response.Header.Get("Content-Type") != "text/event-stream" {
		a.t.Fatalf("got %v, %v", response, err)
	}
	a.t.Cleanup(func() { response.Body.Close() })
	return events{a.t, bufio.NewReader(response.Body)}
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
	a := open(t, cluster.Config{})
	a.do("PUT "+keys+"/a1", "line\n\nevent: forged").ok()
	stream := a.watch("?prefix=a&initial=true", "")
	if id := stream.next("put", `"key":"a1","value":"line\n\nevent: forged","version":"`); id != "" {
		t.Errorf("the initial state has the id %s", id)
	}
	stream.next("synced")
	a.do("PUT "+keys+"/b", "outside").ok()
	a.do("PUT "+keys+"/a%FF?ttl=10ms", "\xff").ok()
	id := stream.next("put", `"key_base64":"Yf8=","value_base64":"/w=="`, `"expires":"`, `"end_of_batch":true`)
	expiry := stream.next("expire", `"key_base64":"Yf8="`)
	if again := a.watch("?prefix=a&initial=true", id).next("expire"); again != expiry {
		t.Errorf("resumed at %s, want %s", again, expiry)
	}

	a.do("GET /v1/trees/other/watch", "", "Last-Event-ID: "+id).problem(410, "trimmed")
	a.do("GET "+watch, "", "Last-Event-ID: 7").problem(400, "invalid")
	a.do("GET "+watch+"?initial=maybe", "").problem(400, "invalid")
	a.do("HEAD "+watch, "").ok()
}

func TestAWatchOfACRDT(t *testing.T) {
	a := open(t, cluster.Config{})
	stream := a.watch("", "")
	a.do("POST /v1/trees/t/counters/k", `{"add":5}`).ok()
	stream.next("put", `"delta":{"mode":"counter","cells":[{"writer":"`, `"live":true,"count":5}`)
	a.do("DELETE /v1/trees/t", "").ok()
	stream.next("delete", `"live":false,"count":0}`)
	a.do("POST /v1/trees/t/sets/k", `{"add":["m"]}`).ok()
	stream.next("put", `"delta":{"mode":"set","member":"m"`)
}

func TestAWatchOutlastsAHostsDeadlinesButNotItsShutdown(t *testing.T) {
	t.Parallel()
	a := open(t, cluster.Config{})
	host := httptest.NewUnstartedServer(a.node.Handler())
	const short = 500 * time.Millisecond
	host.Config.ReadTimeout, host.Config.WriteTimeout, host.Config.IdleTimeout = short, short, short
	host.Start()
	defer host.Close()
	stream := api{t, a.node, host.URL}.watch("", "")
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
	a := open(t, cluster.Config{})
	reading := a.watch("?prefix=none", "")
	a.watch("", "") // Never read, so the node's write to it gets stuck.
	for range 12 {
		a.do("PUT "+keys+"/k", strings.Repeat("v", kv.MaxValueBytes)).ok()
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	if err := a.node.Shutdown(ctx); err != nil || ctx.Err() != nil {
		t.Fatalf("got %v, with the context at %v", err, ctx.Err())
	}
	reading.next("error", "shutting down")
	reading.end()
}

func TestAWatchOnANodeThatIsCutOffEndsAndResumesElsewhere(t *testing.T) {
	t.Parallel()
	site := clustertest.NewSite(t)
	serve := func(node *clustertest.Node) api {
		host := httptest.NewServer(node.Embedded().Handler())
		t.Cleanup(host.Close)
		return api{t, node.Embedded(), host.URL}
	}
	first := site.Primary()
	stream := serve(first).watch("", "")
	id := stream.next("progress")
	first.CutOff()
	second := serve(site.Primary())
	second.do("PUT "+keys+"/k", "v").ok()
	stream.next("error", `"code":"unavailable"`)
	stream.end()
	second.watch("", id).next("put", `"key":"k"`)
}
