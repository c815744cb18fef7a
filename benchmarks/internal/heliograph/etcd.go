package heliograph

import (
	"context"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/etcd"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

// EtcdSite is a site that is called through etcd's own client.
type EtcdSite struct {
	*Site
	callers map[*Node]etcd.Caller
}

// StartForEtcd is Start with --etcd on both data nodes.
func StartForEtcd(ctx context.Context, binary, dir string, flags ...string) (*EtcdSite, error) {
	site, err := plan(binary, dir, "east", flags)
	if err != nil {
		return nil, err
	}
	s := &EtcdSite{site, map[*Node]etcd.Caller{}}
	for _, node := range s.Nodes[:witness] {
		node.Command = append(node.Command, "--etcd", node.Etcd)
	}
	err = s.open(ctx)
	for _, node := range s.Nodes[:witness] {
		if err == nil {
			s.callers[node], err = etcd.Dial(node.Etcd)
		}
	}
	if err == nil {
		err = process.Poll(ctx, func() error { _, err := s.Follower().Get(ctx, "health"); return err })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Leader calls the primary.
func (s *EtcdSite) Leader() etcd.Caller { return s.callers[s.Primary()] }

// Follower calls the mirror.
func (s *EtcdSite) Follower() etcd.Caller { return s.callers[s.Mirror()] }

// Put writes one key.
func (s *EtcdSite) Put(ctx context.Context, key string, value []byte) error {
	return s.Leader().Put(ctx, key, value)
}

// Get reads one key.
func (s *EtcdSite) Get(ctx context.Context, key string) ([]byte, error) {
	return s.Leader().Get(ctx, key)
}

// Close closes the clients, and the site.
func (s *EtcdSite) Close() {
	for _, caller := range s.callers {
		caller.Close()
	}
	s.Site.Close()
}
