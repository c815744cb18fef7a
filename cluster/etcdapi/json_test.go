package etcdapi

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

func TestJSON(t *testing.T) {
	a := fronttest.API{T: t, Base: "http://" + serveAlone(t).Addr()}
	a.Do("GET /version", "").OK().Has(`"etcdserver":"3.7.4"`)
	a.Do("GET /health", "").OK().Has(`"health":"true"`)
	a.Do("POST /v3/lease/grant", `{"TTL":"100","ID":7}`).OK().Has(`"7"`)
	a.Do("POST /v3/kv/put", `{"key":"aw==","value":"dg==","lease":"7","unknown":1}`).OK()
	a.Do("POST /v3beta/kv/range", `{"key":"aw=="}`).OK().Has(`"mod_revision"`).Has(`"dg=="`)
	a.Do("POST /v3/cluster/member/list", "").OK().Has(`"clientURLs"`)
	if lines := a.Do("POST /v3/lease/keepalive", `{"ID":7} {"ID":8}`).OK().Has(`"100"`).Body; strings.Count(lines, `{"result":`) != 2 {
		t.Errorf("two renewals got %s", lines)
	}
	a.Do("POST /v3/kv/put", `{"key":"aw==","lease":8}`).Is(404).
		Has(`{"error":"etcdserver: requested lease not found","code":5,"message":"etcdserver: requested lease not found"}`)
	a.Do("POST /v3/kv/put", `{"key":`).Is(400).Has("not this route's JSON")
	a.Do("POST /v3/kv/put", strings.Repeat(" ", maxJSONBytes+1)).Is(400).Has("beyond the limit")
	a.Do("POST /v3/kv/txn", `{"success":[`+strings.Repeat("{},", 40_000)+`{}]}`).Is(400).Has("too many operations")
	a.Do("POST /v3/kv/put", `{"key":"aw=="}`, "Sec-Fetch-Site: cross-site").Is(403)
	a.Do("POST /v3/maintenance/snapshot", "").Is(501).Has("heliograph backup")

	a.Do("GET /v1/status", "").Is(404).Has("--api")
	a.Do("POST /v3/watch", "{}"+strings.Repeat(" ", service.SmallMessageBytes)).Is(400).Has("16 KiB")

	watch := must(http.Post(a.Base+"/v3/watch", "", strings.NewReader(`{"create_request":{"key":"aw==","start_revision":2}}`))) //nolint:bodyclose // It is, below.
	defer watch.Body.Close()
	lines := bufio.NewReader(watch.Body)
	for i, want := range []string{`"created"`, `"dg=="`, `"DELETE"`} {
		if i == 2 {
			a.Do("POST /v3/kv/lease/revoke", `{"ID":7}`).OK()
		}
		if line := must(lines.ReadString('\n')); !strings.Contains(line, want) {
			t.Errorf("line %d of the watch is %s", i, line)
		}
	}
}

func TestJSONTakesATokenWithOrWithoutItsScheme(t *testing.T) {
	a := fronttest.API{T: t, Base: "http://" + serveGuarded(t).Addr()}
	a.Do("POST /v3/auth/authenticate", `{"name":"a","password":"write"}`).OK().Has(`"write"`)
	a.Do("POST /v3/kv/put", `{"key":"aw=="}`, "Authorization: write").OK()
	a.Do("POST /v3/kv/put", `{"key":"aw=="}`, "Authorization: Bearer write").OK()
	a.Do("POST /v3/kv/put", `{"key":"aw=="}`, "Authorization: wrong").Is(401).Has("invalid auth token")
	a.Do("GET /health", "").OK()
}

func TestANodeWithNoPrimaryIsNotHealthy(t *testing.T) {
	a := fronttest.API{T: t, Base: "http://" + serve(t, fronttest.OpenAlone(t, cluster.RoleData).Node).Addr()}
	a.Do("GET /health", "").Is(503).Has(`"health":"false"`)
	a.Do("GET /livez", "").OK()
}
