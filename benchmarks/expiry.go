package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

var (
	removalTime = report.Figure{Title: "Until all are gone, s", Decimals: 1}
	storedLate  = report.Figure{Title: "Storing overran the deadline by, s", Decimals: 1}
)

// massExpiry takes the duration as the time from the first key's put to the deadline of all.
func massExpiry(ctx context.Context, b *bench) error {
	work := workload.Work{Values: randomWrites.Values, Stored: uint64(b.scaled(1_000_000))}
	rows, err := b.compare(ctx,
		ourClient.labelled("Nothing expires").doing(func(ctx context.Context, r *run, store system) (report.Round, error) {
			brief := *r.bench
			brief.Duration /= 5
			r.bench = &brief
			return steadily(randomWrites, fewCallers)(ctx, r, store)
		}),
		onSite(fmt.Sprint(work.Stored, " keys expire"), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
			return expire(ctx, r, site, work)
		}),
	)
	if err != nil {
		return err
	}
	b.say("%d writers meanwhile.", fewCallers)
	b.table(rows, rate, p50, p99, longest, failed, elections, primaryMemory, removalTime, storedLate)
	b.checks(report.Value(rows[1], longest, report.AtMost(100)), report.Value(rows[1], storedLate, report.AtMost(0)))
	return nil
}

func expire(ctx context.Context, r *run, site *heliograph.Site, work workload.Work) (report.Round, error) {
	tree, deadline := site.Client.Tree("expiring"), time.Now().Add(r.Duration)
	if err := fill(ctx, tree, work, deadline); err != nil {
		return nil, err
	}
	late := max(0, time.Since(deadline))
	from := deadline.Add(late)
	if err := workload.Sleep(ctx, time.Until(from)-time.Second); err != nil {
		return nil, err
	}
	load := workload.New(site, randomWrites)
	stop := load.Start(ctx, fewCallers)
	defer stop()
	if err := workload.Sleep(ctx, time.Until(from)); err != nil {
		return nil, err
	}
	profiled := r.profile(ctx, site)
	gone, err := awaitEmpty(ctx, tree, work.Stored)
	if err := errors.Join(err, load.AwaitFreshCall(ctx)); err != nil {
		return nil, err
	}
	to := time.Now()
	stop()
	figures := r.figuresOf(load, from, to)
	figures[removalTime], figures[storedLate] = gone.Sub(from).Seconds(), late.Seconds()
	return figures, errors.Join(profiled(), inspect(ctx, site, figures), load.Verify(ctx, site, sampledWrites))
}

// awaitEmpty waits for a sample of the keys first, since a scan over so many
// deleted ones would be a load of its own.
func awaitEmpty(ctx context.Context, tree *kv.Tree, keys uint64) (gone time.Time, err error) {
	const stride = 499
	next, errStays := uint64(1), errors.New("an expired key stays")
	err = process.Poll(ctx, func() error {
		for ; next <= keys; next += stride {
			if _, err := tree.Get(ctx, workload.Key(next)); !errors.Is(err, kv.ErrNotFound) {
				return errors.Join(errStays, err)
			}
		}
		gone = time.Now()
		for _, err := range tree.Scan(ctx, kv.Limit(1)) {
			return errors.Join(errStays, err)
		}
		return nil
	})
	return gone, err
}
