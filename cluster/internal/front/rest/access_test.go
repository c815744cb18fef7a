package rest_test

import (
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// rule is who may use a route on the tree "ours", or on a lease of that team's.
type rule struct{ tokens, query, body string }

var rules = map[string]rule{
	"GET /v1/trees/{tree}/keys/{key}":         {tokens: fronttest.OurReaders},
	"PUT /v1/trees/{tree}/keys/{key}":         {tokens: fronttest.OurWriters},
	"DELETE /v1/trees/{tree}/keys/{key}":      {tokens: fronttest.OurWriters},
	"GET /v1/trees/{tree}/keys":               {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/keys":            {tokens: fronttest.OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/counters/{key}":     {tokens: fronttest.OurReaders},
	"POST /v1/trees/{tree}/counters/{key}":    {tokens: fronttest.OurWriters, body: `{"add":1}`},
	"DELETE /v1/trees/{tree}/counters/{key}":  {tokens: fronttest.OurWriters},
	"GET /v1/trees/{tree}/counters":           {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/counters":        {tokens: fronttest.OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/sets/{key}":         {tokens: fronttest.OurReaders},
	"POST /v1/trees/{tree}/sets/{key}":        {tokens: fronttest.OurWriters, body: `{"add":["m"]}`},
	"DELETE /v1/trees/{tree}/sets/{key}":      {tokens: fronttest.OurWriters},
	"GET /v1/trees/{tree}/sets":               {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/sets":            {tokens: fronttest.OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/registers/{key}":    {tokens: fronttest.OurReaders},
	"PUT /v1/trees/{tree}/registers/{key}":    {tokens: fronttest.OurWriters},
	"DELETE /v1/trees/{tree}/registers/{key}": {tokens: fronttest.OurWriters},
	"GET /v1/trees/{tree}/registers":          {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/registers":       {tokens: fronttest.OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/history/{key}":      {tokens: fronttest.OurReaders},
	"PUT /v1/trees/{tree}/history/{key}":      {tokens: fronttest.OurWriters},
	"DELETE /v1/trees/{tree}/history/{key}":   {tokens: fronttest.OurWriters},
	"GET /v1/trees/{tree}/history":            {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/history":         {tokens: fronttest.OurWriters, query: "?prefix=k"},
	"GET /v1/trees/{tree}/revisions":          {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}/revisions":       {tokens: fronttest.OurWriters, query: "?before=1"},
	"GET /v1/trees/{tree}/locks/{key}":        {tokens: fronttest.OurReaders},
	"POST /v1/trees/{tree}/locks/{key}":       {tokens: fronttest.OurWriters, body: `{"lease":"{id}"}`},
	"DELETE /v1/trees/{tree}/locks/{key}":     {tokens: fronttest.OurWriters, query: "?fence={fence}"},
	"POST /v1/trees/{tree}/batch":             {tokens: fronttest.OurWriters, body: `{"ops":[{"op":"delete","key":"k"}]}`},
	"GET /v1/trees/{tree}/watch":              {tokens: fronttest.OurReaders},
	"DELETE /v1/trees/{tree}":                 {tokens: fronttest.Unconfined},
	"GET /v1/trees":                           {tokens: fronttest.Readers},

	"POST /v1/txn":               {tokens: fronttest.Unconfined, body: `{"ops":[{"op":"delete","tree":"ours","key":"k"},{"op":"check","tree":"theirs","key":"k","if_absent":true}]}`},
	"POST /v1/read":              {tokens: "read " + fronttest.Unconfined, body: `{"keys":[{"tree":"ours","key":"k"},{"tree":"theirs","key":"k"}]}`},
	"POST /v1/leases":            {tokens: fronttest.Writers, body: `{"ttl":"1h"}`},
	"GET /v1/leases":             {tokens: fronttest.Readers},
	"GET /v1/leases/{id}":        {tokens: fronttest.OurReaders},
	"DELETE /v1/leases/{id}":     {tokens: fronttest.OurWriters},
	"POST /v1/leases/{id}/renew": {tokens: fronttest.OurWriters},

	"GET /healthz": {tokens: fronttest.Anyone}, "GET /readyz": {tokens: fronttest.Anyone}, "GET /": {tokens: fronttest.Anyone},
	"GET /dashboard/{file}": {tokens: fronttest.Anyone}, "GET /v1/openapi.yaml": {tokens: fronttest.Anyone},
	"GET /metrics": {tokens: fronttest.Readers}, "GET /v1/status": {tokens: fronttest.Readers}, "GET /v1/members": {tokens: fronttest.Readers},
	"GET /v1/links": {tokens: fronttest.Readers}, "GET /v1/conflicts": {tokens: fronttest.Readers},

	"POST /v1/backup":   {tokens: fronttest.BackupOrAdmins},
	"POST /v1/failover": {tokens: fronttest.Admins}, "POST /v1/members": {tokens: fronttest.Admins}, "POST /v1/links": {tokens: fronttest.Admins},
	"POST /v1/verify": {tokens: fronttest.Admins}, "GET /debug/pprof/{profile}": {tokens: fronttest.Admins},
	"POST /v1/drain": {tokens: fronttest.Admins, query: "?timeout=never"}, "DELETE /v1/drain": {tokens: fronttest.Admins},
}

func grant(a fronttest.API, token string, headers ...string) string {
	var lease struct{ ID string }
	a.Do("POST /v1/leases", `{"ttl":"1h"}`, append(headers, fronttest.As(token))...).OK().Decode(&lease)
	return lease.ID
}

func TestEveryRouteAgainstEveryKindOfToken(t *testing.T) {
	a := fronttest.OpenGuarded(t, cluster.Config{})
	var held struct{ Fence string }
	a.Do("POST /v1/trees/ours/locks/k", `{"lease":"`+grant(a, "admin")+`"}`, fronttest.As("admin")).OK().Decode(&held)
	for pattern, methods := range rest.Routes {
		for method := range methods {
			rule, known := rules[method+" "+pattern]
			if !known {
				t.Errorf("say who may use %s %s", method, pattern)
				continue
			}
			fill := strings.NewReplacer("{tree}", "ours", "{key}", "k", "{id}", grant(a, "ours-write"), "{file}", "main.js", "{profile}", "heap", "{fence}", held.Fence)
			a.Allows(rule.tokens, fill.Replace(method+" "+pattern+rule.query), fill.Replace(rule.body))
		}
	}
}

func TestATeamCannotUseAnothersLeaseOrIdempotencyKey(t *testing.T) {
	a := fronttest.OpenGuarded(t, cluster.Config{})
	const key = "Idempotency-Key: 1"
	ours, theirs := grant(a, "ours-write", key), grant(a, "theirs-write", key)
	if ours == theirs || grant(a, "ours-write", key) != ours {
		t.Errorf("one idempotency key gave the leases %s and %s", ours, theirs)
	}
	a.Do("PUT /v1/trees/ours/keys/k?lease="+theirs, "", fronttest.As("ours-write")).Problem(403, "forbidden").Has("another name")
	a.Do("POST /v1/trees/ours/locks/k", `{"lease":"`+theirs+`"}`, fronttest.As("ours-write")).Problem(403, "forbidden")
	a.Do("PUT /v1/trees/ours/keys/k?lease="+ours, "", fronttest.As("ours-write")).OK()
}

func TestATeamSeesNoOtherTreesName(t *testing.T) {
	open := func(name string) fronttest.API {
		return fronttest.OpenGuarded(t, cluster.Config{Site: cluster.SiteConfig{Name: name}, Network: cluster.NetworkConfig{Listener: fronttest.Listen(t)}})
	}
	east, west := open("east"), open("west")
	trees := []string{"ours-1", "theirs-1"}
	for _, a := range []fronttest.API{east, west} {
		for _, tree := range trees {
			a.Do("PUT /v1/trees/"+tree+"/keys/k", "v", fronttest.As("admin")).OK()
		}
	}
	for a, other := range map[fronttest.API]fronttest.API{east: west, west: east} {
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
			return strings.Contains(east.Do("GET /v1/conflicts", "", fronttest.As("read")).Body+west.Do("GET /v1/conflicts", "", fronttest.As("read")).Body, tree)
		})
	}
	for _, path := range []string{"/v1/trees", "/v1/status", "/v1/links", "/metrics", "/v1/conflicts", "/v1/conflicts?trees=*"} {
		if seen := east.Do("GET "+path, "", fronttest.As("ours-read")).OK().Body + west.Do("GET "+path, "", fronttest.As("ours-read")).Body; strings.Contains(seen, "theirs") || !strings.Contains(seen, "ours-1") {
			t.Errorf("%s: %.2000s", path, seen)
		}
	}
}
