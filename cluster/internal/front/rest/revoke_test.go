package rest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestAWatchEndsWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tokens")
	grant := func(token string) {
		if err := os.WriteFile(file, []byte("read "+token), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	grant("old")
	a := fronttest.Open(t, cluster.Config{Security: cluster.SecurityConfig{TokenFile: file}})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{a.Node.APIAddr()}, Token: "old"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	stream := follow(a, "", "", "Authorization: Bearer old")
	for _, err = range client.Tree("t").Watch(ctx) {
		grant("new")
	}
	if !errors.Is(err, kv.ErrUnauthorized) {
		t.Errorf("the Go client's watch: got %v, want %v", err, kv.ErrUnauthorized)
	}
	stream.next("error", `"code":"unauthorized"`)
	stream.end()
}
