package localsite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const pollInterval = 25 * time.Millisecond

// Config describes a site.
type Config struct {
	// Binary is the path of the heliograph command.
	Binary string
	// Name is the site's name. The default is "local".
	Name string
	// Dir gets a directory and a log file for each node.
	Dir string
	// Nodes is their number. If it is 3, 5 or 7, the last is a witness.
	Nodes int
	// Port is the first node's API port, and the others follow it. Zero picks
	// free ones. Peer ports are always picked.
	Port int
	// Etcd gives each data node a port for etcd's protocol, which is always picked.
	Etcd bool
	// Flags are added to each node's command line.
	Flags []string
}

// Site is a set of nodes that were founded together.
type Site struct {
	Name  string
	Nodes []*Node
}

// Start starts every node, and does not wait for them to serve.
func Start(config Config) (*Site, error) {
	site, err := Plan(config)
	if err != nil {
		return nil, err
	}
	for _, node := range site.Nodes {
		if err := node.Start(); err != nil {
			site.Stop()
			return nil, err
		}
	}
	return site, nil
}

// Plan gives each node its addresses and its command line, and starts none.
func Plan(config Config) (*Site, error) {
	if err := checkSize(config); err != nil {
		return nil, err
	}
	apiPort, peerPort, err := choosePorts(config)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}

	site := &Site{Name: cmp.Or(config.Name, "local")}
	var founders []string
	for i := range config.Nodes {
		dir := nodeDir(config, i)
		node := &Node{Name: filepath.Base(dir), API: Address(apiPort + i), Peer: Address(peerPort + i), Dir: dir, LogFile: dir + ".log"}
		site.Nodes = append(site.Nodes, node)
		founders = append(founders, node.Name+"="+node.Peer)
	}
	for i, node := range site.Nodes {
		role := "data"
		if i > 0 && i == config.Nodes-1 && config.Nodes%2 == 1 {
			role = "witness"
		}
		node.Binary = config.Binary
		node.Args = append([]string{
			"serve", "--stop-with-stdin", "--site=" + site.Name, "--name=" + node.Name, "--role=" + role,
			"--dir=" + node.Dir, "--api=" + node.API, "--listen=" + node.Peer, "--founders=" + strings.Join(founders, ","),
		}, config.Flags...)
		if config.Etcd && role == "data" {
			node.Etcd = Address(peerPort + config.Nodes + i)
			node.Args = append(node.Args, "--etcd="+node.Etcd)
		}
	}
	return site, nil
}

func nodeDir(config Config, i int) string { return filepath.Join(config.Dir, fmt.Sprint("n", i)) }

// checkSize refuses a directory that was used for another number of nodes. It
// counts logs, which remain when someone wipes a node to watch it being repaired.
func checkSize(config Config) error {
	before := 0
	for ; ; before++ {
		if _, err := os.Stat(nodeDir(config, before) + ".log"); err != nil {
			break
		}
	}
	if before != 0 && before != config.Nodes {
		return fmt.Errorf("%s holds a site that was started with --nodes %d; give that again, or another --dir", config.Dir, before)
	}
	return nil
}

// choosePorts leaves room after the peer ports for etcd's, if those are wanted.
func choosePorts(config Config) (api, peer int, err error) {
	picked := config.Nodes
	if config.Etcd {
		picked *= 2
	}
	if config.Port == 0 {
		api, err = FreePorts(config.Nodes + picked)
		return api, api + config.Nodes, err
	}
	release, err := hold(config.Port, config.Nodes)
	if err != nil {
		return 0, 0, fmt.Errorf("%w; stop what uses that port, or choose another --port", err)
	}
	defer release()
	peer, err = FreePorts(picked)
	return config.Port, peer, err
}

// Stop shuts every node down.
func (s *Site) Stop() {
	var stopping sync.WaitGroup
	for _, node := range s.Nodes {
		stopping.Go(node.Stop)
	}
	stopping.Wait()
}

// Endpoints lists the API address of every node.
func (s *Site) Endpoints() []string {
	var endpoints []string
	for _, node := range s.Nodes {
		endpoints = append(endpoints, node.API)
	}
	return endpoints
}

// EtcdEndpoints lists the addresses at which nodes speak etcd's protocol.
func (s *Site) EtcdEndpoints() (endpoints []string) {
	for _, node := range s.Nodes {
		if node.Etcd != "" {
			endpoints = append(endpoints, node.Etcd)
		}
	}
	return endpoints
}

// LinkTo shares every tree with another site, which must link to this one too.
func (s *Site) LinkTo(ctx context.Context, other *Site) error {
	client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: s.Endpoints()})
	if err != nil {
		return err
	}
	defer client.Close()
	link := kv.Link{Site: other.Name, Trees: []string{"*"}}
	for _, node := range other.Nodes {
		link.Addresses = append(link.Addresses, node.Peer)
	}
	return client.AddLink(ctx, link)
}

// Node returns the node of that name, or nil.
func (s *Site) Node(name string) *Node {
	for _, node := range s.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Settle waits until every node is ready under one primary, and the site is as
// healthy as its size allows. It returns the primary's status.
func (s *Site) Settle(ctx context.Context) (kv.Status, error) {
	var obstacle error
	for {
		for _, node := range s.Nodes {
			select {
			case <-node.Exited():
				return kv.Status{}, fmt.Errorf("%s stopped: %s", node.Name, node.Ending())
			default:
			}
		}
		status, err := s.settled(ctx)
		if err == nil {
			return status, nil
		}
		if obstacle == nil || ctx.Err() == nil {
			obstacle = err
		}
		select {
		case <-ctx.Done():
			return kv.Status{}, fmt.Errorf("the site did not settle: %w (%w)", obstacle, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

func (s *Site) settled(ctx context.Context) (kv.Status, error) {
	best := kv.HealthProtected
	switch len(s.Nodes) {
	case 1:
		best = kv.HealthSingle
	case 2:
		best = kv.HealthDegraded
	}
	var primary kv.Status
	var term uint64
	for i, node := range s.Nodes {
		status, err := node.Status(ctx)
		switch {
		case err != nil:
			return primary, err
		case status.Health != best:
			return primary, fmt.Errorf("%s finds it %s: %s", node.Name, status.Health, status.Reason)
		case !status.Ready || i > 0 && status.Term != term:
			return primary, fmt.Errorf("%s is not ready", node.Name)
		case status.Role == kv.RolePrimary:
			primary = status
		}
		term = status.Term
	}
	if primary.Name == "" {
		return primary, errors.New("it has no primary")
	}
	return primary, nil
}

// Successor waits until a node other than the former primary serves as
// primary. It never asks the former one, which may be dead or frozen.
func (s *Site) Successor(ctx context.Context, former *Node) (*Node, error) {
	for {
		for _, node := range s.Nodes {
			if node == former {
				continue
			}
			if status, err := node.Status(ctx); err == nil && status.Role == kv.RolePrimary && status.Health != kv.HealthUnavailable {
				return node, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("no node took over from %s: %w", former.Name, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}
