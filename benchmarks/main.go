// Command benchmarks measures real Heliograph processes on one Linux machine.
// Run it from its own folder:
//
//	go run . writes     rate and latency
//	go run . failover   the gap in writes when the primary is killed, frozen or replaced
//	go run . seed       filling a wiped mirror under load
//
// Package workload makes the load and the figures, and knows no store. Package
// heliograph starts and steers this one. The scenarios here join the two.
// Results go to standard output as Markdown tables, and progress to standard error.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
)

type commandLine struct {
	Binary string   `help:"The heliograph command to run, instead of building it." type:"existingfile"`
	Dir    string   `help:"Where the nodes keep their data meanwhile. It should be a real disk: syncs to a tmpfs are free. The default is the temporary directory." type:"existingdir"`
	Nodes  int      `help:"Nodes in the site; the last of several is a witness." enum:"1,3,5,7" default:"3"`
	Flag   []string `help:"A flag for each node, to measure other settings than the defaults: --flag=--preset=lan." sep:"none"`

	Writes   writesScenario   `cmd:"" help:"Measure the rate and latency of writes."`
	Failover failoverScenario `cmd:"" help:"Measure how long writes pause when the primary changes."`
	Seed     seedScenario     `cmd:"" help:"Wipe a mirror of a full site, and measure its seeding under load."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, results, progress io.Writer) error {
	var line commandLine
	command, err := kong.Must(&line, kong.Name("benchmarks"), kong.BindFor(ctx)).Parse(args)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(line.Dir, "heliograph-benchmark-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if line.Binary == "" {
		if line.Binary, err = heliograph.Build(ctx, scratch); err != nil {
			return err
		}
	}
	return command.Run(&bench{
		binary: line.Binary, scratch: scratch, nodes: line.Nodes, flags: line.Flag,
		results: results, progress: progress,
	})
}
