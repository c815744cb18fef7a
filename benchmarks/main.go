// Command benchmarks measures Heliograph beside etcd, NATS and dragonboat, on
// one Linux machine. Run it from its own folder; README.md has the method.
//
// Package workload makes the load and the figures, and knows no store. Each
// store has a package that starts and steers it. The benchmarks here join the
// two. Results go to standard output as Markdown, and progress to standard error.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
)

type settings struct {
	Names []string `arg:"" optional:"" name:"benchmark" default:"peers" help:"Benchmarks, or groups of them. Default: ${default}."`

	Rounds   int           `placeholder:"N" help:"How often to measure each row. Default: the benchmark's own."`
	Duration time.Duration `placeholder:"DURATION" help:"How long to measure each time. Default: the benchmark's own."`
	Scale    float64       `default:"1" help:"A factor on the numbers of stored keys, trees and watchers."`
	Peers    []string      `enum:"etcd,nats,dragonboat,release1,none" default:"etcd,nats,dragonboat,release1" help:"What to run beside Heliograph: ${enum}."`
	Values   []string      `enum:"random,records" default:"records" help:"What to write, where a benchmark has the choice: ${enum}."`
	Only     string        `placeholder:"TEXT" help:"Run only the rows whose label has this text."`

	Profile string   `type:"path" placeholder:"DIR" help:"Write Heliograph's CPU and allocation profiles here. This slows it."`
	Binary  string   `type:"existingfile" placeholder:"FILE" help:"The heliograph command to run, instead of building it."`
	Flag    []string `sep:"none" help:"A flag for each Heliograph server, to measure other settings than the defaults: --flag=--preset=lan."`
	Dir     string   `type:"existingdir" help:"Where the stores keep their data meanwhile. It should be a real disk: syncs to a tmpfs are free. Default: the temporary directory."`
}

func (s *settings) Validate() error {
	if s.Rounds < 0 || s.Duration < 0 || s.Scale <= 0 {
		return errors.New("--rounds, --duration and --scale must be above 0")
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func execute(ctx context.Context, args []string, results, progress io.Writer) error {
	b := &bench{results: results, progress: progress}
	if _, err := kong.Must(&b.settings, kong.Name("benchmarks"), kong.Description(describeCatalog())).Parse(args); err != nil {
		return err
	}
	chosen, err := choose(b.Names)
	if err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.Dir, "heliograph-benchmark-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.Binary == "" {
		if b.Binary, err = heliograph.Build(ctx, b.scratch); err != nil {
			return err
		}
	}
	b.release1Binary = sync.OnceValues(func() (string, error) { return heliograph.BuildRelease1(ctx, b.scratch) })
	if b.Profile != "" {
		stop, err := b.serveProfiles()
		if err != nil {
			return err
		}
		defer stop()
	}
	machine, err := describeMachine(b.scratch)
	if err != nil {
		return err
	}
	b.say("`%s`", strings.Join(append([]string{"go run ."}, args...), " "))
	b.say("%s Each figure is the median of its rounds, and then their range.", machine)

	// One benchmark's failure need not cost the others' results.
	var failures []error
	for _, next := range chosen {
		own, began := *b, time.Now()
		own.name, own.Rounds, own.Duration = next.name, cmp.Or(b.Rounds, next.rounds), cmp.Or(b.Duration, next.duration)
		b.say("## %s: %s", next.name, next.about)
		if err := next.run(ctx, &own); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			b.say("**Failed:** %v", err)
			failures = append(failures, fmt.Errorf("%s: %w", next.name, err))
		}
		b.note("%s took %s", next.name, time.Since(began).Round(time.Second))
	}
	return errors.Join(failures...)
}
