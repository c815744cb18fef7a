package clustertest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/client"
	"github.com/heliograph-kv/heliograph/cluster/internal/memnet"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Site is a running site.
type Site struct {
	t     TB
	name  string
	nodes []*Node
	log   logTail
	// outside is where the site's clients run.
	outside *memnet.Host
}

// NewSite starts a site named "default", of the nodes n0, n1 and n2, and returns
// once any one of them may fail.
func NewSite(t TB, options ...Option) *Site {
	t.Helper()
	s := startSite(t, memnet.New(), "default", options)
	s.waitSettled()
	return s
}

func startSite(t TB, network *memnet.Network, name string, options []Option) *Site {
	t.Helper()
	p := plan{nodes: 3}
	for _, option := range options {
		option(&p)
	}
	if p.nodes < 1 || p.nodes > rules.MaxVoters {
		t.Fatalf("clustertest: a site has 1 to %d nodes, not %d", rules.MaxVoters, p.nodes)
	}
	if p.witness && p.nodes < 3 {
		t.Fatalf("clustertest: a site with a witness needs at least 3 nodes, not %d", p.nodes)
	}

	s := &Site{t: t, name: name, outside: network.NewHost(name)}
	logger := slog.New(slog.NewTextHandler(&s.log, nil))
	founders := map[string]string{}
	for i := range p.nodes {
		n := newNode(s, fmt.Sprint("n", i), network.NewHost(name))
		n.config = cluster.Config{
			Dir: dataDir, Name: n.name, Role: cluster.RoleData,
			Site:   cluster.SiteConfig{Name: name, Founders: founders},
			Timing: quickTiming(), Storage: smallStorage(), Logger: logger,
		}
		if p.witness && i == p.nodes-1 {
			n.config.Role = cluster.RoleWitness
		}
		founders[n.name] = n.peerAddress()
		s.nodes = append(s.nodes, n)
	}
	t.Cleanup(s.stop)
	for _, n := range s.nodes {
		for _, change := range p.configures {
			change(&n.config)
		}
		n.start()
	}
	return s
}

func (s *Site) stop() {
	if s.t.Failed() {
		s.t.Logf("%s", s.report())
	}
	var stopping sync.WaitGroup
	for _, n := range s.nodes {
		stopping.Go(n.Kill)
	}
	stopping.Wait()
}

// Name returns the site's name.
func (s *Site) Name() string { return s.name }

// Nodes returns all the site's nodes, running or not, in the order of their names.
func (s *Site) Nodes() []*Node { return slices.Clone(s.nodes) }

// Client returns a new client, which follows the primary and reaches every node
// that is not cut off. It has no token, and is closed when the test ends.
func (s *Site) Client() *kv.Client {
	s.t.Helper()
	return s.dial(s.outside)
}

func (s *Site) dial(from *memnet.Host) *kv.Client {
	s.t.Helper()
	var config kv.ClientConfig
	for _, n := range s.nodes {
		config.Endpoints = append(config.Endpoints, n.apiAddress())
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	c, err := kv.Dial(client.WithDial(ctx, from.NewProcess().Dial), config)
	if err != nil {
		s.t.Fatalf("clustertest: dial site %s: %v", s.name, err)
	}
	s.t.Cleanup(func() { _ = c.Close() }) // It cannot fail.
	return c
}

// Heal ends every cut of the site and of its nodes. It restarts no node.
func (s *Site) Heal() {
	s.outside.RejoinZone()
	for _, n := range s.nodes {
		n.Heal()
	}
}
