package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

type writesScenario struct {
	Writers    []int         `help:"Numbers of concurrent writers to measure." default:"1,16,256"`
	Values     string        `help:"What to write: ${enum}." enum:"random,artworks,birdstrikes,earthquakes" default:"random"`
	ValueBytes uint16        `help:"The size of a random value." default:"256"`
	Rounds     int           `help:"Rounds for each number of writers, each on a new site." default:"5"`
	WarmUp     time.Duration `help:"How long a round writes before it measures." default:"1s"`
	Duration   time.Duration `help:"How long a round measures." default:"10s"`
}

func (s *writesScenario) Validate() error {
	if s.Rounds < 1 || s.Duration <= 0 || len(s.Writers) == 0 || slices.Min(s.Writers) < 1 {
		return errors.New("--rounds, --duration and --writers must be above 0")
	}
	return nil
}

func (s *writesScenario) Run(ctx context.Context, b *bench) (err error) {
	values, label := workload.RandomValues(int(s.ValueBytes)), fmt.Sprintf("%d random bytes", s.ValueBytes)
	if s.Values != "random" {
		label = s.Values
		if values, err = workload.FileValues(filepath.Join("testdata", s.Values+".jsonl")); err != nil {
			return err
		}
	}

	// Rounds are the outer loop, so that a slow minute of the machine touches every row alike.
	rows := make([]struct{ rate, p50, p99 []float64 }, len(s.Writers))
	for round := 1; round <= s.Rounds; round++ {
		for i, writers := range s.Writers {
			var figures workload.Figures
			if err := b.withSite(ctx, func(site *heliograph.Site) (err error) {
				figures, err = s.round(ctx, site, values, writers)
				return err
			}); err != nil {
				return err
			}
			b.note("round %d, %d writers: %.0f writes/s", round, writers, figures.PerSecond)
			row := &rows[i]
			row.rate = append(row.rate, figures.PerSecond)
			row.p50 = append(row.p50, millis(figures.P50))
			row.p99 = append(row.p99, millis(figures.P99))
		}
	}

	fmt.Fprintf(b.results, "%d nodes; keys of %d bytes; values: %s. Median (least–most) of %d rounds of %s.\n\n",
		b.nodes, workload.KeyBytes, label, s.Rounds, s.Duration)
	b.header("Writers", "Writes/s", "p50, ms", "p99, ms")
	for i, row := range rows {
		b.row(fmt.Sprint(s.Writers[i]), spread(row.rate, 0), spread(row.p50, 2), spread(row.p99, 2))
	}
	return nil
}

func (s *writesScenario) round(ctx context.Context, store system, values workload.Values, writers int) (workload.Figures, error) {
	load := workload.New(store, values)
	from := time.Now().Add(s.WarmUp)
	stop := load.Start(ctx, writers)
	err := workload.Sleep(ctx, s.WarmUp+s.Duration)
	stop()
	if err != nil {
		return workload.Figures{}, err
	}
	return load.Measure(from, from.Add(s.Duration)), errors.Join(noFailures(load), load.Verify(ctx))
}
