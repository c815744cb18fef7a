package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

// system is all that the writes and failover scenarios ask of a running store.
type system interface {
	workload.Client
	// AwaitHealthy waits until the store could lose its primary, and returns that.
	AwaitHealthy(ctx context.Context) (*process.Process, error)
	// AwaitSuccessor waits until another process is the primary.
	AwaitSuccessor(ctx context.Context, former *process.Process) error
	// HandOver makes a planned failover; an empty name leaves the choice to the store.
	HandOver(ctx context.Context, to string) error
}

// bench is what the scenarios share.
type bench struct {
	binary, scratch   string
	nodes             int
	flags             []string
	results, progress io.Writer
}

// withSite runs use on a new site. If that fails, it shows how each node's log ends.
func (b *bench) withSite(ctx context.Context, use func(*heliograph.Site) error) error {
	dir, err := os.MkdirTemp(b.scratch, "site-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	site, err := heliograph.Start(ctx, b.binary, dir, b.nodes, b.flags...)
	if err == nil {
		err = use(site)
		site.Close()
	}
	if err != nil && ctx.Err() == nil {
		logs, _ := filepath.Glob(filepath.Join(dir, "*.log"))
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			b.note("%s ends:\n%s", filepath.Base(path), log[max(0, len(log)-2000):])
		}
	}
	return err
}

func (b *bench) note(format string, args ...any) { fmt.Fprintf(b.progress, format+"\n", args...) }

func (b *bench) header(columns ...string) {
	b.row(columns...)
	fmt.Fprintln(b.results, strings.Repeat("|---", len(columns))+"|")
}

func (b *bench) row(cells ...string) { fmt.Fprintln(b.results, "|", strings.Join(cells, " | "), "|") }

// spread prints the median of the rounds, and then their range.
func spread(rounds []float64, decimals int) string {
	s := workload.SpreadOf(rounds)
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, s.Median, decimals, s.Least, decimals, s.Most)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// noFailures is for scenarios whose figures mean nothing if a write fails.
func noFailures(load *workload.Load) error {
	if failed, first := load.Failures(); failed > 0 {
		return fmt.Errorf("%d writes failed; the first: %w", failed, first)
	}
	return nil
}
