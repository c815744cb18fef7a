package fronttest

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

// API is a test's way to a real node.
type API struct {
	T    *testing.T
	Node *cluster.Node
	Base string
}

// Open starts a node with an API on a loopback port.
func Open(t *testing.T, config cluster.Config) API {
	t.Helper()
	config.Dir, config.Network.API = t.TempDir(), "127.0.0.1:0"
	node, err := cluster.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return API{t, node, "http://" + node.APIAddr()}
}

// OpenAlone starts one founder of a site whose other founder never answers.
func OpenAlone(t *testing.T, role cluster.Role) API {
	own, absent := Listen(t), Listen(t)
	t.Cleanup(func() { absent.Close() })
	return Open(t, cluster.Config{
		Name: "here", Role: role,
		Site:    cluster.SiteConfig{Founders: map[string]string{"here": own.Addr().String(), "absent": absent.Addr().String()}},
		Network: cluster.NetworkConfig{Listener: own},
	})
}

// Listen opens a loopback port.
func Listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// Reply is a whole response. Its methods fail the test unless it is as they say.
type Reply struct {
	t       *testing.T
	request string
	Status  int
	Header  http.Header
	Body    string
}

// Do makes a request such as "GET /healthz", with headers such as "If-Match: *".
func (a API) Do(line, body string, headers ...string) Reply {
	a.T.Helper()
	return a.Stream(line, strings.NewReader(body), headers...)
}

// Stream is Do with a body that is read as it is sent.
func (a API) Stream(line string, body io.Reader, headers ...string) Reply {
	a.T.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(a.T.Context(), method, a.Base+path, body)
	if err != nil {
		a.T.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		a.T.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		a.T.Fatal(err)
	}
	return Reply{a.T, line, response.StatusCode, response.Header, string(text)}
}

// Is requires a status.
func (r Reply) Is(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%.80s: status %d, want %d: %.300s", r.request, r.Status, status, r.Body)
	}
	return r
}

// OK requires the status 200.
func (r Reply) OK() Reply {
	r.t.Helper()
	return r.Is(http.StatusOK)
}

// Has requires some text in the body.
func (r Reply) Has(text string) Reply {
	r.t.Helper()
	if !strings.Contains(r.Body, text) {
		r.t.Errorf("%.80s: %.300s lacks %s", r.request, r.Body, text)
	}
	return r
}

// Equals requires the status 200, and a body of one line.
func (r Reply) Equals(line string) {
	r.t.Helper()
	if r.OK().Body != line+"\n" {
		r.t.Errorf("%.80s: got %.300s, want %s", r.request, r.Body, line)
	}
}

// Decode requires a body of JSON, and decodes it.
func (r Reply) Decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), into); err != nil {
		r.t.Fatalf("%.80s: %v in %.300s", r.request, err, r.Body)
	}
}

// Problem requires a well-formed problem with a status and a code.
func (r Reply) Problem(status int, code string) Reply {
	r.t.Helper()
	var p struct {
		Title, Code, Detail string
		Status              int
	}
	r.Is(status).Decode(&p)
	if r.Header.Get("Content-Type") != "application/problem+json" || p.Code != code || p.Status != status || p.Title == "" || p.Detail == "" {
		r.t.Errorf("%.80s: got %s, want the problem %s", r.request, r.Body, code)
	}
	return r
}
