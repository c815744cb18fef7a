package kv_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// BenchmarkPut is for profiling the write path of a whole site in one process.
func BenchmarkPut(b *testing.B) {
	primary, mirror, _ := openSite(b)
	for _, way := range []struct {
		name string
		store
	}{{"embedded", primary}, {"dialled", dial(b, primary, mirror)}} {
		for _, writers := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("%s/writers=%d", way.name, writers), func(b *testing.B) {
				b.ReportAllocs()
				putFrom(b, way.Tree("t"), writers)
			})
		}
	}
}

// putFrom shares b.N puts among some writers.
func putFrom(b *testing.B, tree *kv.Tree, writers int) {
	var (
		next    atomic.Int64
		running errgroup.Group
	)
	value := make([]byte, 256)
	for range writers {
		running.Go(func() (err error) {
			for i := next.Add(1); i <= int64(b.N) && err == nil; i = next.Add(1) {
				_, err = tree.Put(b.Context(), fmt.Sprintf("%016d", i), value)
			}
			return err
		})
	}
	check(b, running.Wait())
}

// BenchmarkIdleWatchers puts to a tree whose watchers each want a prefix that is never written.
func BenchmarkIdleWatchers(b *testing.B) {
	for _, watchers := range []int{0, 1000} {
		b.Run(fmt.Sprint(watchers), func(b *testing.B) {
			primary, _, _ := openSite(b)
			tree := primary.Tree("t")
			var begun, ended sync.WaitGroup
			b.Cleanup(ended.Wait)
			for i := range watchers {
				begun.Add(1)
				ended.Go(func() {
					begin := sync.OnceFunc(begun.Done)
					for _, err := range tree.Watch(b.Context(), kv.Prefix(fmt.Sprint("idle/", i))) {
						if begin(); err != nil && b.Context().Err() == nil {
							b.Error(err)
						}
					}
				})
			}
			begun.Wait()
			b.ResetTimer()
			putFrom(b, tree, 256)
		})
	}
}

// BenchmarkMassExpiry times the puts of one writer while a million keys expire at once.
func BenchmarkMassExpiry(b *testing.B) {
	const keys, loadTime = 1_000_000, 30 * time.Second
	primary, _, _ := openSite(b)
	ctx, tree := b.Context(), primary.Tree("t")
	var puts []time.Duration
	for b.Loop() {
		b.StopTimer()
		due := time.Now().Add(loadTime)
		var batch kv.Batch
		for i := range keys {
			if batch.Put(fmt.Sprintf("%016d", i), nil, kv.TTL(time.Until(due))); batch.Len() == kv.MaxBatchOps {
				must(tree.Apply(ctx, &batch))
				batch.Reset()
			}
		}
		must(tree.Put(ctx, "last", nil, kv.TTL(time.Until(due)+time.Second)))
		time.Sleep(time.Until(due))
		b.StartTimer()
		for errorOf(tree.Get(ctx, "last")) == nil {
			began := time.Now()
			must(tree.Put(ctx, "busy", nil))
			puts = append(puts, time.Since(began))
		}
	}
	slices.Sort(puts)
	b.ReportMetric(puts[len(puts)/2].Seconds()*1000, "median-put-ms")
	b.ReportMetric(puts[len(puts)-1].Seconds()*1000, "slowest-put-ms")
}
