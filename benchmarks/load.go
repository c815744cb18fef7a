package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	manyCallers = workload.ManyCallers
	// fewCallers is a load that leaves the cores time for what is being measured beside it.
	fewCallers = 16
	// sampledWrites is how many are read back after a load, where all would take too long.
	sampledWrites = 2000
	valueBytes    = 256
)

var randomWrites = workload.Work{Values: workload.RandomValues(valueBytes)}

var (
	rate    = report.Figure{Title: "Calls/s"}
	p50     = report.Figure{Title: "p50, ms", Decimals: 2}
	p99     = report.Figure{Title: "p99, ms", Decimals: 1}
	longest = report.Figure{Title: "Longest, ms", Decimals: 1}
	failed  = report.Figure{Title: "Failed"}

	loadColumns = []report.Figure{rate, p50, p99, longest, allCPU, primaryCPU, primaryMemory, failed, elections, stolenCPU}
)

// steadily is the commonest use of a system: one load, for the benchmark's duration.
func steadily(work workload.Work, callers int) systemUse {
	return func(ctx context.Context, r *run, store system) (report.Round, error) {
		return r.steadyLoad(ctx, store, workload.New(store, work), callers)
	}
}

// steadyLoad warms the store up, measures it, and reads some of the writes back.
func (r *run) steadyLoad(ctx context.Context, store system, load *workload.Load, callers int) (report.Round, error) {
	stop := load.Start(ctx, callers)
	defer stop()
	if err := errors.Join(workload.Sleep(ctx, r.Duration/6), load.AwaitFreshCall(ctx)); err != nil {
		return nil, err
	}
	before, err := readUsage(store)
	if err != nil {
		return nil, err
	}
	profiled := r.profile(ctx, store)
	// A span with no answer at all would have no latency to report.
	if err := errors.Join(workload.Sleep(ctx, r.Duration), load.AwaitFreshCall(ctx)); err != nil {
		return nil, err
	}
	after, err := readUsage(store)
	if err != nil {
		return nil, err
	}
	stop()
	figures := r.figuresOf(load, before.at, after.at)
	after.addCosts(before, store, figures)
	return figures, errors.Join(
		profiled(), inspect(ctx, store, figures), load.Verify(ctx, store, sampledWrites),
	)
}

func (r *run) figuresOf(load *workload.Load, from, to time.Time) report.Round {
	failures, first := load.Failures()
	if failures > 0 {
		r.note("%d calls failed; the first: %v", failures, first)
	}
	m := load.Measure(from, to)
	return report.Round{
		rate: m.PerSecond, p50: millis(m.P50), p99: millis(m.P99), longest: millis(m.Longest),
		gap: millis(m.LongestGap), failed: float64(failures),
	}
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// fill stores writes 1 to work.Stored in large batches, which is quicker than a load.
// If expires is not zero, they all expire then, or at once if that has passed.
func fill(ctx context.Context, tree *kv.Tree, work workload.Work, expires time.Time) error {
	return fillInOrder(ctx, tree, work, expires, nil)
}

// fillInOrder is fill in the order of a permutation, or in the order of the writes' numbers if that is nil.
func fillInOrder(ctx context.Context, tree *kv.Tree, work workload.Work, expires time.Time, order []int) error {
	const batchKeys, batchesAtATime = 500, 4
	return workload.Each(ctx, int(work.Stored+batchKeys-1)/batchKeys, batchesAtATime, func(ctx context.Context, i int) error {
		var options []kv.BatchPutOption
		if !expires.IsZero() {
			options = append(options, kv.TTL(max(kv.MinTTL, time.Until(expires))))
		}
		var batch kv.Batch
		for place := i * batchKeys; place < int(work.Stored) && batch.Len() < batchKeys; place++ {
			n := uint64(place + 1)
			if order != nil {
				n = uint64(order[place] + 1)
			}
			batch.Put(workload.Key(n), work.Values(n), options...)
		}
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := tree.Apply(ctx, &batch)
		return err
	})
}

// someTrees returns trees other than the load's own, each with a key in it.
func someTrees(ctx context.Context, site *heliograph.Site, count int) (heliograph.Trees, error) {
	trees := make(heliograph.Trees, count)
	return trees, workload.Each(ctx, count, manyCallers, func(ctx context.Context, i int) error {
		trees[i] = site.Client.Tree(fmt.Sprint("tree-", i))
		_, err := trees[i].Put(ctx, "first", nil)
		return err
	})
}
