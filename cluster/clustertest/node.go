package clustertest

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/memnet"
	"github.com/heliograph-kv/heliograph/cluster/internal/seams"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Node is a machine that runs one node. It stays the same across restarts.
type Node struct {
	site   *Site
	name   string
	config cluster.Config
	host   *memnet.Host
	// embedded is the latest run of the node.
	embedded atomic.Pointer[cluster.Node]

	// mu orders kills and starts, and guards what they change.
	mu      sync.Mutex
	disk    *disk
	process *memnet.Process
	// abort is nil while the machine is off.
	abort func()
}

// NewNode starts a site of one node, and returns that node.
func NewNode(t TB, options ...Option) *Node {
	t.Helper()
	return NewSite(t, append([]Option{Nodes(1)}, options...)...).nodes[0]
}

func newNode(site *Site, name string, host *memnet.Host) *Node {
	return &Node{site: site, name: name, host: host, disk: &disk{MemFS: vfs.NewCrashableMem()}}
}

func (n *Node) peerAddress() string { return n.name + "." + n.site.name + ".test:7500" }
func (n *Node) apiAddress() string  { return n.name + "." + n.site.name + ".test:7400" }

// Name returns the node's name within its site.
func (n *Node) Name() string { return n.name }

// Embedded returns the node as a program that embeds it has it. That handle, and
// every tree from it, stops for good at a kill: ask again after a restart.
func (n *Node) Embedded() *cluster.Node { return n.embedded.Load() }

// Client is [Site.Client] for a program that runs beside the node: while the node
// is cut off, the client reaches no other. It outlives a kill.
func (n *Node) Client() *kv.Client {
	n.site.t.Helper()
	return n.site.dial(n.host)
}

// Kill stops the node as a loss of power would: it hands nothing over, and its
// disk keeps only what was synced. Its connections are reset and new ones are
// refused, so the others learn of it at once, unless it was cut off first.
// Killing a node that is down does nothing.
func (n *Node) Kill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.abort == nil {
		return
	}
	n.process.Kill()
	n.disk = n.disk.losePower()
	n.abort()
	n.abort = nil
}

// Restart starts the node again on what its disk holds, after a clean shutdown if
// it still runs. It does not wait for the node to catch up: see [Site.WaitHealth].
func (n *Node) Restart() {
	n.site.t.Helper()
	_ = n.Embedded().Close() // The error says why it had stopped already.
	n.Kill()
	n.start()
}

func (n *Node) start() {
	n.site.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.abort != nil {
		return
	}
	n.process = n.host.NewProcess()
	config := n.config
	config.Network = cluster.NetworkConfig{Listener: n.process.Listen(n.peerAddress()), APIListener: n.process.Listen(n.apiAddress())}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var abort func()
	embedded, err := cluster.Open(seams.With(ctx, seams.Seams{FS: n.disk, Dial: n.process.Dial, Abort: &abort}), config)
	if err != nil {
		n.site.t.Fatalf("clustertest: start %s of site %s: %v", n.name, n.site.name, err)
	}
	n.abort = abort
	n.embedded.Store(embedded)
}

// CutOff parts the node from every other, and from the site's clients. It runs
// on, and nothing is refused or reset: both sides hear only silence.
func (n *Node) CutOff() { n.host.SetCutOff(true) }

// Heal ends [Node.CutOff]. What was sent meanwhile arrives late, on connections
// that have not been given up.
func (n *Node) Heal() { n.host.SetCutOff(false) }

func (n *Node) status() (status kv.Status, running bool) {
	embedded := n.Embedded()
	if embedded == nil {
		return status, false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	status, err := embedded.Status(ctx)
	select {
	case <-embedded.Done():
		return status, false
	default:
		return status, err == nil
	}
}
