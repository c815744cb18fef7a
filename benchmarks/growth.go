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
)

var (
	readRate    = report.Figure{Title: "Reads/s"}
	readP99     = report.Figure{Title: "Reads' p99, ms", Decimals: 1}
	primaryDisk = report.Figure{Title: "Primary's disk, MiB"}
	toWrite     = report.Figure{Title: "Restart to a write, s", Decimals: 2}
	toProtected = report.Figure{Title: "Restart to protected, s", Decimals: 2}
)

// The caches of a small store are not yet full, so only two large ones show whether memory is flat.
func millionKeys(ctx context.Context, b *bench) error {
	return compareSizes(ctx, b, 10_000, 1_000_000, noTarget)
}

func tenMillionKeys(ctx context.Context, b *bench) error {
	return compareSizes(ctx, b, 1_000_000, 10_000_000, report.AtMost(1.25))
}

func compareSizes(ctx context.Context, b *bench, fewer, more int, memory report.Target) error {
	rows, err := b.compare(ctx, holding(b.scaled(fewer)), holding(b.scaled(more)))
	if err != nil {
		return err
	}
	small, large := rows[0], rows[1]
	b.say("Each site is filled, and then gets %d readers, %[1]d writers, and SIGKILL on every node.", manyCallers)
	b.table(rows, loadColumns...)
	b.table(rows, readRate, readP99, primaryDisk, toWrite, toProtected)
	b.checks(ratio(rate, large, small, noTarget), ratio(readRate, large, small, noTarget), ratio(primaryMemory, large, small, memory))
	return nil
}

func holding(keys int) trial {
	return onSite(fmt.Sprint(keys, " keys"), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		writing := workload.Work{Values: randomWrites.Values, Stored: uint64(keys)}
		reading := workload.Work{Values: writing.Values, Stored: writing.Stored, ReadShare: 1}
		if err := fill(ctx, site.Trees[0], writing, time.Time{}); err != nil {
			return nil, err
		}
		ofReads := *r
		ofReads.label += " read"
		read, err := steadily(reading, manyCallers)(ctx, &ofReads, site)
		if err != nil {
			return nil, err
		}
		load := workload.New(site, writing)
		figures, err := r.steadyLoad(ctx, site, load, manyCallers)
		if err != nil {
			return nil, err
		}
		disk, err := process.DiskBytes(site.Primary().Dir)
		if err != nil {
			return nil, err
		}
		figures[readRate], figures[readP99], figures[primaryDisk] = read[rate], read[p99], float64(disk)/mebibyte
		figures[failed] += read[failed]
		if err := restart(ctx, site, figures); err != nil {
			return nil, err
		}
		return figures, load.Verify(ctx, site, sampledWrites)
	})
}

func restart(ctx context.Context, site *heliograph.Site, figures report.Round) error {
	site.KillNodes()
	began := time.Now()
	if err := site.StartNodes(); err != nil {
		return err
	}
	if err := process.Poll(ctx, func() error { return site.Put(ctx, "restarted", nil) }); err != nil {
		return err
	}
	figures[toWrite] = time.Since(began).Seconds()
	_, err := site.AwaitHealthy(ctx)
	figures[toProtected] = time.Since(began).Seconds()
	return err
}

// against compares each of some trials' rates with the first's.
func (b *bench) against(ctx context.Context, target report.Target, trials ...trial) error {
	rows, err := b.compare(ctx, trials...)
	if err != nil {
		return err
	}
	var checks []report.Check
	for _, row := range rows[1:] {
		checks = append(checks, ratio(rate, row, rows[0], target))
	}
	b.table(rows, loadColumns...)
	b.checks(checks...)
	return nil
}

var fullLoad = steadily(randomWrites, manyCallers)

func manyTrees(ctx context.Context, b *bench) error {
	count := b.scaled(1000)
	return b.against(ctx, noTarget,
		ourClient.labelled("1 tree").doing(fullLoad),
		onSite(fmt.Sprint(count, " trees"), func(ctx context.Context, r *run, site *heliograph.Site) (_ report.Round, err error) {
			if site.Trees, err = someTrees(ctx, site, count); err != nil {
				return nil, err
			}
			return fullLoad(ctx, r, site)
		}),
	)
}

func crowd(ctx context.Context, b *bench) error {
	for _, way := range []contender{ourClient, ourHTTP} {
		if err := b.against(ctx, report.AtLeast(0.8),
			way.labelled(way.label+", 256 writers").doing(fullLoad),
			way.labelled(way.label+", 4096 writers").doing(steadily(randomWrites, 4096)),
		); err != nil {
			return err
		}
	}
	return nil
}

func mixed(ctx context.Context, b *bench) error {
	for _, percent := range []float64{50, 90} {
		load := storingFirst(workload.Work{Values: randomWrites.Values, Stored: uint64(b.scaled(10_000)), ReadShare: percent / 100})
		share := fmt.Sprintf(", %.0f%% reads", percent)
		if err := b.against(ctx, noTarget, etcdClient.labelled("etcd"+share).doing(load), ourClient.labelled("Heliograph"+share).doing(load)); err != nil {
			return err
		}
	}
	return nil
}

// soak prints a row for each tenth of its duration, to show any drift.
func soak(ctx context.Context, b *bench) error {
	tenths := make([]report.Row, 10)
	rows, err := b.compare(ctx, onSite("In all", func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		load := workload.New(site, randomWrites)
		stop := load.Start(ctx, manyCallers)
		defer stop()
		before, err := readUsage(site)
		if err != nil {
			return nil, err
		}
		profiled := r.profile(ctx, site)
		step := r.Duration / time.Duration(len(tenths))
		seen := make([]report.Round, len(tenths))
		for i := range seen {
			seen[i] = report.Round{}
			if err := errors.Join(workload.Sleep(ctx, time.Until(before.at.Add(time.Duration(i+1)*step))), inspect(ctx, site, seen[i])); err != nil {
				return nil, err
			}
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
	b.checks(append(witnessChecks(rows[0]), report.Value(rows[0], elections, report.AtMost(0)))...)
	return nil
}
