package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

var (
	seedingTime   = report.Figure{Title: "Empty to protected, s", Decimals: 1}
	seedingsShown = report.Figure{Title: "Steps of progress in the status"}
)

func seed(ctx context.Context, b *bench, work workload.Work) error {
	wanted := b.scaled(1 << 30)
	for bytes := 0; bytes < wanted; bytes += workload.KeyBytes + len(work.Values(work.Stored)) {
		work.Stored++
	}
	rows, err := b.compare(ctx, onBothReleases(fmt.Sprintf("%d MiB", wanted/mebibyte), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		if err := fill(ctx, site.Trees[0], work, time.Time{}); err != nil {
			return nil, err
		}
		if _, err := site.AwaitHealthy(ctx); err != nil {
			return nil, err
		}
		return reseed(ctx, r, site, work)
	})...)
	if err != nil {
		return err
	}
	b.say("%d keys; %d writers meanwhile.", work.Stored, fewCallers)
	b.table(rows, seedingTime, seedingsShown, rate, p99, longest, failed, primaryMemory, mirrorMemory)
	b.checks(report.Value(rows[0], elections, report.AtMost(0)), ratio(seedingTime, rows[0], rows[1], nearlyAsQuick))
	return nil
}

func reseed(ctx context.Context, r *run, site *heliograph.Site, work workload.Work) (report.Round, error) {
	load := workload.New(site, work)
	stop := load.Start(ctx, fewCallers)
	defer stop()
	if err := site.Mirror().Wipe(); err != nil {
		return nil, err
	}
	from, profiled := time.Now(), r.profile(ctx, site)
	if err := site.Mirror().Start(); err != nil {
		return nil, err
	}
	steps, err := awaitSeeded(ctx, site)
	if err != nil {
		return nil, err
	}
	to := time.Now()
	stop()
	figures := r.figuresOf(load, from, to)
	figures[seedingTime], figures[seedingsShown] = to.Sub(from).Seconds(), float64(steps)
	if err := errors.Join(profiled(), inspect(ctx, site, figures), site.HandOver(ctx)); err != nil {
		return nil, err
	}
	// The new copy serves now.
	return figures, errors.Join(load.VerifyStored(ctx, 10*sampledWrites), load.Verify(ctx, site, 10*sampledWrites))
}

// awaitSeeded counts the different amounts of progress that the status shows until the site is healthy.
func awaitSeeded(ctx context.Context, site *heliograph.Site) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	shown := map[uint64]bool{}
	for {
		obstacle := site.Healthy(ctx)
		if obstacle == nil {
			return len(shown), nil
		}
		status, err := site.Primary().Status(ctx)
		for _, member := range status.Members {
			if member.Seeding != nil {
				shown[member.Seeding.SentBytes] = true
			}
		}
		if err := errors.Join(err, workload.Sleep(ctx, 100*time.Millisecond)); err != nil {
			return 0, errors.Join(obstacle, err)
		}
	}
}
