package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

const (
	// restartDelay is long enough to see the site go on without the node.
	restartDelay  = 3 * time.Second
	settleTimeout = time.Minute
)

type localCommand struct {
	Nodes  int    `default:"3" help:"How many nodes, from 1 to 7. The last of 3, 5 or 7 is a witness."`
	Dir    string `help:"Where to keep the nodes' data and logs. Default: a temporary directory, removed at the end."`
	Port   int    `default:"7400" help:"The first node's API port. The others follow it."`
	Preset string `enum:"default,lan,wan" default:"default" help:"The nodes' timings: ${enum}."`
}

func (c *localCommand) Validate() error {
	if c.Nodes < 1 || c.Nodes > 7 {
		return fmt.Errorf("--nodes must be from 1 to 7, not %d", c.Nodes)
	}
	if highest := math.MaxUint16 - c.Nodes + 1; c.Port < 1 || c.Port > highest {
		return fmt.Errorf("--port must be from 1 to %d, not %d", highest, c.Port)
	}
	return nil
}

func (c *localCommand) Run(ctx context.Context) error {
	config := localsite.Config{Dir: c.Dir, Nodes: c.Nodes, Port: c.Port, Flags: []string{"--preset=" + c.Preset}}
	return withLocalSite(ctx, config, func(ctx context.Context, site *localsite.Site, status kv.Status) error {
		c.introduce(site, status)
		var minders sync.WaitGroup
		for _, node := range site.Nodes {
			minders.Go(func() { keepRunning(ctx, node) })
		}
		minders.Wait()
		return nil
	})
}

// withLocalSite starts a site, runs use once it has settled, and cleans up.
// With no config.Dir it uses a temporary one.
func withLocalSite(ctx context.Context, config localsite.Config, use func(context.Context, *localsite.Site, kv.Status) error) (err error) {
	// A closed terminal or pipe would otherwise end the process before it has cleaned up.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE)

	if config.Binary, err = os.Executable(); err != nil {
		return err
	}
	if config.Dir == "" {
		if config.Dir, err = os.MkdirTemp("", "heliograph-"); err != nil {
			return err
		}
		defer os.RemoveAll(config.Dir)
	}
	site, err := localsite.Start(config)
	if err != nil {
		return err
	}
	defer site.Stop()
	starting, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	status, err := site.Settle(starting)
	if err != nil {
		return err
	}
	return use(ctx, site, status)
}

func (c *localCommand) introduce(site *localsite.Site, status kv.Status) {
	fmt.Printf("A site of %s is running. Its health is %q.\n\n", count(c.Nodes, "node"), status.Health)
	roles := map[string]kv.Role{}
	for _, member := range status.Members {
		roles[member.Name] = member.Role
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tAPI\tPID\tPEER ADDRESS\tLOG")
	for _, node := range site.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", node.Name, roles[node.Name], node.API, node.Process().Pid, node.Peer, node.LogFile)
	}
	table.Flush()

	primary := site.Node(status.Primary)
	fmt.Printf("\nStatus: %s\n\nTry, in another terminal:\n", primary.StatusURL())
	// Under "go run" no heliograph is on the PATH, so give the name that works.
	try := func(command string) {
		fmt.Printf("  %s %s --endpoints %s\n", os.Args[0], command, strings.Join(site.Endpoints(), ","))
	}
	try("put users ada hello")
	if c.Nodes >= 3 {
		fmt.Printf("  kill -9 %d  # the primary; it is started again after %s\n", primary.Process().Pid, restartDelay)
	}
	try("get users ada")
	try("status")
	if c.Dir == "" {
		fmt.Println("\nCtrl-C stops the site and removes its data. Give --dir to keep it.")
	} else {
		fmt.Printf("\nCtrl-C stops the site. Its data stays in %s.\n", c.Dir)
	}
}

func keepRunning(ctx context.Context, node *localsite.Node) {
	for {
		select {
		case <-node.Exited():
			fmt.Printf("%s stopped (%s). It starts again in %s.\n", node.Name, node.Ending(), restartDelay)
		case <-ctx.Done():
			return
		}
		if sleep(ctx, restartDelay) != nil {
			return
		}
		if err := node.Start(); err != nil {
			fmt.Fprintln(os.Stderr, "heliograph:", err)
			continue
		}
		fmt.Printf("%s started again, with pid %d.\n", node.Name, node.Process().Pid)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
