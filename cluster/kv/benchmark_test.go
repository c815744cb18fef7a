package kv_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

// BenchmarkPut is for profiling the write path of a whole site in one process.
func BenchmarkPut(b *testing.B) {
	primary, mirror, _ := openSite(b)
	value := make([]byte, 256)
	for _, way := range []struct {
		name string
		store
	}{{"embedded", primary}, {"dialled", dial(b, primary, mirror)}} {
		for _, writers := range []int{1, 16, 256} {
			b.Run(fmt.Sprintf("%s/writers=%d", way.name, writers), func(b *testing.B) {
				b.ReportAllocs()
				tree := way.Tree("t")
				var (
					next    atomic.Int64
					running errgroup.Group
				)
				for range writers {
					running.Go(func() (err error) {
						for i := next.Add(1); i <= int64(b.N) && err == nil; i = next.Add(1) {
							_, err = tree.Put(b.Context(), fmt.Sprintf("%016d", i), value)
						}
						return err
					})
				}
				check(b, running.Wait())
			})
		}
	}
}
