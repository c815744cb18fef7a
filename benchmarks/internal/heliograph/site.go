package heliograph

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/plainhttp"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	nodes   = 3
	witness = nodes - 1
)

// Node is one server.
type Node struct {
	process.Process
	Dir string
	// API is where clients connect, and Peer is where other nodes do.
	API, Peer string
	// Etcd is where it speaks etcd's protocol, if it was started to.
	Etcd string
}

// Wipe kills the node and removes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.Dir)
}

// Site is three processes, called through the Go client.
type Site struct {
	Trees
	Name   string
	Nodes  []*Node
	Client *kv.Client

	primary   *Node
	firstTerm uint64
}

// Start founds a site in dir, and waits until it is protected.
func Start(ctx context.Context, binary, dir, name string, flags ...string) (*Site, error) {
	site, err := plan(binary, dir, name, flags)
	if err != nil {
		return nil, err
	}
	if err := site.open(ctx); err != nil {
		site.Close()
		return nil, err
	}
	return site, nil
}

// plan returns a site whose nodes have not started.
func plan(binary, dir, name string, flags []string) (*Site, error) {
	addresses, err := process.FreeAddresses(3 * nodes)
	if err != nil {
		return nil, err
	}
	site := &Site{Name: name}
	var founders []string
	for i := range nodes {
		node := &Node{API: addresses[3*i], Peer: addresses[3*i+1], Etcd: addresses[3*i+2]}
		node.Name = fmt.Sprint(name, i)
		node.Dir = filepath.Join(dir, node.Name)
		node.LogFile = node.Dir + ".log"
		site.Nodes, founders = append(site.Nodes, node), append(founders, node.Name+"="+node.Peer)
	}
	for _, node := range site.Nodes {
		node.Command = append([]string{
			binary, "serve", "--site", name, "--name", node.Name, "--dir", node.Dir, "--api", node.API, "--founders", strings.Join(founders, ","),
		}, flags...)
	}
	site.Witness().Command = append(site.Witness().Command, "--role", "witness")
	return site, nil
}

func (s *Site) open(ctx context.Context) (err error) {
	if err := s.StartNodes(); err != nil {
		return err
	}
	if _, err := s.AwaitHealthy(ctx); err != nil {
		return err
	}
	if s.Client, err = s.Dial(ctx); err != nil {
		return err
	}
	s.Trees = Trees{s.Client.Tree(TreeName)}
	s.firstTerm, err = s.term(ctx)
	return err
}

// Dial returns another client.
func (s *Site) Dial(ctx context.Context) (*kv.Client, error) {
	return kv.Dial(ctx, kv.ClientConfig{Endpoints: s.endpoints()})
}

func (s *Site) endpoints() (all []string) {
	for _, node := range s.Nodes {
		all = append(all, node.API)
	}
	return all
}

// Command returns one of the program's other commands, aimed at the site. It has not started.
func (s *Site) Command(args ...string) *process.Process {
	first := s.Nodes[0]
	return &process.Process{
		Name: args[0], Command: append([]string{first.Command[0]}, args...), Env: []string{"HELIOGRAPH_ENDPOINTS=" + strings.Join(s.endpoints(), ",")},
		LogFile: filepath.Join(filepath.Dir(first.Dir), args[0]+".log"),
	}
}

// StartNodes starts every node, and does not wait.
func (s *Site) StartNodes() error {
	for _, node := range s.Nodes {
		if err := node.Start(); err != nil {
			return err
		}
	}
	return nil
}

// KillNodes kills every node.
func (s *Site) KillNodes() {
	for _, node := range s.Nodes {
		node.Kill()
	}
}

// Close closes the client and kills every node.
func (s *Site) Close() {
	if s.Client != nil {
		s.Client.Close()
	}
	s.KillNodes()
}

// Processes lists the nodes.
func (s *Site) Processes() (all []*process.Process) {
	for _, node := range s.Nodes {
		all = append(all, &node.Process)
	}
	return all
}

// Primary is the node that was last seen to be that.
func (s *Site) Primary() *Node { return s.primary }

// Mirror is the other data node.
func (s *Site) Mirror() *Node {
	if s.primary == s.Nodes[0] {
		return s.Nodes[1]
	}
	return s.Nodes[0]
}

// Witness is the node with no data.
func (s *Site) Witness() *Node { return s.Nodes[witness] }

// HandOver makes a planned failover.
func (s *Site) HandOver(ctx context.Context) error {
	_, err := s.Client.Failover(ctx, "")
	return err
}

// HTTPSite is a site that is written to with plain requests to its primary.
type HTTPSite struct {
	*Site
	http plainhttp.Client
}

// OverHTTP takes the site over.
func (s *Site) OverHTTP() *HTTPSite { return &HTTPSite{s, plainhttp.Client{Address: s.primary.API}} }

// Put writes one key, which must need no escaping.
func (h *HTTPSite) Put(_ context.Context, key string, value []byte) error {
	return h.http.Do(http.MethodPut, "/v1/trees/"+TreeName+"/keys/"+key, value)
}

// Close closes the connections, and the site.
func (h *HTTPSite) Close() {
	h.http.Close()
	h.Site.Close()
}
