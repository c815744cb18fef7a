package httpapi_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// api is a test's way to a real node.
type api struct {
	t    *testing.T
	node *cluster.Node
	base string
}

func open(t *testing.T, config cluster.Config) api {
	t.Helper()
	config.Dir, config.Network.API = t.TempDir(), "127.0.0.1:0"
	node, err := cluster.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return api{t, node, "http://" + node.APIAddr()}
}

// openAlone starts one founder of a site whose other founder never answers.
func openAlone(t *testing.T, role cluster.Role) api {
	own, absent := listen(t), listen(t)
	t.Cleanup(func() { absent.Close() })
	return open(t, cluster.Config{
		Name: "here", Role: role,
		Site:    cluster.SiteConfig{Founders: map[string]string{"here": own.Addr().String(), "absent": absent.Addr().String()}},
		Network: cluster.NetworkConfig{Listener: own},
	})
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

type reply struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// do makes a request such as "GET /healthz", with headers such as "If-Match: *".
func (a api) do(line, body string, headers ...string) reply {
	a.t.Helper()
	return a.stream(line, strings.NewReader(body), headers...)
}

func (a api) stream(line string, body io.Reader, headers ...string) reply {
	a.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.base+path, body)
	if err != nil {
		a.t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		a.t.Fatal(err)
	}
	return reply{a.t, line, response.StatusCode, response.Header, string(text)}
}

func (r reply) is(status int) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%.80s: status %d, want %d: %.300s", r.request, r.status, status, r.body)
	}
	return r
}

func (r reply) ok() reply {
	r.t.Helper()
	return r.is(http.StatusOK)
}

func (r reply) has(text string) reply {
	r.t.Helper()
	if !strings.Contains(r.body, text) {
		r.t.Errorf("%.80s: %.300s lacks %s", r.request, r.body, text)
	}
	return r
}

func (r reply) equals(line string) {
	r.t.Helper()
	if r.ok().body != line+"\n" {
		r.t.Errorf("%.80s: got %.300s, want %s", r.request, r.body, line)
	}
}

func (r reply) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), into); err != nil {
		r.t.Fatalf("%.80s: %v in %.300s", r.request, err, r.body)
	}
}

func (r reply) problem(status int, code string) reply {
	r.t.Helper()
	var p struct {
		Title, Code, Detail string
		Status              int
	}
	r.is(status).decode(&p)
	if r.header.Get("Content-Type") != "application/problem+json" || p.Code != code || p.Status != status || p.Title == "" || p.Detail == "" {
		r.t.Errorf("%.80s: got %s, want the problem %s", r.request, r.body, code)
	}
	return r
}
