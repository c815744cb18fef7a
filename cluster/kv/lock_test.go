package kv_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestALockHasOneHolderAtATime(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		var (
			contenders sync.WaitGroup
			holders    atomic.Int64
			latest     atomic.Value
		)
		ctx := patient(t)
		latest.Store(kv.Version{})
		for range 20 {
			contenders.Go(func() {
				// Longer than the test may take, so that only an unlock can wake a waiter.
				lock := must(tree.Lock(ctx, "job", time.Hour))
				if holders.Add(1) != 1 || lock.Version().Compare(latest.Swap(lock.Version()).(kv.Version)) <= 0 {
					t.Errorf("%d holders, or a version that does not rise", holders.Load())
				}
				must(tree.Put(ctx, "work", nil, lock.Condition()))
				holders.Add(-1)
				if err := lock.Unlock(ctx); err != nil {
					t.Error(err)
				}
			})
		}
		contenders.Wait()
		wantScan(t, tree, []string{"work="})
	})
}

func TestALocksConditionHoldsWhileItDoes(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, tree := patient(t), s.Tree("locks")
		lock := must(tree.TryLock(ctx, "job", 2*time.Second))
		w := follow(t, tree.Watch(ctx, kv.Prefix("job")))
		w.next(kv.ChangePut, "job") // A renewal.

		wantError(t, errorOf(tree.TryLock(ctx, "job", time.Second)), kv.ErrLocked)
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		wantError(t, errorOf(tree.Lock(brief, "job", time.Second)), context.DeadlineExceeded)
		wantError(t, errorOf(tree.Lock(ctx, "job", kv.MinLockTTL-1)), kv.ErrInvalid)

		var checked, attached kv.Batch
		checked.Check(lock.Key(), lock.Condition())
		checked.Put("a", nil)
		attached.Put("a", nil, lock.Condition())
		attached.Delete("b", lock.Condition())
		writes := func(tree *kv.Tree, want error) {
			t.Helper()
			wantError(t, errorOf(tree.Apply(ctx, &checked)), want)
			wantError(t, errorOf(tree.Apply(ctx, &attached)), want)
			wantError(t, errorOf(tree.Delete(ctx, "a", lock.Condition())), want)
		}
		writes(tree, nil)
		writes(s.Tree("other"), kv.ErrInvalid)

		check(t, lock.Unlock(ctx))
		<-lock.Done()
		check(t, lock.Err())
		next := must(tree.TryLock(ctx, "job", 2*time.Second))
		check(t, lock.Unlock(ctx))
		writes(tree, kv.ErrConditionFailed)

		must(tree.Delete(ctx, "job", next.Condition()))
		<-next.Done()
		wantError(t, next.Err(), kv.ErrLockLost)
		wantError(t, next.Unlock(ctx), kv.ErrLockLost)
	})
}

func TestCloseEndsHoldersAndWaiters(t *testing.T) {
	ctx, client := patient(t), dial(t, open(t, cluster.Config{}))
	lock := must(client.Tree("locks").Lock(ctx, "job", time.Hour))
	waited := make(chan error)
	go func() { waited <- errorOf(client.Tree("locks").Lock(ctx, "job", time.Hour)) }()
	client.Close()
	wantError(t, lock.Err(), kv.ErrClosed)
	wantError(t, <-waited, kv.ErrClosed)
}

func TestALockOutlivesAFailover(t *testing.T) {
	eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
		ctx, tree := patient(t), site.Client().Tree("locks")
		lock := must(tree.Lock(ctx, "job", 6*time.Second))
		rival, next := site.Client().Tree("locks"), make(chan *kv.Lock, 1)
		go func() { next <- must(rival.Lock(ctx, "job", time.Minute)) }()
		fail(site.Primary())
		follow(t, tree.Watch(ctx)).next(kv.ChangePut, "job") // A renewal.
		check(t, lock.Err())
		wantEqual(t, len(next), 0)
		check(t, lock.Unlock(ctx))
		wantEqual(t, (<-next).Version().Compare(lock.Version()), 1)
	})
}

func TestAHolderThatIsLostKnowsBeforeTheNextOneStarts(t *testing.T) {
	eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
		ctx, primary, tree := patient(t), site.Primary(), site.Client().Tree("locks")
		lock := must(primary.Embedded().Tree("locks").Lock(ctx, "job", 2*time.Second))
		fail(primary)
		next := must(tree.Lock(ctx, "job", time.Minute))
		wantError(t, lock.Err(), kv.ErrLockLost)
		wantEqual(t, next.Version().Compare(lock.Version()), 1)
		wantError(t, errorOf(tree.Put(ctx, "work", nil, lock.Condition())), kv.ErrConditionFailed)
	})
}
