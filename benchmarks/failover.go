package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

type failoverScenario struct {
	Faults  []string      `help:"What happens to the primary: ${enum}." enum:"kill,freeze,planned" default:"kill,freeze,planned"`
	Writers int           `help:"Concurrent writers." default:"16"`
	Rounds  int           `help:"Failovers of each kind, one after another on one site." default:"20"`
	Calm    time.Duration `help:"The least time for which the site is healthy before each; the most is twice that." default:"500ms"`
}

// fault is one way to lose a primary.
type fault struct {
	label  string
	cause  func(ctx context.Context, store system, primary *process.Process) error
	repair func(primary *process.Process) error
}

var faults = map[string]fault{
	"kill": {
		label: "SIGKILL",
		cause: func(_ context.Context, _ system, primary *process.Process) error {
			primary.Kill()
			return nil
		},
		repair: (*process.Process).Start,
	},
	"freeze": {
		label:  "SIGSTOP",
		cause:  func(_ context.Context, _ system, primary *process.Process) error { return primary.Freeze() },
		repair: (*process.Process).Thaw,
	},
	"planned": {
		label:  "planned",
		cause:  func(ctx context.Context, store system, _ *process.Process) error { return store.HandOver(ctx, "") },
		repair: func(*process.Process) error { return nil },
	},
}

func (s *failoverScenario) Validate() error {
	if s.Rounds < 1 || s.Writers < 1 || s.Calm <= 0 {
		return errors.New("--rounds, --writers and --calm must be above 0")
	}
	return nil
}

func (s *failoverScenario) Run(ctx context.Context, b *bench) error {
	if b.nodes < 3 {
		return errors.New("a failover needs --nodes 3 or more")
	}
	var rows [][]string
	for _, name := range s.Faults {
		if err := b.withSite(ctx, func(site *heliograph.Site) error {
			row, err := s.series(ctx, b, site, faults[name])
			rows = append(rows, row)
			return err
		}); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	fmt.Fprintf(b.results, "%d nodes; %d writers. Median (least–most) of %d failovers.\n\n", b.nodes, s.Writers, s.Rounds)
	b.header("Failover", "Gap in writes, ms", "Longest write, ms", "Failed writes", "Acknowledged, and all read back")
	for _, row := range rows {
		b.row(row...)
	}
	return nil
}

// series runs every round of one fault, and returns its row of the table.
func (s *failoverScenario) series(ctx context.Context, b *bench, store system, f fault) ([]string, error) {
	load := workload.New(store, workload.RandomValues(256))
	stop := load.Start(ctx, s.Writers)
	defer stop()
	var gaps, longest []float64
	for round := 1; round <= s.Rounds; round++ {
		figures, err := s.round(ctx, store, load, f)
		if err != nil {
			return nil, fmt.Errorf("round %d: %w", round, err)
		}
		b.note("%s %d: a gap of %.1f ms; the longest write took %.1f ms", f.label, round, millis(figures.LongestGap), millis(figures.Longest))
		gaps, longest = append(gaps, millis(figures.LongestGap)), append(longest, millis(figures.Longest))
	}
	stop()
	failed, first := load.Failures()
	if failed > 0 {
		b.note("the first write that failed: %v", first)
	}
	return []string{f.label, spread(gaps, 1), spread(longest, 1), fmt.Sprint(failed), fmt.Sprint(load.Acknowledged())}, load.Verify(ctx)
}

func (s *failoverScenario) round(ctx context.Context, store system, load *workload.Load, f fault) (workload.Figures, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+2*s.Calm)
	defer cancel()
	var none workload.Figures
	if _, err := store.AwaitHealthy(ctx); err != nil {
		return none, err
	}
	// A fixed wait would put every fault at the same point between two heartbeats.
	if err := workload.Sleep(ctx, s.Calm+rand.N(s.Calm)); err != nil {
		return none, err
	}
	primary, err := store.AwaitHealthy(ctx)
	if err != nil {
		return none, err
	}

	from := time.Now()
	if err := f.cause(ctx, store, primary); err != nil {
		return none, err
	}
	// A signal takes a moment to land, so only a write sent after the election surely ends the gap.
	if err := store.AwaitSuccessor(ctx, primary); err != nil {
		return none, err
	}
	if err := load.AwaitWrite(ctx); err != nil {
		return none, err
	}
	return load.Measure(from, time.Now()), f.repair(primary)
}
