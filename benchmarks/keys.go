package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	shortScanKeys = 100
	overwritings  = 3
)

var (
	readRate        = report.Figure{Title: "Reads/s"}
	readP99         = report.Figure{Title: "Reads' p99, ms", Decimals: 1}
	shortScanRate   = report.Figure{Title: "Scans of 100 keys/s"}
	longScanRate    = report.Figure{Title: "One long scan, keys/s"}
	filledDisk      = report.Figure{Title: "Primary's disk, MiB"}
	overwrittenDisk = report.Figure{Title: "Its disk after overwriting, MiB"}
	memoryGrowth    = report.Figure{Title: "Peak memory when full ÷ at a tenth", Decimals: 2}
	toWrite         = report.Figure{Title: "Restart to a write, s", Decimals: 2}
	toProtected     = report.Figure{Title: "Restart to protected, s", Decimals: 2}
)

func millionKeys(ctx context.Context, b *bench, work workload.Work) error {
	// A tenth of them does not fill the cache.
	return holding(ctx, b, work, 1_000_000, noTarget)
}

func tenMillionKeys(ctx context.Context, b *bench, work workload.Work) error {
	return holding(ctx, b, work, 10_000_000, report.AtMost(1.25))
}

func holding(ctx context.Context, b *bench, work workload.Work, keys int, growthTarget report.Target) error {
	work.Stored = uint64(b.scaled(keys))
	rows, err := b.compare(ctx, onBothReleases(fmt.Sprint(work.Stored, " keys"), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		return fillAndUse(ctx, r, site, work)
	})...)
	if err != nil {
		return err
	}
	now, before := rows[0], rows[1]
	b.say("Each site is filled, read and scanned. Every key is overwritten %d times. Then come %d writers of new keys, and SIGKILL on every node.", overwritings, manyCallers)
	b.table(rows, readRate, readP99, shortScanRate, longScanRate, filledDisk, overwrittenDisk, toWrite, toProtected)
	b.table(rows, loadColumns...)
	b.checks(
		ratio(readRate, now, before, nearlyAsFast), ratio(shortScanRate, now, before, nearlyAsFast), ratio(longScanRate, now, before, nearlyAsFast),
		ratio(filledDisk, now, before, report.AtMost(1.2)), ratio(overwrittenDisk, now, before, report.AtMost(1.2)),
		ratio(toWrite, now, before, nearlyAsQuick), ratio(rate, now, before, noTarget), report.Value(now, memoryGrowth, growthTarget),
	)
	return nil
}

func fillAndUse(ctx context.Context, r *run, site *heliograph.Site, work workload.Work) (report.Round, error) {
	tree, reading := site.Trees[0], work
	reading.ReadShare = 1
	growth, err := fillWatchingMemory(ctx, site, work)
	if err != nil {
		return nil, err
	}
	filled, err := process.DiskBytes(site.Primary().Dir)
	if err != nil {
		return nil, err
	}
	read, err := steadily(reading, manyCallers)(ctx, r.step("read"), site)
	if err != nil {
		return nil, err
	}
	shortScans, err := scanFor(ctx, r.step("short scans"), site, work, fewCallers, shortScanKeys)
	if err != nil {
		return nil, err
	}
	longScan, err := scanFor(ctx, r.step("long scan"), site, work, 1, int(work.Stored))
	if err != nil {
		return nil, err
	}
	for range overwritings {
		if err := fillInOrder(ctx, tree, work, time.Time{}, rand.Perm(int(work.Stored))); err != nil {
			return nil, err
		}
	}
	overwritten, err := process.DiskBytes(site.Primary().Dir)
	if err != nil {
		return nil, err
	}
	load := workload.New(site, work)
	figures, err := r.steadyLoad(ctx, site, load, manyCallers)
	if err != nil {
		return nil, err
	}
	figures[readRate], figures[readP99], figures[failed] = read[rate], read[p99], figures[failed]+read[failed]
	figures[shortScanRate], figures[longScanRate], figures[memoryGrowth] = shortScans/shortScanKeys, longScan, growth
	figures[filledDisk], figures[overwrittenDisk] = float64(filled)/mebibyte, float64(overwritten)/mebibyte
	if err := restart(ctx, site, figures); err != nil {
		return nil, err
	}
	return figures, errors.Join(load.Verify(ctx, site, sampledWrites), load.VerifyStored(ctx, sampledWrites))
}

// fillWatchingMemory returns the primary's peak memory as a multiple of what it was at a tenth of the keys.
func fillWatchingMemory(ctx context.Context, site *heliograph.Site, work workload.Work) (growth float64, err error) {
	order := make([]int, work.Stored)
	for i := range order {
		order[i] = i
	}
	var peaks []float64
	for _, part := range [][]int{order[:len(order)/10], order[len(order)/10:]} {
		work.Stored = uint64(len(part))
		fillErr := fillInOrder(ctx, site.Trees[0], work, time.Time{}, part)
		peak, err := site.Primary().PeakMemoryBytes()
		if err := errors.Join(fillErr, err); err != nil {
			return 0, err
		}
		peaks = append(peaks, float64(peak))
	}
	return peaks[1] / peaks[0], nil
}

// scanFor scans from random keys for the benchmark's duration, and returns the keys read in a second.
func scanFor(ctx context.Context, r *run, site *heliograph.Site, work workload.Work, callers, limit int) (float64, error) {
	var keys atomic.Int64
	began, profiled := time.Now(), r.profile(ctx, site)
	err := workload.Each(ctx, callers, callers, func(ctx context.Context, _ int) error {
		for {
			first := 1 + rand.Uint64N(work.Stored)
			want := work.Values(first)
			for entry, err := range site.Trees[0].Scan(ctx, kv.Range(workload.Key(first), ""), kv.Limit(limit)) {
				if err != nil {
					return err
				}
				if want != nil && !bytes.Equal(entry.Value, want) {
					return fmt.Errorf("a scan from %s began with another value", workload.Key(first))
				}
				if want = nil; keys.Add(1)%shortScanKeys == 0 && time.Since(began) > r.Duration {
					return nil
				}
			}
			if time.Since(began) > r.Duration {
				return nil
			}
		}
	})
	perSecond := float64(keys.Load()) / time.Since(began).Seconds()
	return perSecond, errors.Join(err, profiled())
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
