package kv_test

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// watcher reads a watch one change at a time.
type watcher struct {
	t    *testing.T
	pull func() (kv.Change, error, bool)
}

func follow(t *testing.T, changes iter.Seq2[kv.Change, error]) watcher {
	pull, stop := iter.Pull2(changes)
	t.Cleanup(stop)
	return watcher{t, pull}
}

// next skips progress unless that is wanted.
func (w watcher) next(kind kv.ChangeKind, key string) kv.Change {
	w.t.Helper()
	for {
		change, err, _ := w.pull()
		if check(w.t, err); change.Kind == kind && change.Entry.Key == key {
			return change
		}
		if change.Kind != kv.ChangeProgress {
			w.t.Fatalf("got %+v, want %s of %q", change, kind, key)
		}
	}
}

func (w watcher) end() error {
	for {
		if _, err, more := w.pull(); err != nil || !more {
			return err
		}
	}
}

func TestWatch(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx, cancel := context.WithCancel(patient(t))
		defer cancel()
		first := put(t, tree, "a/1", "one")
		put(t, tree, "b", "outside")
		w := follow(t, tree.Watch(ctx, kv.WithInitial(), kv.Prefix("a/")))
		initial := w.next(kv.ChangePut, "a/1")
		wantEqual(t, initial.Entry, kv.Entry{Key: "a/1", Value: []byte("one"), Version: first.Version})
		wantEqual(t, initial.Position.IsZero(), true)
		synced := w.next(kv.ChangeSynced, "")

		var batch kv.Batch
		batch.Put("a/2", nil)
		batch.Delete("a/1")
		batch.Put("c", nil)
		must(tree.Apply(ctx, &batch))
		opening, closing := w.next(kv.ChangePut, "a/2"), w.next(kv.ChangeDelete, "a/1")
		wantEqual(t, []bool{opening.EndOfBatch, closing.EndOfBatch}, []bool{false, true})
		wantEqual(t, [][]byte{opening.Entry.Value, closing.Entry.Value}, [][]byte{{}, nil})

		var parsed kv.Position
		check(t, parsed.UnmarshalText(must(synced.Position.MarshalText())))
		wantEqual(t, follow(t, tree.Watch(ctx, kv.ResumeFrom(parsed))).next(kv.ChangePut, "a/2"), opening)
		follow(t, tree.Watch(ctx, kv.ResumeFrom(opening.Position))).next(kv.ChangeDelete, "a/1")

		cancel()
		wantError(t, w.end(), context.Canceled)
	})
}

func TestWatchesThatAreRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx, tree := patient(t), s.Tree("t")
		elsewhere := follow(t, s.Tree("other").Watch(ctx)).next(kv.ChangeProgress, "").Position
		wantError(t, errorOf(collect(tree.Watch(ctx, kv.ResumeFrom(elsewhere)))), kv.ErrTrimmed)
		for _, options := range [][]kv.WatchOption{
			{kv.ResumeFrom(kv.Position{})},
			{kv.ResumeFrom(elsewhere), kv.WithInitial()},
			{kv.Range("a", "c")},
			{kv.Prefix("a"), kv.Prefix("b")},
		} {
			wantError(t, errorOf(collect(tree.Watch(ctx, options...))), kv.ErrInvalid)
		}
		wantError(t, errorOf(kv.ParsePosition("soon")), kv.ErrInvalid)
	})
}

func TestAKeyWithATTLExpires(t *testing.T) {
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		ctx := patient(t)
		w := follow(t, tree.Watch(ctx))
		w.next(kv.ChangeProgress, "")
		var batch kv.Batch
		batch.Put("long", nil, kv.TTL(kv.MaxTTL))
		must(tree.Apply(ctx, &batch))
		wantEqual(t, must(tree.Get(ctx, "long")).Expires, w.next(kv.ChangePut, "long").Entry.Expires)

		earliest := time.Now().Add(50 * time.Millisecond)
		put(t, tree, "short", "v", kv.TTL(50*time.Millisecond))
		expires := w.next(kv.ChangePut, "short").Entry.Expires
		if w.next(kv.ChangeExpire, "short"); expires.Before(earliest) || time.Now().Before(expires) {
			t.Errorf("it was to expire at %v, and no earlier than %v", expires, earliest)
		}
		wantError(t, errorOf(tree.Get(ctx, "short")), kv.ErrNotFound)

		put(t, tree, "long", "for good")
		wantEqual(t, must(tree.Get(ctx, "long")).Expires.IsZero(), true)
		for _, ttl := range []time.Duration{0, -time.Second, kv.MinTTL - 1, kv.MaxTTL + 1} {
			wantError(t, errorOf(tree.Put(ctx, "k", nil, kv.TTL(ttl))), kv.ErrInvalid)
		}
	})
}

func TestAWatchOfACRDTHasDeltas(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		ctx := patient(t)
		must(s.Counters("c").Add(ctx, "k", 5))
		counters := follow(t, s.Counters("c").Watch(ctx, kv.WithInitial()))
		writer := counters.next(kv.ChangePut, "k").Delta.Cells[0].Writer
		counters.next(kv.ChangeSynced, "")
		must(s.Counters("c").Add(ctx, "k", 2))
		must(s.Counters("c").Delete(ctx, "k"))
		wantEqual(t, *counters.next(kv.ChangePut, "k").Delta, kv.Delta{Mode: kv.ModeCounter, Cells: []kv.Cell{{Writer: writer, Live: true, Count: 7}}})
		wantEqual(t, counters.next(kv.ChangeDelete, "k").Delta.Cells, []kv.Cell{{Writer: writer}})

		must(s.Sets("s").Add(ctx, "k", "m"))
		wantEqual(t, follow(t, s.Sets("s").Watch(ctx, kv.WithInitial())).next(kv.ChangePut, "k").Delta.Member, "m")
		must(s.Registers("r").Put(ctx, "k", []byte("v")))
		change := follow(t, s.Registers("r").Watch(ctx, kv.WithInitial())).next(kv.ChangePut, "k")
		wantEqual(t, [][]byte{change.Entry.Value, change.Delta.Cells[0].Value}, [][]byte{nil, []byte("v")})
	})
}

func TestTheLargestBatchReachesAWatch(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	eachWay(t, func(t *testing.T, tree *kv.Tree) {
		w := follow(t, tree.Watch(patient(t)))
		w.next(kv.ChangeProgress, "")
		var batch kv.Batch
		for i := range 4 {
			batch.Put(strconv.Itoa(i), make([]byte, kv.MaxValueBytes-1))
		}
		for range 3 {
			must(tree.Apply(patient(t), &batch))
		}
		for i := range 12 {
			wantEqual(t, w.next(kv.ChangePut, strconv.Itoa(i%4)).EndOfBatch, i%4 == 3)
		}
	})
}

func TestAThousandDialledWatchersLeaveRoomForCalls(t *testing.T) {
	ctx, client := patient(t), dial(t, open(t, cluster.Config{}))
	tree := client.Tree("t")
	var begun, woken, ended sync.WaitGroup
	for range 1000 {
		begun.Add(1)
		woken.Add(1)
		ended.Go(func() {
			begin, wake := sync.OnceFunc(begun.Done), sync.OnceFunc(woken.Done)
			defer wake()
			for change, err := range tree.Watch(ctx) {
				if begin(); change.Kind == kv.ChangePut {
					wake()
				}
				if err != nil && !errors.Is(err, kv.ErrClosed) {
					t.Error(err)
				}
			}
		})
	}
	begun.Wait()
	put(t, tree, "k", "v")
	wantScan(t, tree, []string{"k=v"})
	woken.Wait()
	client.Close()
	ended.Wait()
}
