package main

import (
	"context"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// links expects west to have linked to this site already.
func links(ctx context.Context, client, west *kv.Client, westPeer string) {
	link := kv.Link{Site: "west", Addresses: []string{westPeer}, Trees: []string{"counters"}, Elide: true}
	wantError(client.AddLink(ctx, link), nil)
	want(must(client.Links(ctx)), []kv.Link{link})
	wantError(client.WaitLink(ctx, "west"), nil)
	want(must(west.Counters("counters").Get(ctx, "a")), -2)
	awaitStatus(ctx, client, func(status kv.Status) bool {
		return len(status.Links) == 1 && status.Links[0].Tree == "counters" && status.Links[0].State == kv.LinkStreaming
	})
	wantError(client.ResolveLink(ctx, "west", kv.Merge), kv.ErrRefused)

	want(must(client.Drain(ctx)), []string{"plain", "registers", "sets", "watched"})
	want(must(client.Status(ctx)).Drained, true)
	wantError(errorOf(client.Tree("plain").Put(ctx, "key", nil)), kv.ErrDrained)
	wantError(client.Undrain(ctx), nil)
	wantError(client.RemoveLink(ctx, "west"), nil)
	wantError(client.WaitLink(ctx, "west"), kv.ErrNoSuchLink)
}

// members expects two data nodes and a witness, under n0.
func members(ctx context.Context, client *kv.Client) {
	awaitRoles := func(health kv.Health, wanted string) {
		awaitStatus(ctx, client, func(status kv.Status) bool {
			var roles []kv.Role
			for _, member := range status.Members {
				if member.State == kv.StateActive {
					roles = append(roles, member.Role)
				}
			}
			return status.Site == "east" && status.Health == health && fmt.Sprint(roles) == wanted
		})
	}
	awaitRoles(kv.HealthProtected, "[primary mirror witness]")
	wantError(errorOf(client.Failover(ctx, "n2")), kv.ErrRefused)
	wantError(client.RemoveMember(ctx, "n9"), kv.ErrNoSuchMember)

	// A watch and a lock go on through a failover.
	tree := client.Tree("failover")
	lock := must(tree.TryLock(ctx, "lock", time.Minute))
	next := follow(tree.Watch(ctx, kv.WithInitial(), kv.Prefix("after")))
	want(must(next()).Kind, kv.ChangeSynced)
	want(must(client.Failover(ctx, "n1")), "n1")
	must(tree.Put(ctx, "after", []byte("x"), lock.Condition()))
	want(describe(must(next())), "put after=x")
	wantError(lock.Unlock(ctx), nil)
	awaitRoles(kv.HealthProtected, "[mirror primary witness]")

	wantError(client.RemoveMember(ctx, "n2"), nil)
	awaitRoles(kv.HealthDegraded, "[mirror primary]")
	wantError(client.DemoteMember(ctx, "n0"), nil)
	awaitRoles(kv.HealthSingle, "[replica primary]")
	wantError(client.PromoteMember(ctx, "n0"), nil)
	awaitRoles(kv.HealthDegraded, "[mirror primary]")
}

func awaitStatus(ctx context.Context, client *kv.Client, condition func(kv.Status) bool) {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		status := must(client.Status(ctx))
		if condition(status) {
			return
		}
		if time.Since(began) > 30*time.Second {
			fail("the status is still %+v", status)
		}
	}
}
