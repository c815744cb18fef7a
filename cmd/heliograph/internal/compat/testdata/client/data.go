package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func plainValues(ctx context.Context, client *kv.Client) {
	tree := client.Tree("plain")
	first := must(tree.Put(ctx, "key\xff", []byte("first"), kv.IfAbsent(), kv.MinCopies(2)))
	want(first.Copies, 2)
	want(must(tree.Get(ctx, "key\xff")), kv.Entry{Key: "key\xff", Value: []byte("first"), Version: first.Version})
	want(must(tree.Get(ctx, "key\xff", kv.Stale())).Version, first.Version)
	second := must(tree.Put(ctx, "key\xff", make([]byte, kv.MaxValueBytes), kv.IfVersion(first.Version), kv.TTL(time.Hour)))
	want(second.Version.Compare(first.Version), +1)
	entry := must(tree.Get(ctx, "key\xff"))
	want(len(entry.Value), kv.MaxValueBytes)
	want(time.Until(entry.Expires).Round(time.Hour), time.Hour)

	wantError(errorOf(tree.Put(ctx, "key\xff", nil, kv.IfAbsent())), kv.ErrConditionFailed)
	wantError(errorOf(tree.Delete(ctx, "key\xff", kv.IfVersion(first.Version))), kv.ErrConditionFailed)
	must(tree.Delete(ctx, "key\xff", kv.IfPresent()))
	wantError(errorOf(tree.Get(ctx, "key\xff")), kv.ErrNotFound)

	once := must(tree.Put(ctx, "once", nil, kv.IdempotencyKey("once")))
	want(must(tree.Put(ctx, "once", nil, kv.IdempotencyKey("once"))).Version, once.Version)
	wantError(errorOf(tree.Put(ctx, "twice", nil, kv.IdempotencyKey("once"))), kv.ErrIdempotencyMismatch)
	wantError(errorOf(tree.Put(ctx, "", nil)), kv.ErrInvalid)
	wantError(errorOf(tree.Put(ctx, "key", make([]byte, kv.MaxValueBytes+1))), kv.ErrTooLarge)
}

func batchesAndScans(ctx context.Context, client *kv.Client) {
	// There are more bytes than one part of a scan carries.
	const count = 3000
	tree := client.Tree("scanned")
	var batch kv.Batch
	for i := range count {
		batch.Put(fmt.Sprintf("%04d", i), make([]byte, 500))
	}
	batch.Delete("0000")
	batch.Check("0001", kv.IfAbsent())
	result := must(tree.Apply(ctx, &batch))
	failed, _ := errors.AsType[*kv.ConditionError](errorOf(tree.Apply(ctx, &batch)))
	want(failed, &kv.ConditionError{Key: "0001"})

	keys := func(options ...kv.ScanOption) (keys []string) {
		for _, entry := range must(collect(tree.Scan(ctx, options...))) {
			want(entry.Version, result.Version)
			keys = append(keys, entry.Key)
		}
		return keys
	}
	want(len(keys()), count-1)
	want(keys(kv.Prefix("001"), kv.Reverse(), kv.Limit(2)), []string{"0019", "0018"})
	want(must(tree.DeleteRange(ctx, kv.Range("0002", "2999"))), count-3)
	want(keys(kv.Stale()), []string{"0001", "2999"})
	wantError(client.DropTree(ctx, tree.Name()), nil)
	want(keys(), nil)
}

func otherModes(ctx context.Context, client *kv.Client) {
	counters := client.Counters("counters")
	want(must(counters.Add(ctx, "a", 5)), 5)
	var adds kv.CounterBatch
	adds.Add("a", -7)
	adds.Add("b", math.MaxInt64)
	want(must(counters.Apply(ctx, &adds)).Values, []int64{-2, math.MaxInt64})
	wantError(errorOf(counters.Add(ctx, "b", 1)), kv.ErrOverflow)
	must(counters.Delete(ctx, "b"))
	want(must(counters.Get(ctx, "a")), -2)
	want(must(collect(counters.Scan(ctx))), []kv.Counter{{Key: "a", Value: -2}})

	sets := client.Sets("sets")
	must(sets.Add(ctx, "a", "x", "y", "z"))
	must(sets.Remove(ctx, "a", "y"))
	var changes kv.SetBatch
	changes.Add("b", "x")
	changes.Remove("a", "z")
	must(sets.Apply(ctx, &changes))
	want(must(sets.Contains(ctx, "a", "x")), true)
	want(must(sets.Contains(ctx, "a", "y")), false)
	want(must(collect(sets.Members(ctx, "a"))), []string{"x"})
	must(sets.Delete(ctx, "a"))
	want(must(collect(sets.Scan(ctx))), []kv.SetMember{{Key: "b", Member: "x"}})

	registers := client.Registers("registers")
	must(registers.Put(ctx, "a", []byte("x")))
	want(must(registers.Get(ctx, "a")), [][]byte{[]byte("x")})
	var puts kv.RegisterBatch
	puts.Put("b", []byte("y"))
	puts.Delete("a")
	must(registers.Apply(ctx, &puts))
	want(must(collect(registers.Scan(ctx))), []kv.Register{{Key: "b", Values: [][]byte{[]byte("y")}}})

	wantError(errorOf(client.Tree("sets").Put(ctx, "a", nil)), kv.ErrWrongMode)
	wantError(errorOf(client.Counters("sets").Get(ctx, "a")), kv.ErrWrongMode)
	var trees []string
	for _, tree := range must(client.Trees(ctx)) {
		trees = append(trees, fmt.Sprint(tree.Name, " ", tree.Mode, " ", tree.Keys))
	}
	want(trees, []string{"counters counter 1", "plain lww 1", "registers register 1", "sets set 1"})
}

// follow returns a function that gives a watch's next change, other than progress.
func follow(watch iter.Seq2[kv.Change, error]) func() (kv.Change, error) {
	next, _ := iter.Pull2(watch)
	return func() (kv.Change, error) {
		for {
			if change, err, _ := next(); err != nil || change.Kind != kv.ChangeProgress {
				return change, err
			}
		}
	}
}

func describe(change kv.Change) string {
	return fmt.Sprintf("%s %s=%s", change.Kind, change.Entry.Key, change.Entry.Value)
}

func watches(ctx context.Context, client *kv.Client) {
	tree := client.Tree("watched")
	must(tree.Put(ctx, "a/1", []byte("x")))
	next := follow(tree.Watch(ctx, kv.WithInitial(), kv.Prefix("a/")))
	want(describe(must(next())), "put a/1=x")
	synced := must(next())
	want(synced.Kind, kv.ChangeSynced)

	var batch kv.Batch
	batch.Put("b/1", nil)
	batch.Delete("a/1")
	batch.Put("a/2", []byte("y"), kv.TTL(50*time.Millisecond))
	must(tree.Apply(ctx, &batch))
	want(describe(must(next())), "delete a/1=")
	last := must(next())
	want(describe(last), "put a/2=y")
	want(last.EndOfBatch, true)
	want(describe(must(next())), "expire a/2=")
	wantError(errorOf(tree.Get(ctx, "a/2")), kv.ErrNotFound)

	position := must(kv.ParsePosition(synced.Position.String()))
	want(describe(must(follow(tree.Watch(ctx, kv.ResumeFrom(position), kv.Prefix("b/")))())), "put b/1=")
	wantError(errorOf(follow(client.Tree("plain").Watch(ctx, kv.ResumeFrom(position)))()), kv.ErrTrimmed)

	want(must(follow(client.Counters("counters").Watch(ctx, kv.WithInitial()))()).Delta.Cells[0].Count, -2)
	want(must(follow(client.Sets("sets").Watch(ctx, kv.WithInitial()))()).Delta.Member, "x")
	want(must(follow(client.Registers("registers").Watch(ctx, kv.WithInitial()))()).Delta.Cells[0].Value, []byte("y"))
}
