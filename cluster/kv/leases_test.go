package kv_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestALeasesKeysGoTogether(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, tree, leases := patient(t), s.Tree("t"), s.Leases()
		lease := must(leases.Grant(ctx, time.Hour, kv.IdempotencyKey("once")))
		wantEqual(t, must(leases.Grant(ctx, time.Hour, kv.IdempotencyKey("once"))), lease)
		put(t, tree, "a", "1", kv.WithLease(lease))
		put(t, tree, "b", "2", kv.WithLease(lease))
		wantEqual(t, must(tree.Get(ctx, "a")).Lease, lease)
		w := follow(t, tree.Watch(ctx))
		w.next(kv.ChangeProgress, "")
		wantEqual(t, must(leases.Renew(ctx, lease)), time.Hour)
		info := must(leases.Get(ctx, lease))
		wantEqual(t, []bool{info.TTL == time.Hour, info.Remaining > time.Hour/2, info.Keys == 2}, []bool{true, true, true})

		check(t, leases.Revoke(ctx, lease))
		wantEqual(t, []bool{w.next(kv.ChangeDelete, "a").EndOfBatch, w.next(kv.ChangeDelete, "b").EndOfBatch}, []bool{false, true})
		for _, err := range []error{errorOf(leases.Get(ctx, lease)), leases.Keep(ctx, lease), leases.Revoke(ctx, lease)} {
			wantError(t, err, kv.ErrNoSuchLease)
		}
		wantError(t, errorOf(leases.Grant(ctx, kv.MinLeaseTTL-1)), kv.ErrInvalid)
	})
}

func TestAnOutageEndsOnlyADeadHoldersLease(t *testing.T) {
	t.Parallel()
	const ttl = 3 * time.Second
	site := clustertest.NewSite(t)
	ctx, client := patient(t), site.Client()
	tree, leases := client.Tree("t"), client.Leases()
	live, dead := must(leases.Grant(ctx, ttl)), must(leases.Grant(ctx, ttl))
	keeping, stop := context.WithCancel(ctx)
	kept := make(chan error)
	go func() { kept <- leases.Keep(keeping, live) }()
	put(t, tree, "live", "", kv.WithLease(live))
	put(t, tree, "dead", "", kv.WithLease(dead))
	w := follow(t, tree.Watch(ctx, kv.WithInitial()))
	w.next(kv.ChangePut, "dead")
	w.next(kv.ChangePut, "live")
	w.next(kv.ChangeSynced, "")

	for _, node := range site.Nodes() {
		node.Kill()
	}
	// This write gives up only once the outage has outlasted the leases.
	outage, cancel := context.WithTimeout(ctx, ttl+time.Second)
	defer cancel()
	wantError(t, errorOf(tree.Put(outage, "lost", nil)), context.DeadlineExceeded)
	for _, node := range site.Nodes() {
		node.Restart()
	}
	w.next(kv.ChangeDelete, "dead")
	wantScan(t, tree, []string{"live="})
	stop()
	wantError(t, <-kept, context.Canceled)
}

func TestAFenceHoldsInAnyTreeUntilItsLockGoes(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, locks, leases := patient(t), s.Locks("locks"), s.Leases()
		first, second := must(leases.Grant(ctx, time.Hour)), must(leases.Grant(ctx, time.Hour))
		fence := must(locks.Acquire(ctx, "job", first, "web 1", 0))
		wantEqual(t, must(kv.ParseFence(fence.String())), fence)
		wantEqual(t, must(locks.Holder(ctx, "job")), kv.Holder{Name: "web 1", Lease: first, Fence: fence})
		wantError(t, errorOf(locks.Acquire(ctx, "job", first, "web 1", 50*time.Millisecond)), kv.ErrLocked)
		wantError(t, errorOf(s.Tree("locks").TryLock(ctx, "job", time.Second)), kv.ErrLocked)
		var fenced kv.Txn
		fenced.Tree("work").Put("k", nil, fence.Condition())
		must(s.Commit(ctx, &fenced))

		next := make(chan kv.Fence)
		go func() { next <- must(locks.Acquire(ctx, "job", second, "web 2", time.Hour)) }()
		check(t, leases.Revoke(ctx, first))
		later := <-next
		wantEqual(t, later.String() > fence.String(), true)
		wantFailedAt(t, errorOf(s.Commit(ctx, &fenced)), "locks", "job")
		wantError(t, locks.Release(ctx, "job", fence), kv.ErrLockLost)
		wantError(t, locks.Release(ctx, "other", later), kv.ErrInvalid)
		wantError(t, errorOf(locks.Acquire(ctx, "job", first, "", time.Hour)), kv.ErrNoSuchLease)
		check(t, locks.Release(ctx, "job", later))
		wantError(t, errorOf(locks.Holder(ctx, "job")), kv.ErrNotFound)
		wantError(t, errorOf(locks.Acquire(ctx, "job", first, "", 0)), kv.ErrNoSuchLease)
	})
}

func TestADeadProcesssWaitersDoNotKeepALock(t *testing.T) {
	t.Parallel()
	node := open(t, cluster.Config{})
	ctx, dying := patient(t), dial(t, node)
	held := must(node.Tree("locks").Lock(ctx, "job", time.Hour))
	writes := must(node.Status(ctx)).Writes
	// Were each to have its turn, they would outlast the test.
	const waiters = 200
	var waiting sync.WaitGroup
	for i := range uint64(waiters) {
		waiting.Go(func() { _, _ = dying.Tree("locks").Lock(ctx, "job", time.Hour) })
		// The first also tries the lock, and gets the lease.
		for must(node.Status(ctx)).Writes < writes+i+3 {
			check(t, ctx.Err())
		}
	}
	dying.Close()
	waiting.Wait()
	check(t, held.Unlock(ctx))
	must(node.Tree("locks").Lock(ctx, "job", time.Hour))
}

func TestAtLevel1OnlyWhatIsNewNeedsAnUpgrade(t *testing.T) {
	node := open(t, cluster.Config{Site: cluster.SiteConfig{MaxLevel: 1}})
	ctx, client := patient(t), dial(t, node)
	stop := repeat(t, 4, func(worker, _ int) error {
		lock, err := client.Tree("locks").Lock(ctx, "job", time.Hour)
		if err != nil {
			return err
		}
		var batch kv.Txn
		batch.Tree("locks").Put(fmt.Sprint(worker), nil, lock.Condition())
		return errors.Join(errorOf(client.Commit(ctx, &batch)), lock.Unlock(ctx))
	})
	for range 50 {
		wantError(t, errorOf(client.Commit(ctx, sale("a"))), kv.ErrNeedsUpgrade)
		wantError(t, errorOf(client.Leases().Grant(ctx, time.Second)), kv.ErrNeedsUpgrade)
		wantError(t, errorOf(client.Tree("t").Touch(ctx, "k", time.Second)), kv.ErrNeedsUpgrade)
	}
	stop()
}
