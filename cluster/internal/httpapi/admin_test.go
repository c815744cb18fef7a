package httpapi_test

import (
	"io"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestOperatorsRoutes(t *testing.T) {
	a := open(t, cluster.Config{})
	a.do("PUT "+keys+"/k", "v").ok()
	a.do("GET /healthz", "").ok()
	a.do("GET /readyz?role=primary", "").ok()
	a.do("GET /v1/status", "").ok().has(`"role":"primary"`).has(`"health":"single"`)
	a.do("GET /metrics", "").ok().has("heliograph_")
	a.do("GET /v1/members", "").ok().has(`{"members":[{"name":"n0"`)

	a.do("POST /v1/failover", `{"to":"n0"}`).ok().has(`{"primary":"n0"}`)
	a.do("POST /v1/failover", "").problem(409, "refused")
	a.do("POST /v1/failover", `{"target":"n0"}`).problem(400, "invalid")
	a.do("POST /v1/members", `{"action":"remove","name":"n0"}`).problem(409, "refused")
	a.do("POST /v1/members", `{"action":"promote","name":"n9"}`).problem(404, "no_such_member")
	a.do("POST /v1/members", `{"action":"evict","name":"n0"}`).problem(400, "invalid")
	a.do("POST /v1/members", `{"action":"demote"}`).problem(400, "invalid")

	info, err := cluster.VerifyBackup(strings.NewReader(a.do("POST /v1/backup", "").ok().body))
	if err != nil || info.Keys != 1 {
		t.Errorf("the backup is %+v, %v", info, err)
	}
}

func TestANodeWithNoPrimary(t *testing.T) {
	t.Parallel()
	a := openAlone(t, cluster.RoleData)
	a.do("GET /healthz", "").ok()
	a.do("GET /readyz", "").problem(503, "not_ready")
	a.do("GET /readyz?role=primary", "").problem(503, "not_ready")
	a.do("GET /v1/status", "").ok().has(`"health":"unavailable"`)
	a.do("PUT "+keys+"/k", "v").problem(503, "unavailable").has("absent")
}

func TestAWitnessServesOnlyStatusProbesAndMetrics(t *testing.T) {
	a := openAlone(t, cluster.RoleWitness)
	for _, path := range []string{"/healthz", "/v1/status", "/metrics"} {
		a.do("GET "+path, "").ok()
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
		if r := a.stream(line, body).problem(503, "witness"); strings.Contains(r.body, "hidden") {
			t.Errorf("%s: the reply repeats the request: %s", line, r.body)
		}
	}
}

func TestTokens(t *testing.T) {
	levels := []cluster.Access{cluster.AccessRead, cluster.AccessWrite, cluster.AccessAdmin}
	tokens := map[string]cluster.Access{}
	for _, level := range levels {
		tokens["the-token-for-"+string(level)] = level
	}
	a := open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: tokens}})
	a.do("GET /healthz", "").ok()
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
			if a.do(line, "").problem(401, "unauthorized").header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: no challenge", line)
			}
			a.do(line, "", "Authorization: Bearer wrong").problem(401, "unauthorized")
			for held, level := range levels {
				r := a.do(line, "", "Authorization: bearer the-token-for-"+string(level))
				if r.status == 401 || (r.status == 403) != (held < needed) {
					t.Errorf("%s with %s access: status %d", line, level, r.status)
				}
			}
		}
	}
}

func TestAPageOnAnotherOriginCannotUseAnOpenAPI(t *testing.T) {
	a := open(t, cluster.Config{})
	const batch, ops = "POST /v1/trees/t/batch", `{"ops":[{"op":"put","key":"k","value":"v"}]}`
	a.do(batch, ops, "Sec-Fetch-Site: cross-site").problem(403, "forbidden")
	a.do(batch, ops, "Origin: http://other.example").problem(403, "forbidden")
	rebound := []string{"Host: other.example", "Origin: http://other.example", "Sec-Fetch-Site: same-origin", "Content-Type: application/x-heliograph"}
	a.do(batch, ops, rebound...).problem(403, "forbidden")
	a.do("POST /v1/rpc/hello", "", rebound...).problem(403, "forbidden")
	a.do("GET "+keys, "", "Host: other.example").problem(403, "forbidden")
	a.do("GET "+keys+"/k", "").problem(404, "not_found")

	a.do(batch, ops, "Origin: "+a.base).ok()
	a.do(batch, ops, "Host: localhost:7400").ok()
	a.do(batch, ops, "Host: [::1]:7400").ok()
	a.do("POST /v1/rpc/hello", "", "Host: balancer.example", "Content-Type: application/x-heliograph").ok()
}
