package main

import (
	"context"
	"errors"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

// soak prints a row for each tenth of its duration, to show any drift.
func soak(ctx context.Context, b *bench, work workload.Work) error {
	tenths := make([]report.Row, 10)
	rows, err := b.compare(ctx, onSite("In all", func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		load := workload.New(site, work)
		stop := load.Start(ctx, manyCallers)
		defer stop()
		before, err := readUsage(site)
		if err != nil {
			return nil, err
		}
		profiled := r.profile(ctx, site)
		step := r.Duration / time.Duration(len(tenths))
		seen := make([]report.Round, len(tenths))
		usages := []usage{before}
		for i := range seen {
			seen[i] = report.Round{}
			if err := errors.Join(workload.Sleep(ctx, time.Until(before.at.Add(time.Duration(i+1)*step))), inspect(ctx, site, seen[i])); err != nil {
				return nil, err
			}
			used, err := readUsage(site)
			if err != nil {
				return nil, err
			}
			usages = append(usages, used)
			r.note("%d writes so far", load.Answered())
		}
		if err := load.AwaitFreshCall(ctx); err != nil {
			return nil, err
		}
		after, err := readUsage(site)
		if err != nil {
			return nil, err
		}
		stop()
		for i, figures := range seen {
			end := time.Duration(i+1) * step
			m := load.Measure(before.at.Add(end-step), before.at.Add(end))
			figures[rate], figures[p50], figures[p99], figures[longest] = m.PerSecond, millis(m.P50), millis(m.P99), millis(m.Longest)
			usages[i+1].addCosts(usages[i], site, figures)
			tenths[i] = report.Row{Label: "To " + end.String(), Rounds: append(tenths[i].Rounds, figures)}
		}
		figures := r.figuresOf(load, before.at, after.at)
		after.addCosts(before, site, figures)
		return figures, errors.Join(profiled(), inspect(ctx, site, figures), load.Verify(ctx, site, 10*sampledWrites))
	}))
	if err != nil {
		return err
	}
	b.table(append(tenths, rows...), loadColumns...)
	b.checks(append(witnessChecks(rows[0]),
		report.Value(rows[0], elections, report.AtMost(0)), ratio(rate, tenths[len(tenths)-1], tenths[0], report.AtLeast(0.85)),
	)...)
	return nil
}
