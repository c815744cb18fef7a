package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
)

// bench is what a benchmark is given.
type bench struct {
	settings
	name, scratch     string
	ownProfiler       string
	results, progress io.Writer
	// release1Binary builds it on first use.
	release1Binary func() (string, error)
}

// trial is a row of a table: something to measure once in each round.
type trial struct {
	label string
	// peer is empty for Heliograph.
	peer    string
	measure func(context.Context, *run) (report.Round, error)
}

// run is one trial in one round. Its directory and what it starts end with it.
type run struct {
	*bench
	trial
	round   int
	dir     string
	closers []func()
}

// compare runs the trials one after another in each round, so that a slow minute of
// the machine touches them alike. Every other round goes backward. It returns a row for each.
func (b *bench) compare(ctx context.Context, trials ...trial) ([]report.Row, error) {
	rows := make([]report.Row, len(trials))
	for round := 1; round <= b.Rounds; round++ {
		order := slices.All(trials)
		if round%2 == 0 {
			order = slices.Backward(trials)
		}
		for i, t := range order {
			if t.peer != "" && !slices.Contains(b.Peers, t.peer) || !strings.Contains(t.label, b.Only) {
				continue
			}
			b.note("%s, round %d of %d: %s", b.name, round, b.Rounds, t.label)
			figures, err := (&run{bench: b, trial: t, round: round}).do(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", t.label, err)
			}
			rows[i] = report.Row{Label: t.label, Rounds: append(rows[i].Rounds, figures)}
		}
	}
	return rows, nil
}

func (r *run) do(ctx context.Context) (figures report.Round, err error) {
	if r.dir, err = os.MkdirTemp(r.scratch, "run-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(r.dir)
	debug.FreeOSMemory() // The last run's garbage is not this one's to collect.
	figures, err = r.measure(ctx, r)
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
	if err != nil && ctx.Err() == nil {
		logs, _ := filepath.Glob(filepath.Join(r.dir, "*.log"))
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			r.note("%s ends:\n%s", filepath.Base(path), log[max(0, len(log)-2000):])
		}
	}
	return figures, err
}

// step returns the run under another label, so that a part of it has profiles of its own.
func (r *run) step(name string) *run {
	part := *r
	part.label += " " + name
	return &part
}

func (r *run) atEnd(closer func()) { r.closers = append(r.closers, closer) }

func (b *bench) scaled(count int) int { return max(1, int(float64(count)*b.Scale)) }

// say prints a paragraph of the results.
func (b *bench) say(format string, args ...any) { fmt.Fprintf(b.results, format+"\n\n", args...) }

func (b *bench) note(format string, args ...any) { fmt.Fprintf(b.progress, format+"\n", args...) }

func (b *bench) table(rows []report.Row, figures ...report.Figure) {
	report.Table(b.results, rows, figures...)
}

func (b *bench) checks(checks ...report.Check) { report.Checks(b.results, checks) }
