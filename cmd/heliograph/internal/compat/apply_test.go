//go:build unix

package compat

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The states are compared after each step, since the feed shows in what order and
// in which entries things were done, and a later step trims it.
func TestLevel1AppliesAsRelease1Did(t *testing.T) {
	begin(t)
	bothWays(t, "%s leads %s", func(t *testing.T, primary, mirror *release) {
		east := planSite(t, "east", 3, "--feed-size=2MiB", "--tombstone-age=200ms").found(primary, mirror, release1)
		west := startSite(t, "west", release1)
		east.promote(east.Nodes[0])
		client := east.dial()

		// Trees that no link covers keep no tombstones.
		writeEveryKind(t, east, "unlinked")
		expireMany(t, east)

		fill(t, west.dial(), "seeded", "contested", "west's own")
		fill(t, client, "here", "contested", "east's own")
		link(east, west)
		converge(east, west)
		east.wantSameState()
		fill(t, west.dial(), "streamed", "contested", "deleted by west", "deleted by east")
		erase(t, west.dial(), "deleted by west")
		var batch kv.Batch
		batch.Put("brief", nil, kv.TTL(time.Millisecond))
		batch.Delete("east's own")
		succeeds(t)(west.dial().Tree(plainTree).Apply(patiently(t), &batch))
		converge(east, west)
		east.wantSameState()

		// Tombstones wait for a site that is away.
		west.Nodes[0].Kill()
		erase(t, client, "deleted by east")
		writeEveryKind(t, east, "linked")
		expireMany(t, east)
		if n := east.wantSameState().count(tombstoneRow); n <= manyKeys {
			t.Fatalf("only %d tombstones wait", n)
		}
		west.restart(west.Nodes[0], release1)
		east.awaitState("the tombstones are collected", func(d dump) bool { return d.count(tombstoneRow) == 0 })

		succeeds(t)(client.Drain(patiently(t)))
		wantError(t, kv.ErrDrained)(client.Tree(plainTree).Put(patiently(t), "refused", nil))
		if !east.wantSameState().meta.Drained {
			t.Fatal("the state does not read drained")
		}
		check(t, client.Undrain(patiently(t)))
		converge(east, west)
		wantContents(t, "west", west.dial(), contents(t, client))
		check(t, client.RemoveLink(patiently(t), west.Name))

		generation := east.wantSameState().meta.FeedGeneration
		east.awaitState("the feed is trimmed", func(d dump) bool {
			succeeds(t)(client.Tree(plainTree).Put(patiently(t), "large", make([]byte, 512<<10)))
			return d.meta.FeedGeneration > generation
		})
		east.wantHeldBy(east.running(release1)...)
	})
}

// manyKeys is more than release 1 expires, collects or deletes from a range in one entry.
const manyKeys = 2100

func writeEveryKind(t *testing.T, s site, prefix string) {
	t.Helper()
	ctx, client, ok := patiently(t), s.dial(), succeeds(t)
	plain, counters := client.Tree(prefix+"-plain"), client.Counters(prefix+"-counters")
	sets, registers := client.Sets(prefix+"-sets"), client.Registers(prefix+"-registers")

	first, err := plain.Put(ctx, "key", []byte("first"), kv.IfAbsent(), kv.TTL(time.Hour))
	check(t, err)
	ok(plain.Put(ctx, "key", []byte("second"), kv.IfVersion(first.Version)))
	wantError(t, kv.ErrConditionFailed)(plain.Put(ctx, "key", nil, kv.IfAbsent()))
	wantError(t, kv.ErrConditionFailed)(plain.Delete(ctx, "key", kv.IfVersion(first.Version)))
	ok(plain.Delete(ctx, "absent"))
	for range 2 {
		ok(plain.Put(ctx, "once", nil, kv.IdempotencyKey("put")))
		ok(counters.Add(ctx, "once", 5, kv.IdempotencyKey("add")))
		wantError(t, kv.ErrConditionFailed)(plain.Put(ctx, "absent", nil, kv.IfPresent(), kv.IdempotencyKey("failed")))
	}
	wantError(t, kv.ErrIdempotencyMismatch)(plain.Put(ctx, "other", nil, kv.IdempotencyKey("put")))
	wantError(t, kv.ErrOverflow)(counters.Add(ctx, "once", math.MaxInt64))
	wantError(t, kv.ErrWrongMode)(client.Sets(plain.Name()).Add(ctx, "key", "member"))
	lock, err := plain.TryLock(ctx, "lock", time.Minute)
	check(t, err)
	ok(plain.Put(ctx, "guarded", nil, lock.Condition()))
	check(t, lock.Unlock(ctx))

	var (
		plainBatch    kv.Batch
		counterBatch  kv.CounterBatch
		setBatch      kv.SetBatch
		registerBatch kv.RegisterBatch
	)
	for i := range manyKeys {
		plainBatch.Put(fmt.Sprint("many/", i), []byte{byte(i)})
	}
	for i := range 10 {
		key := fmt.Sprint("many/", i)
		counterBatch.Add(key, int64(i-5))
		setBatch.Add(key, "a", "b\x00", "c")
		registerBatch.Put(key, []byte(key))
	}
	plainBatch.Check("key", kv.IfPresent())
	plainBatch.Delete("guarded")
	counterBatch.Delete("many/0")
	setBatch.Remove("many/0", "a", "absent")
	setBatch.Delete("many/2")
	registerBatch.Delete("many/0")
	ok(plain.Apply(ctx, &plainBatch))
	ok(counters.Apply(ctx, &counterBatch))
	ok(sets.Apply(ctx, &setBatch))
	ok(registers.Apply(ctx, &registerBatch))
	plainBatch.Check("absent", kv.IfPresent())
	wantError(t, kv.ErrConditionFailed)(plain.Apply(ctx, &plainBatch))
	if s.wantSameState().count(idempotencyRow) == 0 {
		t.Fatal("the state has no idempotency key")
	}

	ok(plain.DeleteRange(ctx, kv.Prefix("many/")))
	ok(counters.DeleteRange(ctx, kv.Range("many/3", "many/7")))
	ok(sets.DeleteRange(ctx, kv.Range("many/3", "many/7")))
	ok(registers.DeleteRange(ctx, kv.Range("many/3", "many/7")))
	s.wantSameState()

	for _, tree := range []string{plain.Name(), counters.Name(), sets.Name(), registers.Name()} {
		check(t, client.DropTree(ctx, tree))
	}
	ok(counters.Add(ctx, "after the drop", 1))
	s.wantSameState()
}

// expireMany has more keys expire at one moment than an entry handles, by their
// number and then by their size.
func expireMany(t *testing.T, s site) {
	t.Helper()
	lasting := s.wantSameState().count(expiryRow)
	tree := s.dial().Tree("expiring")
	for _, shape := range []struct{ keys, keyBytes, valueBytes int }{{manyKeys, 0, 1}, {130, kv.MaxKeyBytes - 3, 1 << 10}} {
		var batch kv.Batch
		for i := range shape.keys {
			batch.Put(fmt.Sprint(strings.Repeat("k", shape.keyBytes), i), make([]byte, shape.valueBytes), kv.TTL(time.Millisecond))
		}
		succeeds(t)(tree.Apply(patiently(t), &batch))
		s.awaitState("the keys have expired", func(d dump) bool { return d.count(expiryRow) <= lasting })
	}
}

// wantError returns a check for a call that must fail.
func wantError(t *testing.T, want error) func(result any, err error) {
	return func(_ any, err error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
}
