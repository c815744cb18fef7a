package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/writeload"
)

type drillCommand struct {
	Duration time.Duration `default:"10s" help:"How long to write. The primary is killed after a third, and started again after two."`
	Writers  int           `default:"16" help:"How many writers."`
}

func (c *drillCommand) Validate() error {
	if c.Duration <= 0 || c.Duration > 10*time.Minute {
		return fmt.Errorf("--duration must be above 0s and at most 10m, not %s", c.Duration)
	}
	if c.Writers < 1 || c.Writers > 10_000 {
		return fmt.Errorf("--writers must be from 1 to 10000, not %d", c.Writers)
	}
	return nil
}

func (c *drillCommand) Run(ctx context.Context) error {
	return withLocalSites(ctx, localsite.Config{Nodes: 3}, 1, func(ctx context.Context, sites []settledSite) error {
		return c.drill(ctx, sites[0].Site, sites[0].status)
	})
}

func (c *drillCommand) drill(ctx context.Context, site *localsite.Site, status kv.Status) error {
	ctx, cancel := context.WithTimeout(ctx, c.Duration+2*settleTimeout)
	defer cancel()
	client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: site.Endpoints()})
	if err != nil {
		return err
	}
	defer client.Close()

	fmt.Printf("Started a primary, a mirror and a witness. Writing for %s with %s.\n", c.Duration, count(c.Writers, "writer"))
	load := writeload.Start(ctx, client.Tree("drill"), c.Writers)
	defer load.Stop()
	downtime, err := c.killAndRestart(ctx, site, site.Node(status.Primary), load)
	if err != nil {
		return err
	}
	outcome := load.Stop()
	if status, err = site.Settle(ctx); err != nil {
		return err
	}
	lost, err := load.Lost(ctx)
	if err != nil {
		return fmt.Errorf("read the writes back: %w", err)
	}

	fmt.Printf("\nDowntime:      %.1f ms\nAcknowledged:  %d\nFailed:        %d\nLost:          %d\nHealth:        %s\n",
		downtime.Seconds()*1000, outcome.Acknowledged, outcome.Failed, lost, status.Health)
	if outcome.Failed > 0 {
		fmt.Println("First failure:", outcome.FirstFailure)
	}
	if lost > 0 {
		return errors.New("acknowledged writes were lost; this is a bug, please report it")
	}
	return nil
}

// killAndRestart returns the longest gap in acknowledgements around the kill.
func (c *drillCommand) killAndRestart(ctx context.Context, site *localsite.Site, primary *localsite.Node, load *writeload.Load) (time.Duration, error) {
	if err := sleep(ctx, c.Duration/3); err != nil {
		return 0, err
	}
	load.TakeLongestGap()
	primary.Kill()
	fmt.Printf("Killed %s, the primary, with SIGKILL.\n", primary.Name)
	if err := load.Await(ctx, 1); err != nil {
		return 0, fmt.Errorf("writes did not resume: %w", err)
	}
	downtime := load.TakeLongestGap()
	successor, err := site.Successor(ctx, primary)
	if err != nil {
		return 0, err
	}
	fmt.Printf("%s took over.\n", successor.Name)

	if err := sleep(ctx, c.Duration/3); err != nil {
		return 0, err
	}
	if err := primary.Start(); err != nil {
		return 0, err
	}
	fmt.Printf("Started %s again.\n", primary.Name)
	return downtime, sleep(ctx, c.Duration/3)
}
