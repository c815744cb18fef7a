package kv_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestPutGetDelete(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx := t.Context()
		var previous kv.Version
		for key, value := range map[string]string{
			"ada": "hello", "empty": "", "\x00\xff/../": "\xff\x00",
			strings.Repeat("k", kv.MaxKeyBytes): strings.Repeat("v", kv.MaxValueBytes),
		} {
			_, err := tree.Get(ctx, key)
			wantError(t, err, kv.ErrNotFound)
			result := put(t, tree, key, value)
			if result.Copies != 1 || result.Version.Compare(previous) <= 0 {
				t.Fatalf("%+v follows version %v", result, previous)
			}
			previous = result.Version
			for _, options := range [][]kv.GetOption{nil, {kv.Stale()}} {
				entry, err := tree.Get(ctx, key, options...)
				if check(t, err); entry.Key != key || entry.Value == nil || string(entry.Value) != value || entry.Version != result.Version {
					t.Fatalf("key %.20q: got %.20q at %v", key, entry.Value, entry.Version)
				}
			}
			for range 2 {
				_, err = tree.Delete(ctx, key)
				check(t, err)
			}
			_, err = tree.Get(ctx, key)
			wantError(t, err, kv.ErrNotFound)
		}
	})
}

func TestTheCallerOwnsItsSlices(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		var batch kv.Batch
		buffer := []byte("1")
		batch.Put("a", buffer)
		buffer[0] = '2'
		batch.Put("b", buffer)
		_, err := tree.Apply(t.Context(), &batch)
		check(t, err)
		var seen []string
		for entry, err := range tree.Scan(t.Context()) {
			check(t, err)
			seen = append(seen, string(entry.Value))
			clear(entry.Value[:cap(entry.Value)])
		}
		if fmt.Sprint(seen) != "[1 2]" {
			t.Errorf("scanned %q", seen)
		}
		wantScan(t, tree, []string{"a=1", "b=2"})
	})
}

func TestConditions(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx := t.Context()
		_, err := tree.Put(ctx, "k", nil, kv.IfPresent())
		wantError(t, err, kv.ErrConditionFailed)
		first := put(t, tree, "k", "1", kv.IfAbsent())
		_, err = tree.Put(ctx, "k", nil, kv.IfAbsent())
		wantError(t, err, kv.ErrConditionFailed)
		second := put(t, tree, "k", "2", kv.IfVersion(first.Version), kv.IfPresent())
		_, err = tree.Delete(ctx, "k", kv.IfVersion(first.Version))
		wantError(t, err, kv.ErrConditionFailed)
		wantScan(t, tree, []string{"k=2"})
		_, err = tree.Delete(ctx, "k", kv.IfVersion(second.Version))
		check(t, err)
		wantScan(t, tree, nil)
	})
}

func TestABatchIsAllOrNothing(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		put(t, tree, "old", "0")
		var batch kv.Batch
		batch.Put("new", []byte("1"))
		batch.Delete("old")
		batch.Check("guard", kv.IfPresent())
		_, err := tree.Apply(t.Context(), &batch)
		if failed, ok := errors.AsType[*kv.ConditionError](err); !ok || failed.Key != "guard" {
			t.Fatalf("got %v", err)
		}
		wantScan(t, tree, []string{"old=0"})

		put(t, tree, "guard", "g")
		result, err := tree.Apply(t.Context(), &batch)
		check(t, err)
		wantScan(t, tree, []string{"guard=g", "new=1"})
		put(t, tree, "new", "2", kv.IfVersion(result.Version))
	})
}

func TestTheLargestBatch(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		var batch kv.Batch
		value := make([]byte, kv.MaxBatchBytes/kv.MaxBatchOps-5)
		for i := range kv.MaxBatchOps - 1 {
			batch.Put(fmt.Sprintf("%05d", i), value, kv.IfAbsent())
		}
		batch.Put("z", make([]byte, kv.MaxBatchBytes-batch.Size()-1))
		_, err := tree.Apply(patient(t), &batch)
		check(t, err)

		count := 0
		for _, err := range tree.Scan(t.Context()) {
			check(t, err)
			if count++; count == 1 {
				put(t, tree, "zz", "after the scan's moment")
			}
		}
		if count != batch.Len() {
			t.Fatalf("scanned %d of %d keys", count, batch.Len())
		}
	})
}

func TestIdempotencyKey(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		first := put(t, tree, "k", "1", kv.IdempotencyKey("once"))
		put(t, tree, "k", "2")
		if again := put(t, tree, "k", "1", kv.IdempotencyKey("once")); again != first {
			t.Errorf("first %+v, then %+v", first, again)
		}
		_, err := tree.Put(t.Context(), "k", []byte("3"), kv.IdempotencyKey("once"))
		wantError(t, err, kv.ErrIdempotencyMismatch)
		wantScan(t, tree, []string{"k=2"})
	})
}

func TestScanOptions(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		wantScan(t, tree, nil)
		for _, key := range []string{"a", "a\xff", "a\xff\xff", "b", "c", "\xff"} {
			put(t, tree, key, "")
		}
		wantScan(t, tree, []string{"a=", "a\xff=", "a\xff\xff="}, kv.Prefix("a"))
		wantScan(t, tree, []string{"a\xff=", "a\xff\xff="}, kv.Prefix("a\xff"))
		wantScan(t, tree, []string{"\xff="}, kv.Prefix("\xff"), kv.Stale())
		wantScan(t, tree, []string{"b="}, kv.Range("b", "c"))
		wantScan(t, tree, []string{"c=", "\xff="}, kv.Range("b\x00", ""), kv.Limit(0))
		wantScan(t, tree, []string{"\xff=", "c="}, kv.Reverse(), kv.Limit(2))
		wantScan(t, tree, []string{"a\xff\xff=", "a\xff="}, kv.Prefix("a"), kv.Range("a\x00", "c"), kv.Reverse())
		wantScan(t, tree, nil, kv.Range("c", "a"))
		wantScan(t, tree, nil, kv.Prefix("a"), kv.Prefix("c"))
	})
}

func TestBadInputIsRefusedWithItsLimit(t *testing.T) {
	node := open(t, cluster.Config{})
	ctx, tree := t.Context(), node.Tree("t")
	version := put(t, tree, "k", "v").Version
	errorOf := func(_ kv.Result, err error) error { return err }
	apply := func(ops int, add func(*kv.Batch)) error {
		var batch kv.Batch
		for range ops {
			add(&batch)
		}
		return errorOf(tree.Apply(ctx, &batch))
	}
	scan := func(option kv.ScanOption) (err error) {
		for _, err = range tree.Scan(ctx, option) {
			break
		}
		return err
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for name, test := range map[string]struct {
		err, want error
		says      string
	}{
		"no tree name":    {errorOf(node.Tree("").Put(ctx, "k", nil)), kv.ErrInvalid, "128"},
		"bad tree name":   {errorOf(node.Tree("a/b").Put(ctx, "k", nil)), kv.ErrInvalid, "A-Za-z"},
		"long tree name":  {errorOf(node.Tree(strings.Repeat("t", 129)).Put(ctx, "k", nil)), kv.ErrInvalid, "128"},
		"empty key":       {errorOf(tree.Delete(ctx, "")), kv.ErrInvalid, "empty"},
		"long key":        {errorOf(tree.Put(ctx, strings.Repeat("k", 4097), nil)), kv.ErrTooLarge, "4096"},
		"large value":     {errorOf(tree.Put(ctx, "k", make([]byte, 1<<20+1))), kv.ErrTooLarge, "1 MiB"},
		"zero version":    {errorOf(tree.Put(ctx, "k", nil, kv.IfVersion(kv.Version{}))), kv.ErrInvalid, "zero"},
		"zero condition":  {errorOf(tree.Put(ctx, "k", nil, kv.Condition{})), kv.ErrInvalid, "zero"},
		"two versions":    {errorOf(tree.Put(ctx, "k", nil, kv.IfVersion(version), kv.IfVersion(version))), kv.ErrInvalid, "one version"},
		"contradiction":   {errorOf(tree.Put(ctx, "k", nil, kv.IfVersion(version), kv.IfAbsent())), kv.ErrInvalid, "absent"},
		"no copies":       {errorOf(tree.Put(ctx, "k", nil, kv.MinCopies(0))), kv.ErrInvalid, "1 to 7"},
		"too few copies":  {errorOf(tree.Put(ctx, "k", nil, kv.MinCopies(2))), kv.ErrUnavailable, "copies"},
		"no retry key":    {errorOf(tree.Put(ctx, "k", nil, kv.IdempotencyKey(""))), kv.ErrInvalid, "empty"},
		"long retry key":  {errorOf(tree.Put(ctx, "k", nil, kv.IdempotencyKey(strings.Repeat("i", 257)))), kv.ErrTooLarge, "256"},
		"ended context":   {errorOf(tree.Put(cancelled, "k", nil)), context.Canceled, "unavailable"},
		"nil batch":       {errorOf(tree.Apply(ctx, nil)), kv.ErrInvalid, "at least one"},
		"bare check":      {apply(1, func(b *kv.Batch) { b.Check("k") }), kv.ErrInvalid, "condition"},
		"too many ops":    {apply(10_001, func(b *kv.Batch) { b.Delete("k") }), kv.ErrTooLarge, "10000"},
		"too large batch": {apply(4, func(b *kv.Batch) { b.Put("k", make([]byte, 1<<20)) }), kv.ErrTooLarge, "4 MiB"},
		"negative limit":  {scan(kv.Limit(-1)), kv.ErrInvalid, "negative"},
		"long prefix":     {scan(kv.Prefix(strings.Repeat("p", 5000))), kv.ErrTooLarge, "4096"},
	} {
		if !errors.Is(test.err, test.want) || !strings.Contains(test.err.Error(), test.says) {
			t.Errorf("%s: got %v, want %v with %q", name, test.err, test.want, test.says)
		}
	}
	wantScan(t, tree, []string{"k=v"})
}

func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		var callers errgroup.Group
		for i := range 64 {
			callers.Go(func() error {
				// Some values are large, so that a merged read needs several replies.
				key, value := strconv.Itoa(i), bytes.Repeat([]byte{byte(i)}, 1<<(i%4*6+1))
				result, err := tree.Put(t.Context(), key, value)
				for n := 0; n < 3 && err == nil; n++ {
					var entry kv.Entry
					if entry, err = tree.Get(t.Context(), key); err == nil && (entry.Version != result.Version || !bytes.Equal(entry.Value, value)) {
						return fmt.Errorf("key %s: wrote %v, read %v", key, result.Version, entry.Version)
					}
				}
				return err
			})
		}
		check(t, callers.Wait())
	})
}

func TestVersionText(t *testing.T) {
	version := put(t, open(t, cluster.Config{}).Tree("t"), "k", "v").Version
	text, err := version.MarshalText()
	check(t, err)
	var parsed kv.Version
	if check(t, parsed.UnmarshalText(text)); parsed != version || parsed.IsZero() {
		t.Errorf("%v became %v", version, parsed)
	}
	for _, bad := range []string{"", "7", string(text[2:]), string(text) + "00", strings.Repeat("z", len(text))} {
		_, err := kv.ParseVersion(bad)
		wantError(t, err, kv.ErrInvalid)
	}
}
