package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const steadyRate = 10_000

var (
	archiveCPU    = report.Figure{Title: "Archive's CPU, µs/call", Decimals: 1}
	archiveLag    = report.Figure{Title: "Archive's worst lag, s", Decimals: 2}
	checksBegun   = report.Figure{Title: "Checks begun"}
	stepSeconds   = report.Figure{Title: "Seconds", Decimals: 1}
	commandMemory = report.Figure{Title: "Command's peak memory, MiB"}
)

func archiveCost(ctx context.Context, b *bench, work workload.Work) error {
	work.PerSecond = steadyRate
	load := steadily(work, manyCallers)
	rows, err := b.compare(ctx,
		ourClient.labelled("No archive").doing(load),
		onSite("With an archive", func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
			dir := filepath.Join(r.dir, "archive")
			archive, err := r.startArchive(ctx, site, dir)
			if err != nil {
				return nil, err
			}
			watching, stop := context.WithCancel(ctx)
			defer stop()
			lag := make(chan time.Duration, 1)
			go func() { lag <- worstLag(watching, dir) }()
			figures, err := load(ctx, r, site)
			if stop(); err != nil {
				return nil, err
			}
			used, usedErr := archive.CPU()
			status, err := site.Client.Status(ctx)
			figures[archiveLag], figures[archiveCPU] = (<-lag).Seconds(), float64(used.Microseconds())/float64(status.Writes)
			return figures, errors.Join(usedErr, err)
		}),
	)
	if err != nil {
		return err
	}
	b.table(rows, rate, p50, p99, primaryCPU, archiveCPU, archiveLag, failed, stolenCPU)
	b.checks(ratio(primaryCPU, rows[1], rows[0], report.AtMost(1.1)))
	return nil
}

// startArchive returns once it has a base.
func (r *run) startArchive(ctx context.Context, site *heliograph.Site, dir string) (*process.Process, error) {
	archive := site.Command("archive", dir)
	r.atEnd(archive.Kill)
	err := archive.Start()
	for err == nil && archivedThrough(dir).IsZero() {
		if _, err = archive.PeakMemoryBytes(); err == nil { // It fails once the process has ended.
			err = workload.Sleep(ctx, 20*time.Millisecond)
		}
	}
	return archive, err
}

func archivedThrough(dir string) time.Time {
	info, _ := cluster.InspectArchive(dir) // It has no span at first.
	if len(info.Spans) == 0 {
		return time.Time{}
	}
	return info.Spans[0].Through // A gap thus shows as lag.
}

func worstLag(ctx context.Context, dir string) (worst time.Duration) {
	for workload.Sleep(ctx, 130*time.Millisecond) == nil {
		worst = max(worst, time.Since(archivedThrough(dir)))
	}
	return worst
}

// checkCost keeps the log small, so that the check spends the time on the files and the rows.
func checkCost(ctx context.Context, b *bench, work workload.Work) error {
	work.PerSecond, work.Stored, work.ReadShare = steadyRate, uint64(b.scaled(500_000)), 0.5
	checkingEvery := func(label, interval string) trial {
		return trial{label: label, measure: func(ctx context.Context, r *run) (report.Round, error) {
			site, err := r.startSite(ctx, "east", "--log-size=16MiB", "--check-every="+interval)
			if err != nil {
				return nil, err
			}
			r.atEnd(site.Close)
			if err := fill(ctx, site.Client.Tree(heliograph.TreeName), work, time.Time{}); err != nil {
				return nil, err
			}
			figures, err := steadily(work, manyCallers)(ctx, r, site)
			if err != nil {
				return nil, err
			}
			status, err := site.Client.Status(ctx)
			if figures[checksBegun] = 0; status.Check != nil {
				figures[checksBegun] = float64(status.Check.Number)
			}
			return figures, err
		}}
	}
	rows, err := b.compare(ctx, checkingEvery("No check", "0"), checkingEvery("One check after another", "1ms"))
	if err != nil {
		return err
	}
	b.table(rows, rate, p50, p99, primaryCPU, checksBegun, failed, stolenCPU)
	b.checks(ratio(p99, rows[1], rows[0], report.AtMost(1.1)))
	return nil
}

// largeSite measures each step on nodes that have just started, so that a peak is that step's own.
type largeSite struct {
	*run
	site *heliograph.Site
	load *workload.Load
	rows []report.Row
}

func largeBackup(ctx context.Context, b *bench) error {
	keys := b.scaled(5 << 30 / objectBytes)
	var steps []report.Row
	_, err := b.compare(ctx, onSite("Backups", func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		s := &largeSite{run: r, site: site, load: workload.New(site, workload.Work{Values: workload.RandomValues(objectBytes)})}
		err := s.load.Fill(ctx, keys)
		if err == nil {
			err = s.takeSteps(ctx)
		}
		steps = s.rows
		return report.Round{}, err
	}))
	if err != nil {
		return err
	}
	b.say("The site has %d keys of %d KiB, which do not compress. The command of a site's restore is its node.", keys, objectBytes>>10)
	b.table(steps, stepSeconds, primaryMemory, mirrorMemory, commandMemory)
	var checks []report.Check
	for _, row := range steps {
		checks = append(checks, report.Value(row, primaryMemory, report.AtMost(400)), report.Value(row, commandMemory, report.AtMost(400)))
	}
	b.checks(checks...)
	return nil
}

func (s *largeSite) takeSteps(ctx context.Context) error {
	backup, archive := filepath.Join(s.dir, "backup"), filepath.Join(s.dir, "archive")
	command := func(args ...string) func(context.Context) (uint64, error) { return s.site.Command(args...).Run }
	for _, step := range []struct {
		label string
		take  func(context.Context) (commandPeakBytes uint64, err error)
	}{
		{"backup", command("backup", backup)},
		{"verify", command("verify")},
		{"serve --restore-from, a backup", func(ctx context.Context) (uint64, error) { return s.restoreSite(ctx, backup) }},
		{"restore --tree, after a drop", func(ctx context.Context) (uint64, error) {
			if err := s.site.Client.DropTree(ctx, heliograph.TreeName); err != nil {
				return 0, err
			}
			peak, err := command("restore", backup, "--tree", heliograph.TreeName)(ctx)
			return peak, errors.Join(err, s.load.Verify(ctx, s.site, sampledWrites), os.Remove(backup))
		}},
		{"archive, to its first base", func(ctx context.Context) (uint64, error) {
			running, err := s.startArchive(ctx, s.site, archive)
			defer running.Kill()
			if err != nil {
				return 0, err
			}
			return running.PeakMemoryBytes()
		}},
		{"serve --restore-from, an archive", func(ctx context.Context) (uint64, error) { return s.restoreSite(ctx, archive) }},
	} {
		if err := s.measureStep(ctx, step.label, step.take); err != nil {
			return fmt.Errorf("%s: %w", step.label, err)
		}
	}
	return nil
}

func (s *largeSite) measureStep(ctx context.Context, label string, take func(context.Context) (uint64, error)) error {
	s.note("%s", label)
	s.site.KillNodes()
	if err := s.site.StartNodes(); err != nil {
		return err
	}
	if _, err := s.site.AwaitHealthy(ctx); err != nil {
		return err
	}
	began := time.Now()
	peak, err := take(ctx)
	figures := report.Round{stepSeconds: time.Since(began).Seconds(), commandMemory: float64(peak) / mebibyte}
	s.rows = append(s.rows, report.Row{Label: label, Rounds: []report.Round{figures}})
	return errors.Join(err, inspect(ctx, s.site, figures))
}

// restoreSite founds a site of one, and reads some of the keys back.
func (s *largeSite) restoreSite(ctx context.Context, source string) (peakBytes uint64, err error) {
	api, err := process.FreeAddresses(1)
	if err != nil {
		return 0, err
	}
	dir := filepath.Join(s.dir, "restored")
	node := s.site.Command("serve", "--dir", dir, "--api", api[0], "--restore-from", source)
	defer os.RemoveAll(dir)
	defer node.Kill()
	for err = node.Start(); err == nil; {
		if client, notYet := kv.Dial(ctx, kv.ClientConfig{Endpoints: api}); notYet == nil {
			defer client.Close()
			peakBytes, err = node.PeakMemoryBytes()
			return peakBytes, errors.Join(err, s.load.Verify(ctx, heliograph.Trees{client.Tree(heliograph.TreeName)}, sampledWrites))
		}
		_, err = node.PeakMemoryBytes() // It fails once the process has ended.
		err = errors.Join(err, ctx.Err())
	}
	return 0, err
}
