package kv_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func sale(order string) *kv.Txn {
	txn := new(kv.Txn)
	txn.Tree("orders").Put(order, []byte("apples"), kv.IfAbsent())
	txn.Counters("stock").Add("apples", -1, kv.AtLeast(0))
	txn.Sets("buyers").Add("apples", order)
	txn.Counters("sold").Add("all", 1, kv.AtMost(1_000_000))
	txn.Registers("latest").Put("order", []byte(order))
	return txn
}

func wantFailedAt(t *testing.T, err error, tree, key string) {
	t.Helper()
	if failed, _ := errors.AsType[*kv.ConditionError](err); failed == nil || *failed != (kv.ConditionError{Tree: tree, Key: key}) {
		t.Fatalf("got %v, want a failed condition on %s in %s", err, key, tree)
	}
}

func TestATransactionIsAllOrNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx := patient(t)
		must(s.Counters("stock").Add(ctx, "apples", 2))
		first := must(s.Commit(ctx, sale("a"), kv.IdempotencyKey("once")))
		wantEqual(t, first.Values, []int64{1, 1})
		wantEqual(t, must(s.Commit(ctx, sale("a"), kv.IdempotencyKey("once"))), first)
		wantError(t, errorOf(s.Commit(ctx, sale("b"), kv.IdempotencyKey("once"))), kv.ErrIdempotencyMismatch)
		wantFailedAt(t, errorOf(s.Commit(ctx, sale("a"))), "orders", "a")
		last := must(s.Commit(ctx, sale("b")))
		wantFailedAt(t, errorOf(s.Commit(ctx, sale("c"))), "stock", "apples")

		found := must(s.Read(ctx, []kv.Ref{
			{Tree: "orders", Key: "b"}, {Tree: "orders", Key: "c"}, {Tree: "sold", Key: "all", Mode: kv.ModeCounter},
			{Tree: "buyers", Key: "apples", Mode: kv.ModeSet, Member: "c"}, {Tree: "latest", Key: "order", Mode: kv.ModeRegister},
		}))
		wantEqual(t, found[0].Entry, kv.Entry{Key: "b", Value: []byte("apples"), Version: last.Version})
		wantEqual(t, fmt.Sprintf("%v %d %v %s", found[1].Present, found[2].Count, found[3].Present, found[4].Values), "false 2 false [b]")
	})
}

func TestABadTransactionNamesItsOperation(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx := patient(t)
		must(s.Counters("counted").Add(ctx, "n", 1))
		for _, c := range []struct {
			want error
			add  func(*kv.Txn)
		}{
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Tree("no/name").Put("k", nil) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Tree("u").Put("", nil) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Counters("t").Add("k", 1) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Counters("u").Add("k", 1, kv.AtLeast(2), kv.AtMost(1)) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Tree("t").Touch("first", time.Minute) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Tree("u").Touch("k", 0) }},
			{kv.ErrInvalid, func(txn *kv.Txn) { txn.Tree("u").Put("k", nil, kv.WithLease(kv.LeaseID{})) }},
			{kv.ErrTooLarge, func(txn *kv.Txn) { txn.Tree("u").Put("k", make([]byte, kv.MaxValueBytes+1)) }},
			{kv.ErrWrongMode, func(txn *kv.Txn) { txn.Tree("counted").Put("k", nil) }},
			{kv.ErrNoSuchLease, func(txn *kv.Txn) { txn.Tree("u").Put("k", nil, kv.WithLease(must(kv.ParseLeaseID("1")))) }},
		} {
			var txn kv.Txn
			txn.Tree("t").Put("first", nil)
			c.add(&txn)
			err := errorOf(s.Commit(ctx, &txn))
			if wantError(t, err, c.want); !strings.Contains(err.Error(), "operation 1") {
				t.Errorf("%v names no operation", err)
			}
		}
		wantError(t, errorOf(s.Commit(ctx, nil)), kv.ErrInvalid)
		wantScan(t, s.Tree("t"), nil)
	})
}

func TestAReadIsBounded(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, large := patient(t), kv.Ref{Tree: "t", Key: "large"}
		put(t, s.Tree("t"), large.Key, strings.Repeat("v", kv.MaxValueBytes))
		wantEqual(t, len(must(s.Read(ctx, slices.Repeat([]kv.Ref{large}, 4)))), 4)
		wantError(t, errorOf(s.Read(ctx, slices.Repeat([]kv.Ref{large}, 5))), kv.ErrTooLarge)
		absent := []kv.Ref{{Tree: "t", Key: "absent"}}
		wantEqual(t, len(must(s.Read(ctx, slices.Repeat(absent, kv.MaxReadKeys)))), kv.MaxReadKeys)
		wantError(t, errorOf(s.Read(ctx, slices.Repeat(absent, kv.MaxReadKeys+1))), kv.ErrTooLarge)
		wantError(t, errorOf(s.Read(ctx, []kv.Ref{{Tree: "t", Key: "k", Mode: kv.ModeCounter}})), kv.ErrWrongMode)
	})
}

func TestExactlyTheStockIsSoldThroughAFailover(t *testing.T) {
	eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
		const stock, buyers = 400, 8
		ctx, client := patient(t), site.Client()
		must(client.Counters("stock").Add(ctx, "apples", stock))
		var sold atomic.Int64
		var buying sync.WaitGroup
		for buyer := range buyers {
			buying.Go(func() {
				for i := 0; ; i++ {
					if _, err := client.Commit(ctx, sale(fmt.Sprint(buyer, "-", i))); err != nil {
						if !errors.Is(err, kv.ErrConditionFailed) {
							t.Error(err)
						}
						return
					}
					sold.Add(1)
				}
			})
		}
		both := []kv.Ref{{Tree: "stock", Key: "apples", Mode: kv.ModeCounter}, {Tree: "sold", Key: "all", Mode: kv.ModeCounter}}
		for sold.Load() < stock/4 && !t.Failed() {
			found := must(client.Read(ctx, both))
			wantEqual(t, found[0].Count+found[1].Count, stock)
		}
		fail(site.Primary())
		buying.Wait()
		wantEqual(t, []int{int(sold.Load()), len(must(collect(client.Tree("orders").Scan(ctx))))}, []int{stock, stock})
	})
}

func TestATouchMovesOnlyTheExpiry(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx := patient(t)
		version := put(t, tree, "s", "v", kv.TTL(time.Hour)).Version
		w := follow(t, tree.Watch(ctx))
		w.next(kv.ChangeProgress, "")
		must(tree.Touch(ctx, "s", 24*time.Hour, kv.IfVersion(version)))
		entry := must(tree.Get(ctx, "s"))
		wantEqual(t, []bool{entry.Version == version, string(entry.Value) == "v", time.Until(entry.Expires) > 23*time.Hour}, []bool{true, true, true})
		must(tree.Touch(ctx, "s", kv.MinTTL))
		w.next(kv.ChangeExpire, "s")
		wantError(t, errorOf(tree.Touch(ctx, "s", time.Hour)), kv.ErrConditionFailed)
	})
}
