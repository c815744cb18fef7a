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

func TestARefusalForWantOfATokenHasAChallenge(t *testing.T) {
	a := fronttest.OpenGuarded(t, cluster.Config{})
	for _, token := range []string{"none", "wrong"} {
		if a.Do("GET "+keys, "", fronttest.As(token)).Problem(401, "unauthorized").Header.Get("WWW-Authenticate") == "" {
			t.Errorf("%s: no challenge", token)
		}
	}
	a.Do("GET "+keys, "", "Authorization: bearer read").OK()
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
