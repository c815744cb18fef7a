// Package heliograph runs Heliograph for the benchmarks: real processes on
// their default settings, driven through the Go client.
package heliograph

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Build compiles the command into dir, from the source that this module's
// client comes from, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	source, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/heliograph-kv/heliograph").Output()
	if err != nil {
		return "", fmt.Errorf("find Heliograph's source: %w; run this in the benchmarks folder, or give --binary", err)
	}
	binary := filepath.Join(dir, "heliograph")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/heliograph")
	build.Dir = strings.TrimSpace(string(source))
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build heliograph: %w\n%s", err, output)
	}
	return binary, nil
}

// Node is one server.
type Node struct {
	process.Process
	dir, api string
	witness  bool
}

// Wipe kills the node and removes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.dir)
}

// Site is a running site and a client of it.
type Site struct {
	Nodes  []*Node
	client *kv.Client
	tree   *kv.Tree
}

// Start founds a site in dir, and waits until it is healthy. The last of 3, 5
// or 7 nodes is a witness.
func Start(ctx context.Context, binary, dir string, nodes int, flags ...string) (*Site, error) {
	addresses, err := process.FreeAddresses(2 * nodes)
	if err != nil {
		return nil, err
	}
	endpoints, peers := addresses[:nodes], addresses[nodes:]
	var founders []string
	for i, peer := range peers {
		founders = append(founders, fmt.Sprintf("n%d=%s", i, peer))
	}
	site := &Site{}
	for i, api := range endpoints {
		name := fmt.Sprint("n", i)
		node := &Node{dir: filepath.Join(dir, name), api: api, witness: i > 0 && i == nodes-1 && nodes%2 == 1}
		node.Name, node.LogFile = name, node.dir+".log"
		node.Command = append([]string{binary, "serve", "--name", name, "--dir", node.dir, "--api", api, "--founders", strings.Join(founders, ",")}, flags...)
		if node.witness {
			node.Command = append(node.Command, "--role", "witness")
		}
		site.Nodes = append(site.Nodes, node)
	}
	if err := site.open(ctx, endpoints); err != nil {
		site.Close()
		return nil, err
	}
	return site, nil
}

func (s *Site) open(ctx context.Context, endpoints []string) (err error) {
	for _, node := range s.Nodes {
		if err := node.Start(); err != nil {
			return err
		}
	}
	if _, err := s.AwaitHealthy(ctx); err != nil {
		return err
	}
	if s.client, err = kv.Dial(ctx, kv.ClientConfig{Endpoints: endpoints}); err != nil {
		return err
	}
	s.tree = s.client.Tree("benchmark")
	return nil
}

// Close kills every node.
func (s *Site) Close() {
	if s.client != nil {
		s.client.Close()
	}
	for _, node := range s.Nodes {
		node.Kill()
	}
}

// Put writes one key.
func (s *Site) Put(ctx context.Context, key string, value []byte) error {
	_, err := s.tree.Put(ctx, key, value)
	return err
}

// Scan visits every key.
func (s *Site) Scan(ctx context.Context, visit func(key string, value []byte)) error {
	for entry, err := range s.tree.Scan(ctx) {
		if err != nil {
			return err
		}
		visit(entry.Key, entry.Value)
	}
	return nil
}

// HandOver makes a planned failover to the named node, or to the best if the name is empty.
func (s *Site) HandOver(ctx context.Context, to string) error {
	_, err := s.client.Failover(ctx, to)
	return err
}
