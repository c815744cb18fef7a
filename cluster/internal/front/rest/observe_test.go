package rest_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFileThatFailedToReloadIsAWarning(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tokens, secret := filepath.Join(dir, "tokens"), filepath.Join(dir, "secret")
	writeFile(t, tokens, "admin kept\nadmin revoked\n")
	writeFile(t, secret, cluster.NewSecret())
	api := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{TokenFile: tokens, SecretFile: secret}})
	const kept = "Authorization: Bearer kept"

	writeFile(t, tokens, "admin kept\namdin mistyped\n")
	writeFile(t, secret, "short")
	// Nothing uses the secret, so the status itself must read it.
	eventually.Holds(t, "both files have a warning", func() bool {
		return strings.Count(api.Do("GET /v1/status", "", kept).Body, "failed to reload") == 2
	})
	if status := api.Do("GET /v1/status", "", kept).Has("even what has been removed").Has("line 2"); strings.Contains(status.Body, "mistyped") {
		t.Errorf("the status shows a token: %s", status.Body)
	}
	api.Do("GET /metrics", "", kept).Has("heliograph_warnings 2\n")

	writeFile(t, tokens, "admin kept\n")
	if err := api.Node.ReloadFiles(); err == nil || strings.Contains(err.Error(), "token") {
		t.Errorf("with only the secret amiss: %v", err)
	}
	api.Do("GET /v1/status", "", "Authorization: Bearer revoked").Is(http.StatusUnauthorized)
	api.Do("GET /metrics", "", kept).Has("heliograph_warnings 1\n")
}

func TestReadsAreCountedAndSlowRequestsLogged(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	api := fronttest.Open(t, cluster.Config{SlowRequest: time.Nanosecond, Logger: slog.New(slog.NewTextHandler(log, nil))})
	api.Do("PUT /v1/trees/users/keys/private", "v").OK()
	api.Do("GET /v1/trees/users/keys", "").OK()
	client, err := kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{api.Node.APIAddr()}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, tree := range []*kv.Tree{client.Tree("users"), api.Node.Tree("users")} {
		for range 20 {
			if _, err := tree.Get(t.Context(), "private"); err != nil {
				t.Fatal(err)
			}
		}
	}
	api.Do("GET /metrics", "").Has(`heliograph_reads_total{kind="get"} 40`).Has(`heliograph_read_duration_seconds_count{kind="scan"} 1`)

	written, _ := os.ReadFile(log.Name())
	text := string(written)
	if n := strings.Count(text, `msg="slow request"`); n < 3 || n > 30 || !strings.Contains(text, "kind=write") || !strings.Contains(text, "by=anonymous tree=users from=127.") || strings.Contains(text, "private") {
		t.Errorf("%d lines of slow requests:\n%s", n, text)
	}
}

func TestProfilesAreForAdminsAndOneAtATime(t *testing.T) {
	api := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{Tokens: map[string]cluster.Access{"w": cluster.AccessWrite, "a": cluster.AccessAdmin}}})
	const admin, gzipMagic = "Authorization: Bearer a", "\x1f\x8b"
	api.Do("GET /debug/pprof/heap", "", "Authorization: Bearer w").Problem(http.StatusForbidden, "forbidden")
	api.Do("GET /debug/pprof/heap", "", admin).OK().Has(gzipMagic)
	api.Do("GET /debug/pprof/goroutine?debug=2", "", admin).OK().Has("sendProfile")
	api.Do("GET /debug/pprof/", "", admin).Is(http.StatusNotFound).Has("heap")
	api.Do("GET /debug/pprof/profile?seconds=301", "", admin).Is(http.StatusBadRequest)
	api.Do("GET /debug/pprof/profile?seconds=1", "", admin).OK().Has(gzipMagic)

	defer rest.HoldProfiler()()
	api.Do("GET /debug/pprof/heap", "", admin).Is(http.StatusTooManyRequests)
}

func TestLeasesAreListedWithTheirKeysAndLocks(t *testing.T) {
	t.Parallel()
	api := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{Grants: []cluster.Grant{
		{Token: "all", Access: cluster.AccessAdmin}, {Token: "own", Access: cluster.AccessWrite, Name: "own", Trees: []string{"jobs"}},
	}}})
	const all, own = "Authorization: Bearer all", "Authorization: Bearer own"
	var holder, waiter struct{ ID string }
	api.Do("POST /v1/leases", `{"ttl":"10m"}`, own).OK().Decode(&holder)
	api.Do("POST /v1/leases", `{"ttl":"10m"}`, all).OK().Decode(&waiter)
	api.Do("POST /v1/trees/jobs/locks/nightly", `{"lease":"`+holder.ID+`","holder":"web 1"}`, own).OK()
	api.Do("PUT /v1/trees/hidden/keys/%ff?lease="+holder.ID, "", all).OK()
	lease, _ := kv.ParseLeaseID(waiter.ID)
	waiting, stop := context.WithCancel(t.Context())
	var acquiring sync.WaitGroup
	defer acquiring.Wait()
	defer stop()
	acquiring.Go(func() { _, _ = api.Node.Locks("jobs").Acquire(waiting, "nightly", lease, "", time.Hour) }) // It ends with the test.

	const lock = `{"kind":"lock","tree":"jobs","key":"nightly","holder":"web 1","waiters":1}`
	eventually.Holds(t, "the lock has a waiter", func() bool { return strings.Contains(api.Do("GET /v1/leases", "", all).Body, lock) })
	api.Do("GET /v1/leases", "", all).Has(`{"kind":"key","tree":"hidden","key_base64":"/w=="}`).Has(`{"kind":"wait","tree":"jobs","key":"nightly","waiters":1}`)
	if body := api.Do("GET /v1/leases", "", own).Has(`"holds":[` + lock + `]`).Body; strings.Contains(body, waiter.ID) {
		t.Errorf("a token that is held to some trees sees another's lease: %s", body)
	}

	for range kv.MaxListedLeases {
		api.Do("POST /v1/leases", `{"ttl":"10m"}`, all).OK()
	}
	var first, second struct{ Leases []struct{ ID string } }
	api.Do("GET /v1/leases", "", all).OK().Decode(&first)
	api.Do("GET /v1/leases?stale=true&start_after="+first.Leases[len(first.Leases)-1].ID, "", all).OK().Decode(&second)
	// A waiter keeps its place by a lease of its client's own.
	if len(first.Leases) != kv.MaxListedLeases || len(second.Leases) != 3 {
		t.Errorf("the pages have %d and %d leases", len(first.Leases), len(second.Leases))
	}
	api.Do("GET /v1/leases?limit=101", "", all).Is(http.StatusBadRequest)
}
