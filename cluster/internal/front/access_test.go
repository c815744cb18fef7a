package front_test

import (
	"io"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

const keys = "/v1/trees/t/keys"

func TestAWitnessServesOnlyStatusProbesAndMetrics(t *testing.T) {
	a := fronttest.OpenAlone(t, cluster.RoleWitness)
	for _, path := range []string{"/healthz", "/v1/status", "/metrics"} {
		a.Do("GET "+path, "").OK()
	}
	for _, line := range []string{
		"PUT /v1/trees/hidden/keys/hidden", "GET /v1/trees/hidden/keys?hidden=1", "POST /v1/trees/hidden/batch",
		"GET /v1/trees", "POST /v1/backup", "POST /v1/failover", "POST /v1/rpc/write",
	} {
		var body io.Reader
		if !strings.HasPrefix(line, "GET") {
			// It never arrives, so a reply shows that the witness did not wait for it.
			endless, end := io.Pipe()
			defer end.Close()
			body = endless
		}
		if r := a.Stream(line, body).Problem(503, "witness"); strings.Contains(r.Body, "hidden") {
			t.Errorf("%s: the reply repeats the request: %s", line, r.Body)
		}
	}
}

func TestTokens(t *testing.T) {
	levels := []cluster.Access{cluster.AccessRead, cluster.AccessWrite, cluster.AccessAdmin}
	tokens := map[string]cluster.Access{}
	for _, level := range levels {
		tokens["the-token-for-"+string(level)] = level
	}
	a := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: tokens}})
	a.Do("GET /healthz", "").OK()
	for needed, lines := range [][]string{
		{"GET " + keys + "/k", "GET " + keys, "GET /v1/trees", "GET /v1/status", "GET /metrics", "GET /v1/members",
			"POST /v1/rpc/hello", "POST /v1/rpc/status", "POST /v1/rpc/read", "POST /v1/rpc/scan", "POST /v1/rpc/trees",
			"GET /v1/trees/t/watch?initial=maybe", "GET /v1/trees/t/sets", "GET /v1/trees/t/counters/k", "GET /v1/links", "POST /v1/rpc/watch", "POST /v1/rpc/links"},
		{"PUT " + keys + "/k", "DELETE " + keys + "/k", "POST /v1/trees/t/batch", "POST /v1/rpc/write",
			"DELETE " + keys, "DELETE /v1/trees/t", "POST /v1/trees/t/counters/k", "POST /v1/trees/t/sets/k", "PUT /v1/trees/t/registers/k"},
		{"POST /v1/failover", "POST /v1/members", "POST /v1/backup", "POST /v1/rpc/failover", "POST /v1/rpc/member", "POST /v1/rpc/backup",
			"POST /v1/links", "POST /v1/drain", "DELETE /v1/drain", "POST /v1/rpc/link"},
	} {
		for _, line := range lines {
			if a.Do(line, "").Problem(401, "unauthorized").Header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: no challenge", line)
			}
			a.Do(line, "", "Authorization: Bearer wrong").Problem(401, "unauthorized")
			for held, level := range levels {
				r := a.Do(line, "", "Authorization: bearer the-token-for-"+string(level))
				if r.Status == 401 || (r.Status == 403) != (held < needed) {
					t.Errorf("%s with %s access: status %d", line, level, r.Status)
				}
			}
		}
	}
}

func TestAPageOnAnotherOriginCannotUseAnOpenAPI(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{})
	const batch, ops = "POST /v1/trees/t/batch", `{"ops":[{"op":"put","key":"k","value":"v"}]}`
	a.Do(batch, ops, "Sec-Fetch-Site: cross-site").Problem(403, "forbidden")
	a.Do(batch, ops, "Origin: http://other.example").Problem(403, "forbidden")
	rebound := []string{"Host: other.example", "Origin: http://other.example", "Sec-Fetch-Site: same-origin", "Content-Type: application/x-heliograph"}
	a.Do(batch, ops, rebound...).Problem(403, "forbidden")
	a.Do("POST /v1/rpc/hello", "", rebound...).Problem(403, "forbidden")
	a.Do("GET "+keys, "", "Host: other.example").Problem(403, "forbidden")
	a.Do("GET "+keys+"/k", "").Problem(404, "not_found")

	a.Do(batch, ops, "Origin: "+a.Base).OK()
	a.Do(batch, ops, "Host: localhost:7400").OK()
	a.Do(batch, ops, "Host: [::1]:7400").OK()
	a.Do("POST /v1/rpc/hello", "", "Host: balancer.example", "Content-Type: application/x-heliograph").OK()
}
