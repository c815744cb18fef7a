package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

const fillWriters = 256

type seedScenario struct {
	Mebibytes  int           `help:"How much to store before the mirror is wiped." default:"1024"`
	ValueBytes uint16        `help:"The size of each random value." default:"1024"`
	Writers    int           `help:"Concurrent writers during the seeding." default:"16"`
	Timeout    time.Duration `help:"How long the seeding may take." default:"10m"`
}

func (s *seedScenario) Validate() error {
	if s.Mebibytes < 1 || s.Writers < 1 {
		return errors.New("--mebibytes and --writers must be above 0")
	}
	return nil
}

func (s *seedScenario) Run(ctx context.Context, b *bench) error {
	if b.nodes < 3 {
		return errors.New("seeding needs --nodes 3 or more")
	}
	return b.withSite(ctx, func(site *heliograph.Site) error {
		load := workload.New(site, workload.RandomValues(int(s.ValueBytes)))
		b.note("storing %d MiB", s.Mebibytes)
		if err := s.fill(ctx, load); err != nil {
			return err
		}
		if _, err := site.AwaitHealthy(ctx); err != nil {
			return err
		}
		stop := load.Start(ctx, s.Writers)
		defer stop()
		seeded, err := s.reseed(ctx, b, site)
		if err != nil {
			return err
		}
		stop()

		fmt.Fprintf(b.results, "%d nodes; %d MiB in values of %d random bytes; %d writers meanwhile.\n\n", b.nodes, s.Mebibytes, s.ValueBytes, s.Writers)
		if err := seeded.print(b, site, load); err != nil {
			return err
		}
		b.note("reading every write back from the new copy")
		if err := site.HandOver(ctx, seeded.mirror.Name); err != nil {
			return err
		}
		return errors.Join(noFailures(load), load.Verify(ctx))
	})
}

func (s *seedScenario) fill(ctx context.Context, load *workload.Load) error {
	defer load.Start(ctx, fillWriters)()
	for load.Acknowledged()*(workload.KeyBytes+int(s.ValueBytes)) < s.Mebibytes<<20 {
		if err := errors.Join(workload.Sleep(ctx, 10*time.Millisecond), noFailures(load)); err != nil {
			return err
		}
	}
	return nil
}

// seeding is what was seen between a mirror's wipe and the site's return to health.
type seeding struct {
	primary, mirror *heliograph.Node
	from, to        time.Time
	elections       uint64
	// progress holds each different count of sent bytes that the status showed.
	progress map[uint64]bool
}

func (s *seedScenario) reseed(ctx context.Context, b *bench, site *heliograph.Site) (*seeding, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	primary, err := site.Healthy(ctx)
	if err != nil {
		return nil, err
	}
	before, err := primary.Status(ctx)
	if err != nil {
		return nil, err
	}
	seen := &seeding{primary: primary, mirror: site.Mirror(primary), progress: map[uint64]bool{}}
	b.note("wiping %s", seen.mirror.Name)
	if err := seen.mirror.Wipe(); err != nil {
		return nil, err
	}
	seen.from = time.Now()
	if err := seen.mirror.Start(); err != nil {
		return nil, err
	}
	for {
		_, obstacle := site.Healthy(ctx)
		status, err := primary.Status(ctx)
		if err != nil {
			return nil, errors.Join(obstacle, err)
		}
		if obstacle == nil {
			seen.to, seen.elections = time.Now(), status.Term-before.Term
			return seen, nil
		}
		for _, member := range status.Members {
			if member.Seeding != nil {
				seen.progress[member.Seeding.SentBytes] = true
			}
		}
		if err := workload.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, errors.Join(obstacle, err)
		}
	}
}

func (s *seeding) print(b *bench, site *heliograph.Site, load *workload.Load) error {
	figures := load.Measure(s.from, s.to)
	b.header("Figure", "Value")
	b.row("From the empty start to `protected`", fmt.Sprintf("%.1f s", s.to.Sub(s.from).Seconds()))
	b.row("Elections", fmt.Sprint(s.elections))
	b.row("Steps of progress seen in the status", fmt.Sprint(len(s.progress)))
	b.row("Writes meanwhile", fmt.Sprintf("%.0f/s; p99 %.1f ms; longest %.0f ms", figures.PerSecond, millis(figures.P99), millis(figures.Longest)))
	for _, node := range site.Nodes {
		peak, err := node.PeakMemoryBytes()
		if err != nil {
			return err
		}
		part := map[*heliograph.Node]string{s.primary: " (the primary, filling included)", s.mirror: " (seeded)"}[node]
		b.row("Peak resident memory of "+node.Name+part, fmt.Sprintf("%d MiB", peak>>20))
	}
	return nil
}
