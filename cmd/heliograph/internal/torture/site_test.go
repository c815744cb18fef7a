//go:build linux || darwin

package torture

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

const portsPerNode, portsPerSite = 3, 3 * portsPerNode

// site is two data nodes and then a witness.
type site struct {
	*run
	name  string
	other *site
	nodes [3]*node
	// enter is the command that runs another among the site's small disks, if it has them.
	enter []string
	// primary and mirror are as they were when the site last settled.
	primary, mirror *node
	// client knows every node.
	client *kv.Client
	ledger ledger
	// lockedWork has each number that a holder of the lock has read, and then replaced.
	lockedWork sync.Map
	archiver   *exec.Cmd
	// marks counts those that have been written after moments.
	marks int
	// A site that is mixed starts each node on either release. It has risen once its clients use level 2.
	isMixed, hasRisen bool
	// clocksSet is when a node's clock was last set.
	clocksSet time.Time
}

func newSite(t *testing.T, r *run, name string, port int) *site {
	s := &site{run: r, name: name, isMixed: r.release1 != "", ledger: ledger{prefix: name + "/"}}
	for i, role := range []string{"data", "data", "witness"} {
		first := port + i*portsPerNode
		n := &node{
			run: r, site: s, name: fmt.Sprint(name, i), role: role,
			advertised: localsite.Address(first), listen: localsite.Address(first + 1), api: localsite.Address(first + 2),
		}
		n.disk = filepath.Join(r.dir, n.name)
		check(t, os.Mkdir(n.disk, 0o700))
		var err error
		n.log, err = os.Create(n.disk + ".log")
		check(t, err)
		t.Cleanup(func() { n.log.Close() })
		s.nodes[i] = n
	}
	s.primary, s.mirror = s.nodes[0], s.nodes[1]
	for _, n := range s.nodes {
		proxy, err := net.Listen("tcp", n.advertised)
		check(t, err)
		t.Cleanup(func() { proxy.Close() })
		go n.serveProxy(proxy)
	}
	return s
}

func (s *site) dataNodes() []*node { return s.nodes[:2] }

func (s *site) without(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(s.nodes[:]), func(other *node) bool { return other == n })
}

func (s *site) connect() {
	dial := func(endpoints ...string) (client *kv.Client) {
		s.await("a client reaches "+s.name, func(ctx context.Context) (err error) {
			client, err = kv.Dial(ctx, kv.ClientConfig{Endpoints: endpoints})
			return err
		})
		return client
	}
	s.client = dial(s.nodes[0].api, s.nodes[1].api, s.nodes[2].api)
	for _, n := range s.dataNodes() {
		n.client = dial(n.api)
	}
}

// heal undoes every fault within the site.
func (s *site) heal() {
	s.journal.Printf("%s heals", s.name)
	s.network.mend(func(p path) bool { return p.from != nil && p.to.site == s })
	for _, n := range s.nodes {
		n.mendDisk()
		n.setClock(0)
		n.signal(syscall.SIGCONT)
		if !n.running() {
			n.start()
		}
	}
}

// settle waits until all three nodes are ready, and find the site protected in one term.
func (s *site) settle() {
	s.await(s.name+" is protected", func(ctx context.Context) error {
		var primary *node
		var term uint64
		for i, n := range s.nodes {
			status, err := n.status(ctx)
			switch {
			case err != nil:
				return err
			case status.Health != kv.HealthProtected:
				return fmt.Errorf("%s finds it %s: %s", n.name, status.Health, status.Reason)
			case !status.Ready || i > 0 && status.Term != term:
				return fmt.Errorf("%s is not ready", n.name)
			case len(status.Members) != len(s.nodes):
				return fmt.Errorf("%s lists %d members", n.name, len(status.Members))
			case status.Role == kv.RolePrimary:
				primary = n
			}
			term = status.Term
		}
		if primary == nil {
			return errors.New("it has no primary")
		}
		s.primary, s.mirror = primary, s.without(primary)[0]
		return nil
	})
	s.journal.Printf("%s has settled under %s", s.name, s.primary.name)
}

// keepEvidence ends the nodes in a way that leaves their statuses and stacks in their logs.
func (s *site) keepEvidence() {
	for _, n := range s.nodes {
		n.signal(syscall.SIGCONT)
		if status, err := n.status(context.WithoutCancel(s.ctx)); err == nil {
			text, _ := json.MarshalIndent(status, "", "  ")
			fmt.Fprintf(n.log, "---- status: %s\n", text)
		}
	}
	for _, n := range s.nodes {
		n.signal(syscall.SIGQUIT)
	}
	s.stop()
	for _, n := range s.nodes {
		n.keepDisk()
	}
}

// stop shuts the nodes down, which they must do cleanly.
func (s *site) stop() {
	s.killArchive()
	for _, client := range []*kv.Client{s.client, s.nodes[0].client, s.nodes[1].client} {
		if client != nil {
			client.Close()
		}
	}
	for _, n := range []*node{s.mirror, s.primary, s.nodes[2]} {
		n.shutDown()
	}
}
