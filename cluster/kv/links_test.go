package kv_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestALinkToASiteThatNeverAnswers(t *testing.T) {
	silent := listen(t)
	defer silent.Close()
	ctx, client := patient(t), dial(t, open(t, cluster.Config{Network: cluster.NetworkConfig{Listen: "127.0.0.1:0"}}))
	put(t, client.Tree("users"), "k", "v")
	put(t, client.Tree("local"), "k", "v")
	link := kv.Link{Site: "west", Addresses: []string{silent.Addr().String()}, Trees: []string{"u*"}, Elide: true}
	check(t, client.AddLink(ctx, link))
	wantEqual(t, must(client.Links(ctx)), []kv.Link{link})
	wantError(t, client.AddLink(ctx, kv.Link{Site: "north"}), kv.ErrInvalid)
	wantError(t, client.ResolveLink(ctx, "west", "toss a coin"), kv.ErrInvalid)
	wantError(t, client.ResolveLink(ctx, "north", kv.Merge), kv.ErrNoSuchLink)
	wantError(t, client.WaitLink(ctx, "north"), kv.ErrNoSuchLink)

	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := client.Drain(brief)
	if wantError(t, err, kv.ErrUnavailable); !strings.Contains(err.Error(), `tree "users" to site "west" is connecting`) {
		t.Error(err)
	}
	wantError(t, errorOf(client.Tree("users").Put(ctx, "k", nil)), kv.ErrDrained)
	wantEqual(t, must(client.Status(ctx)).Drained, true)

	check(t, client.RemoveLink(ctx, "west"))
	wantError(t, client.RemoveLink(ctx, "west"), kv.ErrNoSuchLink)
	wantEqual(t, must(client.Drain(ctx)), []string{"local", "users"})
	check(t, client.Undrain(ctx))
	put(t, client.Tree("users"), "k", "v")
}
