// Package etcd runs three etcd processes for the benchmarks.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

const members = 3

// Build compiles the server from its own module file, and returns its path.
func Build(ctx context.Context) (string, error) {
	return process.Go(ctx, ".", "tool", "-modfile=servers/etcd.mod", "-n", "go.etcd.io/etcd/server/v3")
}

type member struct {
	process.Process
	Caller
	api string
}

// Cluster is running members, called through etcd's own client. That talks to
// the leader alone, which saves a hop.
type Cluster struct {
	members []*member
	leader  *member
}

// Start starts a cluster in dir, and waits for its leader.
func Start(ctx context.Context, binary, dir string) (*Cluster, error) {
	addresses, err := process.FreeAddresses(2 * members)
	if err != nil {
		return nil, err
	}
	var founders []string
	for i, peer := range addresses[members:] {
		founders = append(founders, fmt.Sprintf("etcd%d=http://%s", i, peer))
	}
	c := &Cluster{}
	for i, founder := range founders {
		name, peer, _ := strings.Cut(founder, "=")
		m := &member{api: addresses[i]}
		m.Name, m.LogFile = name, filepath.Join(dir, name+".log")
		m.Command = []string{
			binary, "--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(founders, ","),
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--listen-client-urls", "http://" + m.api, "--advertise-client-urls", "http://" + m.api,
			"--log-level", "error", "--quota-backend-bytes", fmt.Sprint(8 << 30), "--snapshot-count", "100000",
		}
		c.members = append(c.members, m)
	}
	if err := c.open(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) open(ctx context.Context) (err error) {
	for _, m := range c.members {
		if err := m.Start(); err != nil {
			return err
		}
	}
	for _, m := range c.members {
		if m.Caller, err = Dial(m.api); err != nil {
			return err
		}
	}
	_, err = c.AwaitHealthy(ctx)
	return err
}

// Close kills every member.
func (c *Cluster) Close() {
	for _, m := range c.members {
		m.Close()
		m.Kill()
	}
}

// Processes lists the members.
func (c *Cluster) Processes() (all []*process.Process) {
	for _, m := range c.members {
		all = append(all, &m.Process)
	}
	return all
}

// Leader calls the leader.
func (c *Cluster) Leader() Caller { return c.leader.Caller }

// Follower calls another member.
func (c *Cluster) Follower() Caller { return c.follower().Caller }

func (c *Cluster) follower() *member {
	if c.members[0] == c.leader {
		return c.members[1]
	}
	return c.members[0]
}

// Put writes one key.
func (c *Cluster) Put(ctx context.Context, key string, value []byte) error {
	return c.leader.Put(ctx, key, value)
}

// Get reads one key.
func (c *Cluster) Get(ctx context.Context, key string) ([]byte, error) { return c.leader.Get(ctx, key) }

// view returns the member's own id, and that of the leader that it knows.
func (m *member) view(ctx context.Context) (self, leader uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, err := clientv3.NewMaintenanceFromMaintenanceClient(clientv3.RetryMaintenanceClient(m.client, m.client.ActiveConnection()), m.client).Status(ctx, m.api)
	if err != nil {
		return 0, 0, err
	}
	return status.Header.MemberId, status.Leader, nil
}

// AwaitHealthy waits until every member serves a linearizable read, and returns the leader.
func (c *Cluster) AwaitHealthy(ctx context.Context) (*process.Process, error) {
	err := process.Poll(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		for _, m := range c.members {
			if _, err := m.client.Get(ctx, "health"); err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
		}
		return c.findLeader(ctx, nil)
	})
	if err != nil {
		return nil, err
	}
	return &c.leader.Process, nil
}

// AwaitSuccessor waits until another member leads. It never asks the former one.
func (c *Cluster) AwaitSuccessor(ctx context.Context, former *process.Process) error {
	return process.Poll(ctx, func() error { return c.findLeader(ctx, former) })
}

func (c *Cluster) findLeader(ctx context.Context, except *process.Process) error {
	for _, m := range c.members {
		if &m.Process == except {
			continue
		}
		if self, leader, err := m.view(ctx); err == nil && self == leader {
			c.leader = m
			return nil
		}
	}
	return errors.New("etcd has no new leader")
}

// HandOver moves the leadership to another member.
func (c *Cluster) HandOver(ctx context.Context) error {
	id, _, err := c.follower().view(ctx)
	if err == nil {
		_, err = c.leader.client.MoveLeader(ctx, id)
	}
	return err
}
