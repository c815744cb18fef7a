package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
)

func TestPagesNeedNoToken(t *testing.T) {
	a := open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: map[string]cluster.Access{cluster.NewSecret(): cluster.AccessRead}}})
	a.do("GET /v1/status", "").is(http.StatusUnauthorized)
	a.do("GET /v1/openapi.yaml", "").ok().has("openapi: 3.")
	if policy := a.do("GET /", "").ok().has("<title>Heliograph").header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") {
		t.Errorf("the page's policy is %q", policy)
	}
	if kind := a.do("GET /dashboard/main.js", "").ok().header.Get("Content-Type"); !strings.Contains(kind, "javascript") {
		t.Errorf("a script is served as %q", kind)
	}
	for _, name := range []string{"", "absent.js", "../dashboard.go", "."} {
		a.do("GET /dashboard/"+name, "").problem(http.StatusNotFound, "no_such_route")
	}
}
