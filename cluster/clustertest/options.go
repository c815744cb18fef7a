package clustertest

import (
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
)

// Option changes how a site is made.
type Option func(*plan)

type plan struct {
	nodes      int
	witness    bool
	configures []func(*cluster.Config)
}

// Nodes sets how many nodes a site has, from 1 to 7. The default is 3.
func Nodes(count int) Option { return func(p *plan) { p.nodes = count } }

// WithWitness makes a site's last node a witness. By default all hold data.
func WithWitness() Option { return func(p *plan) { p.witness = true } }

// Configure has change called with each node's Config, whose Name and Site.Name
// say which node that is. The names, the founders, Dir and Network are to be
// left as they are.
func Configure(change func(*cluster.Config)) Option {
	return func(p *plan) { p.configures = append(p.configures, change) }
}

// quickTiming notices a cut in a fifth of a second. With much less, a busy
// machine would hold elections that no test asked for.
func quickTiming() cluster.TimingConfig {
	return cluster.TimingConfig{
		Heartbeat:        slowdown * 25 * time.Millisecond,
		HeartbeatTimeout: slowdown * 200 * time.Millisecond,
		ElectionTimeout:  slowdown * 200 * time.Millisecond,
	}
}

func smallStorage() cluster.StorageConfig {
	return cluster.StorageConfig{LogBytes: 2 << 20, CacheBytes: 4 << 20}
}
