package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

var (
	firstRate    = report.Figure{Title: "Items/s in the first tenth"}
	lastRate     = report.Figure{Title: "In the last"}
	lateness     = report.Figure{Title: "Another tree's key is late by, s", Decimals: 2}
	drainTime    = report.Figure{Title: "The last is late by, s", Decimals: 2}
	peakState    = report.Figure{Title: "State at its largest, MiB"}
	restingState = report.Figure{Title: "After a rest, MiB"}
)

func queue(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, onSite("Not linked", runQueue), onPair("Linked", 0, func(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
		return runQueue(ctx, r, pair.Site)
	}))
	if err != nil {
		return err
	}
	b.say("%d queues. Each puts 100 items at its tail, and then reads and deletes as many at its head.", fewCallers)
	b.table(rows, firstRate, lastRate)
	for _, row := range rows {
		b.checks(report.Ratio(row.Label+": the last tenth ÷ the first", row.Of(lastRate), row.Of(firstRate), report.AtLeast(0.9)))
	}
	return nil
}

func runQueue(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
	const itemsAtOnce = 100
	var tenths [10]atomic.Int64
	tree, began, tenth := site.Trees[0], time.Now(), r.Duration/10
	profiled := r.profile(ctx, site)
	err := workload.Each(ctx, fewCallers, fewCallers, func(ctx context.Context, queue int) error {
		for tail := uint64(0); time.Since(began) < r.Duration; {
			var puts, deletes kv.Batch
			now := min(int(time.Since(began)/tenth), len(tenths)-1)
			for ; puts.Len() < itemsAtOnce; tail++ {
				puts.Put(fmt.Sprintf("%d/%012d", queue, tail), randomWrites.Values(tail))
			}
			if _, err := tree.Apply(ctx, &puts); err != nil {
				return err
			}
			for item, err := range tree.Scan(ctx, kv.Prefix(fmt.Sprint(queue, "/")), kv.Limit(itemsAtOnce+1)) {
				if err != nil {
					return err
				}
				deletes.Delete(item.Key)
			}
			if deletes.Len() != itemsAtOnce {
				return fmt.Errorf("a queue of %d items has %d", itemsAtOnce, deletes.Len())
			}
			if _, err := tree.Apply(ctx, &deletes); err != nil {
				return err
			}
			tenths[now].Add(itemsAtOnce)
		}
		return nil
	})
	return report.Round{firstRate: float64(tenths[0].Load()) / tenth.Seconds(), lastRate: float64(tenths[len(tenths)-1].Load()) / tenth.Seconds()}, errors.Join(err, profiled())
}

func briefKeys(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, onSite("Batches of 500, with a TTL of 1 s", expireUnderLoad))
	if err != nil {
		return err
	}
	b.table(rows, rate, lateness, drainTime)
	b.checks(report.Value(rows[0], lateness, report.AtMost(1)), report.Value(rows[0], drainTime, report.AtMost(1)))
	return nil
}

func expireUnderLoad(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
	const ttl, batchKeys, writers = time.Second, 500, 4
	var keys atomic.Uint64
	tree, other, end := site.Trees[0], site.Client.Tree("other"), time.Now().Add(r.Duration)
	var late time.Duration
	err := workload.Each(ctx, writers+1, writers+1, func(ctx context.Context, i int) (err error) {
		for err == nil && time.Now().Before(end) {
			if i == writers {
				_, err = other.Put(ctx, "lone", nil, kv.TTL(ttl))
				due := time.Now().Add(ttl)
				err = errors.Join(err, workload.Sleep(ctx, ttl), awaitNoKey(ctx, other))
				late = max(late, time.Since(due))
				continue
			}
			var batch kv.Batch
			for batch.Len() < batchKeys {
				n := keys.Add(1)
				batch.Put(workload.Key(n), randomWrites.Values(n), kv.TTL(ttl))
			}
			_, err = tree.Apply(ctx, &batch)
		}
		return err
	})
	due := end.Add(ttl)
	err = errors.Join(err, workload.Sleep(ctx, time.Until(due)))
	gone, goneErr := awaitEmpty(ctx, tree, 0)
	return report.Round{rate: float64(keys.Load()) / r.Duration.Seconds(), lateness: late.Seconds(), drainTime: gone.Sub(due).Seconds()}, errors.Join(err, goneErr)
}

func awaitNoKey(ctx context.Context, tree *kv.Tree) error {
	_, err := awaitEmpty(ctx, tree, 1)
	return err
}

// churn takes the duration as the rest that follows it.
func churn(ctx context.Context, b *bench) error {
	const rounds, feedBytes = 25, 32 << 20
	work := workload.Work{Values: workload.RandomValues(4 << 10), Stored: uint64(b.scaled(16 << 10))}
	trial := func(label string, afterRound, atEnd func(context.Context, *run, *heliograph.Site) error) trial {
		return trial{label: label, measure: func(ctx context.Context, r *run) (report.Round, error) {
			site, err := r.startSite(ctx, "east", fmt.Sprint("--feed-size=", feedBytes))
			if err != nil {
				return nil, err
			}
			r.atEnd(site.Close)
			figures := report.Round{}
			for range rounds {
				err := errors.Join(fill(ctx, site.Trees[0], work, time.Time{}), afterRound(ctx, r, site))
				size, sizeErr := stateMebibytes(site)
				if figures[peakState] = max(figures[peakState], size); errors.Join(err, sizeErr) != nil {
					return nil, errors.Join(err, sizeErr)
				}
			}
			if err := errors.Join(atEnd(ctx, r, site), workload.Sleep(ctx, r.Duration)); err != nil {
				return nil, err
			}
			figures[restingState], err = stateMebibytes(site)
			return figures, err
		}}
	}
	nothing := func(context.Context, *run, *heliograph.Site) error { return nil }
	rows, err := b.compare(ctx,
		trial("Overwritten", nothing, nothing),
		trial("Overwritten, and dropped", nothing, func(ctx context.Context, _ *run, site *heliograph.Site) error {
			return site.Client.DropTree(ctx, heliograph.TreeName)
		}),
		trial("Overwritten, with a stalled reader for each time", func(_ context.Context, r *run, site *heliograph.Site) error {
			reader, err := site.Primary().Stall(treePath + "/watch?initial=true")
			if err == nil {
				r.atEnd(func() { reader.Close() })
			}
			return err
		}, nothing),
	)
	if err != nil {
		return err
	}
	b.say("%d MiB of keys are written %d times. The feed has %d MiB.", work.Stored>>8, rounds, feedBytes>>20)
	b.table(rows, peakState, restingState)
	return nil
}

func stateMebibytes(site *heliograph.Site) (float64, error) {
	bytes, err := process.DiskBytes(filepath.Join(site.Primary().Dir, "state"))
	return float64(bytes) / mebibyte, err
}
