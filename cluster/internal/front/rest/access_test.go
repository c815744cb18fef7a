package rest_test

import (
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	. "github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest" //nolint:staticcheck // The table is easier to read.
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// rule is who may use a route on the tree "ours", or on a lease of that team's.
type rule struct{ tokens, query, body string }

var rules = map[string]rule{
	"GET /v1/trees/{tree}/keys/{key}":         {tokens: OurReaders},
	"PUT /v1/trees/{tree}/keys/{key}":         {tokens: OurWriters},
	"DELETE /v1/trees/{tree}/keys/{key}":      {tokens: OurWriters},
	"GET /v1/trees/{tree}/keys":               {tokens: OurReaders},
	"DELETE /v1/trees/{tree}/keys":            {tokens: OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/counters/{key}":     {tokens: OurReaders},
	"POST /v1/trees/{tree}/counters/{key}":    {tokens: OurWriters, body: `{"add":1}`},
	"DELETE /v1/trees/{tree}/counters/{key}":  {tokens: OurWriters},
	"GET /v1/trees/{tree}/counters":           {tokens: OurReaders},
	"DELETE /v1/trees/{tree}/counters":        {tokens: OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/sets/{key}":         {tokens: OurReaders},
	"POST /v1/trees/{tree}/sets/{key}":        {tokens: OurWriters, body: `{"add":["m"]}`},
	"DELETE /v1/trees/{tree}/sets/{key}":      {tokens: OurWriters},
	"GET /v1/trees/{tree}/sets":               {tokens: OurReaders},
	"DELETE /v1/trees/{tree}/sets":            {tokens: OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/registers/{key}":    {tokens: OurReaders},
	"PUT /v1/trees/{tree}/registers/{key}":    {tokens: OurWriters},
	"DELETE /v1/trees/{tree}/registers/{key}": {tokens: OurWriters},
	"GET /v1/trees/{tree}/registers":          {tokens: OurReaders},
	"DELETE /v1/trees/{tree}/registers":       {tokens: OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/locks/{key}":        {tokens: OurReaders},
	"POST /v1/trees/{tree}/locks/{key}":       {tokens: OurWriters, body: `{"lease":"{id}"}`},
	"DELETE /v1/trees/{tree}/locks/{key}":     {tokens: OurWriters, query: "?fence={fence}"},
	"POST /v1/trees/{tree}/batch":             {tokens: OurWriters, body: `{"ops":[{"op":"delete","key":"k"}]}`},
	"GET /v1/trees/{tree}/watch":              {tokens: OurReaders},
	"DELETE /v1/trees/{tree}":                 {tokens: Unconfined},
	"GET /v1/trees":                           {tokens: Readers},

	"POST /v1/txn":               {tokens: Unconfined, body: `{"ops":[{"op":"delete","tree":"ours","key":"k"},{"op":"check","tree":"theirs","key":"k","if_absent":true}]}`},
	"POST /v1/read":              {tokens: "read " + Unconfined, body: `{"keys":[{"tree":"ours","key":"k"},{"tree":"theirs","key":"k"}]}`},
	"POST /v1/leases":            {tokens: Writers, body: `{"ttl":"1h"}`},
	"GET /v1/leases/{id}":        {tokens: OurReaders},
	"DELETE /v1/leases/{id}":     {tokens: OurWriters},
	"POST /v1/leases/{id}/renew": {tokens: OurWriters},

	"GET /healthz": {tokens: Anyone}, "GET /readyz": {tokens: Anyone}, "GET /": {tokens: Anyone},
	"GET /dashboard/{file}": {tokens: Anyone}, "GET /v1/openapi.yaml": {tokens: Anyone},
	"GET /metrics": {tokens: Readers}, "GET /v1/status": {tokens: Readers}, "GET /v1/members": {tokens: Readers},
	"GET /v1/links": {tokens: Readers}, "GET /v1/conflicts": {tokens: Readers},

	"POST /v1/backup":   {tokens: BackupOrAdmins},
	"POST /v1/failover": {tokens: Admins}, "POST /v1/members": {tokens: Admins}, "POST /v1/links": {tokens: Admins},
	"POST /v1/drain": {tokens: Admins, query: "?timeout=never"}, "DELETE /v1/drain": {tokens: Admins},
}

func grant(a API, token string, headers ...string) string {
	var lease struct{ ID string }
	a.Do("POST /v1/leases", `{"ttl":"1h"}`, append(headers, As(token))...).OK().Decode(&lease)
	return lease.ID
}

func TestEveryRouteAgainstEveryKindOfToken(t *testing.T) {
	a := OpenGuarded(t, cluster.Config{})
	var held struct{ Fence string }
	a.Do("POST /v1/trees/ours/locks/k", `{"lease":"`+grant(a, "admin")+`"}`, As("admin")).OK().Decode(&held)
	for pattern, methods := range rest.Routes {
		for method := range methods {
			rule, known := rules[method+" "+pattern]
			if !known {
				t.Errorf("say who may use %s %s", method, pattern)
				continue
			}
			fill := strings.NewReplacer("{tree}", "ours", "{key}", "k", "{id}", grant(a, "ours-write"), "{file}", "main.js", "{fence}", held.Fence)
			a.Allows(rule.tokens, fill.Replace(method+" "+pattern+rule.query), fill.Replace(rule.body))
		}
	}
}

func TestATeamCannotUseAnothersLeaseOrIdempotencyKey(t *testing.T) {
	a := OpenGuarded(t, cluster.Config{})
	const key = "Idempotency-Key: 1"
	ours, theirs := grant(a, "ours-write", key), grant(a, "theirs-write", key)
	if ours == theirs || grant(a, "ours-write", key) != ours {
		t.Errorf("one idempotency key gave the leases %s and %s", ours, theirs)
	}
	a.Do("PUT /v1/trees/ours/keys/k?lease="+theirs, "", As("ours-write")).Problem(403, "forbidden").Has("another name")
	a.Do("POST /v1/trees/ours/locks/k", `{"lease":"`+theirs+`"}`, As("ours-write")).Problem(403, "forbidden")
	a.Do("PUT /v1/trees/ours/keys/k?lease="+ours, "", As("ours-write")).OK()
}

func TestATeamSeesNoOtherTreesName(t *testing.T) {
	open := func(name string) API {
		return OpenGuarded(t, cluster.Config{Site: cluster.SiteConfig{Name: name}, Network: cluster.NetworkConfig{Listener: Listen(t)}})
	}
	east, west := open("east"), open("west")
	trees := []string{"ours-1", "theirs-1"}
	for _, a := range []API{east, west} {
		for _, tree := range trees {
			a.Do("PUT /v1/trees/"+tree+"/keys/k", "v", As("admin")).OK()
		}
	}
	for a, other := range map[API]API{east: west, west: east} {
		status, err := other.Node.Status(t.Context())
		if err == nil {
			err = a.Node.AddLink(t.Context(), kv.Link{Site: status.Site, Addresses: []string{status.Members[0].Address}, Trees: trees, Send: []string{"theirs-" + status.Site}})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// Whichever seed comes first, one of the sites sees both writes.
	for _, tree := range trees {
		eventually.Holds(t, "a conflict in "+tree, func() bool {
			return strings.Contains(east.Do("GET /v1/conflicts", "", As("read")).Body+west.Do("GET /v1/conflicts", "", As("read")).Body, tree)
		})
	}
	for _, path := range []string{"/v1/trees", "/v1/status", "/v1/links", "/metrics", "/v1/conflicts", "/v1/conflicts?trees=*"} {
		if seen := east.Do("GET "+path, "", As("ours-read")).OK().Body + west.Do("GET "+path, "", As("ours-read")).Body; strings.Contains(seen, "theirs") || !strings.Contains(seen, "ours-1") {
			t.Errorf("%s: %.2000s", path, seen)
		}
	}
}
