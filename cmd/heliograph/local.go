package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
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
	Nodes  int    `default:"3" help:"How many nodes in a site, from 1 to 7. The last of 3, 5 or 7 is a witness."`
	Sites  int    `default:"1" help:"How many sites, from 1 to 4. Each is linked to every other."`
	Dir    string `help:"Where to keep the nodes' data and logs. Default: a temporary directory, removed at the end."`
	Port   int    `default:"7400" help:"The first node's API port. The others follow it."`
	Preset string `enum:"default,lan,wan" default:"default" help:"The nodes' timings: ${enum}."`
	Etcd   bool   `env:"-" help:"Have the data nodes speak etcd's protocol too."`
}

func (c *localCommand) Validate() error {
	if c.Nodes < 1 || c.Nodes > 7 {
		return fmt.Errorf("--nodes must be from 1 to 7, not %d", c.Nodes)
	}
	if c.Sites < 1 || c.Sites > len(siteNames) {
		return fmt.Errorf("--sites must be from 1 to %d, not %d", len(siteNames), c.Sites)
	}
	if highest := math.MaxUint16 - c.Sites*c.Nodes + 1; c.Port < 1 || c.Port > highest {
		return fmt.Errorf("--port must be from 1 to %d, not %d", highest, c.Port)
	}
	return nil
}

func (c *localCommand) Run(ctx context.Context) error {
	config := localsite.Config{Dir: c.Dir, Nodes: c.Nodes, Port: c.Port, Etcd: c.Etcd, Flags: []string{"--preset=" + c.Preset}}
	return withLocalSites(ctx, config, c.Sites, func(ctx context.Context, sites []settledSite) error {
		for _, site := range sites {
			c.introduce(site)
		}
		c.suggest(sites[0], sites[len(sites)-1])
		var minders sync.WaitGroup
		for _, site := range sites {
			for _, node := range site.Nodes {
				label := node.Name
				if c.Sites > 1 {
					label += " of " + site.Name
				}
				minders.Go(func() { keepRunning(ctx, node, label) })
			}
		}
		minders.Wait()
		return nil
	})
}

func (c *localCommand) introduce(site settledSite) {
	fmt.Printf("The site %q is running, with %s. Its health is %q.\n\n", site.Name, count(c.Nodes, "node"), site.status.Health)
	roles := map[string]kv.Role{}
	for _, member := range site.status.Members {
		roles[member.Name] = member.Role
	}
	table := newTable("NAME", "ROLE", "API", "PID", "PEER ADDRESS", "LOG")
	for _, node := range site.Nodes {
		table.row(node.Name, string(roles[node.Name]), node.API, fmt.Sprint(node.Process().Pid), node.Peer, node.LogFile)
	}
	table.Flush()

	// A mirror's page stays up when the primary is killed.
	host := site.Node(site.status.Primary)
	if i := slices.IndexFunc(site.Nodes, func(n *localsite.Node) bool { return roles[n.Name] == kv.RoleMirror }); i >= 0 {
		host = site.Nodes[i]
	}
	fmt.Printf("\nDashboard: http://%s/\n\n", host.API)
}

// suggest prints commands that write at one site and read at another, or the same.
func (c *localCommand) suggest(writer, reader settledSite) {
	if c.Sites > 1 {
		fmt.Println("The sites are linked, and share every tree.")
	}
	fmt.Println("Try, in another terminal:")
	// Under "go run" no heliograph is on the PATH, so give the name that works.
	try := func(site settledSite, command string) {
		fmt.Printf("  %s %s --endpoints %s\n", os.Args[0], command, strings.Join(site.Endpoints(), ","))
	}
	try(writer, "put users ada hello")
	if c.Nodes >= 3 {
		fmt.Printf("  kill -9 %d  # the primary; it is started again after %s\n", writer.Node(writer.status.Primary).Process().Pid, restartDelay)
	}
	if c.Sites > 1 {
		try(writer, "link wait "+reader.Name)
	}
	try(reader, "get users ada")
	try(writer, "status")
	if endpoints := strings.Join(writer.EtcdEndpoints(), ","); c.Etcd {
		fmt.Printf("  etcdctl --endpoints %s put greeting hello\n", endpoints)
	}
	if c.Dir == "" {
		fmt.Println("\nCtrl-C stops the nodes and removes their data. Give --dir to keep it.")
	} else {
		fmt.Printf("\nCtrl-C stops the nodes. Their data stays in %s.\n", c.Dir)
	}
}

func keepRunning(ctx context.Context, node *localsite.Node, label string) {
	for {
		select {
		case <-node.Exited():
			fmt.Printf("%s stopped (%s). It starts again in %s.\n", label, node.Ending(), restartDelay)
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
		fmt.Printf("%s started again, with pid %d.\n", label, node.Process().Pid)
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
