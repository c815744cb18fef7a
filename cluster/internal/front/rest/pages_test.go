package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func TestPagesNeedNoToken(t *testing.T) {
	a := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: map[string]cluster.Access{cluster.NewSecret(): cluster.AccessRead}}})
	a.Do("GET /v1/status", "").Is(http.StatusUnauthorized)
	a.Do("GET /v1/openapi.yaml", "").OK().Has("openapi: 3.")
	if policy := a.Do("GET /", "").OK().Has("<title>Heliograph").Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") {
		t.Errorf("the page's policy is %q", policy)
	}
	if kind := a.Do("GET /dashboard/main.js", "").OK().Header.Get("Content-Type"); !strings.Contains(kind, "javascript") {
		t.Errorf("a script is served as %q", kind)
	}
	for _, name := range []string{"", "absent.js", "../dashboard.go", "."} {
		a.Do("GET /dashboard/"+name, "").Problem(http.StatusNotFound, "no_such_route")
	}
}
