package kv_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestCounters(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, hits := t.Context(), s.Counters("hits")
		wantEqual(t, must(hits.Get(ctx, "a")), 0)
		wantEqual(t, must(hits.Add(ctx, "a", 5)), 5)
		for range 2 {
			wantEqual(t, must(hits.Add(ctx, "a", -7, kv.IdempotencyKey("once"))), -2)
		}
		var batch kv.CounterBatch
		batch.Add("b", 1)
		batch.Delete("a")
		batch.Add("a", 3)
		batch.Add("b", math.MaxInt64-1)
		wantEqual(t, must(hits.Apply(ctx, &batch)).Values, []int64{1, 3, math.MaxInt64})

		wantError(t, errorOf(hits.Add(ctx, "b", 1)), kv.ErrOverflow)
		batch.Reset()
		batch.Add("a", 1)
		batch.Add("b", 1)
		wantError(t, errorOf(hits.Apply(ctx, &batch)), kv.ErrOverflow)
		wantError(t, errorOf(hits.Apply(ctx, nil)), kv.ErrInvalid)
		wantEqual(t, must(collect(hits.Scan(ctx, kv.Reverse()))), []kv.Counter{{"b", math.MaxInt64}, {"a", 3}})
		must(hits.Delete(ctx, "b"))
		wantEqual(t, must(collect(hits.Scan(ctx))), []kv.Counter{{"a", 3}})
	})
}

func TestAnAddWhoseReplyIsLostCountsOnce(t *testing.T) {
	node := open(t, cluster.Config{})
	var writes atomic.Int64
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/write") && writes.Add(1)%3 != 0 {
			node.Handler().ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		node.Handler().ServeHTTP(w, r)
	}))
	defer lossy.Close()
	client := must(kv.Dial(t.Context(), kv.ClientConfig{Endpoints: []string{lossy.Listener.Addr().String()}}))
	defer client.Close()
	for want := range int64(5) {
		wantEqual(t, must(client.Counters("hits").Add(t.Context(), "home", 1)), want+1)
	}
	wantEqual(t, writes.Load(), 15)
	wantEqual(t, must(node.Counters("hits").Get(t.Context(), "home")), 5)
}

func TestSets(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, tags := t.Context(), s.Sets("tags")
		must(tags.Add(ctx, "a", "y", "x", "\xff", "x"))
		must(tags.Add(ctx, "a\x00", "other"))
		must(tags.Remove(ctx, "a", "y", "absent"))
		wantEqual(t, must(collect(tags.Members(ctx, "a"))), []string{"x", "\xff"})
		wantEqual(t, must(tags.Contains(ctx, "a", "x")), true)
		wantEqual(t, must(tags.Contains(ctx, "a", "y", kv.Stale())), false)

		var batch kv.SetBatch
		batch.Delete("a")
		batch.Add("a", "z")
		must(tags.Apply(ctx, &batch))
		wantEqual(t, must(collect(tags.Scan(ctx))), []kv.SetMember{{"a", "z"}, {"a\x00", "other"}})

		wantError(t, errorOf(tags.Add(ctx, "a")), kv.ErrInvalid)
		wantError(t, errorOf(tags.Add(ctx, "a", "")), kv.ErrInvalid)
		wantError(t, errorOf(collect(tags.Members(ctx, ""))), kv.ErrInvalid)
		longest := strings.Repeat("\x00", kv.MaxMemberBytes)
		wantError(t, errorOf(tags.Add(ctx, "a", longest+"m")), kv.ErrTooLarge)
		must(tags.Add(ctx, longest, longest))
		wantEqual(t, must(collect(tags.Members(ctx, longest))), []string{longest})
	})
}

func TestDeletingASetTooLargeForOneWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	ctx, tags := patient(t), dial(t, open(t, cluster.Config{})).Sets("tags")
	members := make([]string, kv.MaxBatchOps)
	for i := range members {
		members[i] = fmt.Sprint(i)
	}
	must(tags.Add(ctx, "a", members...))
	must(tags.Add(ctx, "a", "one more"))
	must(tags.Add(ctx, "a\x00", "stays"))
	wantError(t, errorOf(tags.Delete(ctx, "a", kv.IdempotencyKey("k"))), kv.ErrTooLarge)
	must(tags.Delete(ctx, "a"))
	wantEqual(t, must(collect(tags.Scan(ctx))), []kv.SetMember{{"a\x00", "stays"}})
}

func TestRegisters(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, carts := t.Context(), s.Registers("carts")
		must(carts.Put(ctx, "a", []byte("old")))
		must(carts.Put(ctx, "a", []byte("new")))
		wantEqual(t, must(carts.Get(ctx, "a")), [][]byte{[]byte("new")})
		var batch kv.RegisterBatch
		batch.Put("b", nil)
		batch.Delete("a")
		must(carts.Apply(ctx, &batch))
		wantEqual(t, must(collect(carts.Scan(ctx))), []kv.Register{{"b", [][]byte{{}}}})
		must(carts.Delete(ctx, "b"))
		wantEqual(t, must(carts.Get(ctx, "b")), nil)
	})
}

func TestATreeKeepsItsModeUntilItIsDropped(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx := t.Context()
		must(s.Counters("t").Add(ctx, "k", 1))
		for _, err := range []error{
			errorOf(s.Tree("t").Put(ctx, "k", nil)),
			errorOf(s.Tree("t").Get(ctx, "k")),
			errorOf(collect(s.Tree("t").Scan(ctx))),
			errorOf(s.Tree("t").DeleteRange(ctx, kv.Prefix("k"))),
			errorOf(s.Sets("t").Delete(ctx, "k")),
			errorOf(s.Sets("t").DeleteRange(ctx, kv.Prefix("k"))),
			errorOf(s.Registers("t").Get(ctx, "k")),
		} {
			if wantError(t, err, kv.ErrWrongMode); !strings.Contains(err.Error(), "counter") {
				t.Errorf("%v does not name the tree's mode", err)
			}
		}
		var readers sync.WaitGroup
		for range 50 {
			readers.Go(func() { _, _ = s.Tree("t").Get(ctx, "k") })
			readers.Go(func() {
				if n, err := s.Counters("t").Get(ctx, "k"); n != 1 || err != nil {
					t.Errorf("beside a mistaken read: %d, %v", n, err)
				}
			})
		}
		readers.Wait()

		wantEqual(t, must(s.Trees(ctx))[0].Mode, kv.ModeCounter)
		check(t, s.DropTree(ctx, "t"))
		check(t, s.DropTree(ctx, "absent"))
		wantError(t, s.DropTree(ctx, "a b"), kv.ErrInvalid)
		wantEqual(t, must(s.Trees(ctx)), []kv.TreeInfo{})
		put(t, s.Tree("t"), "k", "value")
		wantEqual(t, must(s.Trees(ctx)), []kv.TreeInfo{{Name: "t", Mode: kv.ModeLWW, Keys: 1, Bytes: 6}})
	})
}

func TestDeleteRange(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx := patient(t)
		var batch kv.Batch
		for i := range 5000 {
			batch.Put(fmt.Sprint("b", i), nil)
		}
		batch.Put("a", nil)
		batch.Put("c", nil)
		must(tree.Apply(ctx, &batch))
		wantError(t, errorOf(tree.DeleteRange(ctx, kv.Prefix("b"), kv.IdempotencyKey("k"))), kv.ErrInvalid)
		wantEqual(t, must(tree.DeleteRange(ctx, kv.Range("c", "a"))), 0)
		wantEqual(t, must(tree.DeleteRange(ctx, kv.Prefix("b"))), 5000)
		wantScan(t, tree, []string{"a=", "c="})
		wantEqual(t, must(tree.DeleteRange(ctx, kv.KeyRange{})), 2)
	})
}
