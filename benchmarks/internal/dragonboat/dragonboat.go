// Package dragonboat runs three dragonboat hosts in this process for the
// benchmarks: one raft group, with its log on disk and its state in memory.
package dragonboat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/lni/dragonboat/v4"
	"github.com/lni/dragonboat/v4/client"
	"github.com/lni/dragonboat/v4/config"
	"github.com/lni/dragonboat/v4/logger"
	"github.com/lni/dragonboat/v4/plugin/tan"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

const (
	replicas = 3
	shard    = 1
	timeout  = 10 * time.Second
)

// Log is one of dragonboat's two ways to store its log. Both sync each write.
type Log string

// The logs.
const (
	Pebble Log = "Pebble"
	Tan    Log = "Tan"
)

var quieten = sync.OnceFunc(func() {
	for _, name := range []string{"config", "dragonboat", "logdb", "pebblekv", "raft", "raftpb", "registry", "rsm", "settings", "tan", "transport"} {
		logger.GetLogger(name).SetLevel(logger.CRITICAL)
	}
})

// Group is running hosts, called at their leader.
type Group struct {
	hosts   []*dragonboat.NodeHost
	leader  *dragonboat.NodeHost
	session *client.Session
}

// Start starts a group in dir, and waits for its leader.
func Start(ctx context.Context, dir string, log Log) (*Group, error) {
	quieten()
	g := &Group{}
	if err := g.open(ctx, dir, log); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Group) open(ctx context.Context, dir string, log Log) error {
	addresses, err := process.FreeAddresses(replicas)
	if err != nil {
		return err
	}
	members := map[uint64]string{}
	for i, address := range addresses {
		members[uint64(i+1)] = address
	}
	// The defaults are for thousands of groups; one needs one worker of each kind.
	expert := config.ExpertConfig{
		Engine: config.EngineConfig{ExecShards: 1, CommitShards: 1, ApplyShards: 1, SnapshotShards: 1, CloseShards: 1},
		LogDB:  config.GetDefaultLogDBConfig(),
	}
	expert.LogDB.Shards = 1
	if log == Tan {
		expert.LogDBFactory = tan.Factory
	}
	for i, address := range addresses {
		host, err := dragonboat.NewNodeHost(config.NodeHostConfig{
			NodeHostDir: filepath.Join(dir, fmt.Sprint(i)), RaftAddress: address, RTTMillisecond: 50, Expert: expert,
		})
		if err != nil {
			return err
		}
		g.hosts = append(g.hosts, host)
		replica := config.Config{ShardID: shard, ReplicaID: uint64(i + 1), HeartbeatRTT: 1, ElectionRTT: 10, CheckQuorum: true, PreVote: true}
		if err := host.StartConcurrentReplica(members, false, newState, replica); err != nil {
			return err
		}
	}
	return process.Poll(ctx, func() error {
		id, _, known, err := g.hosts[0].GetLeaderID(shard)
		if !known {
			return errors.Join(errors.New("dragonboat has no leader"), err)
		}
		g.leader = g.hosts[id-1]
		g.session = g.leader.GetNoOPSession(shard)
		_, err = g.Get(ctx, "health")
		return err
	})
}

// Close stops the hosts.
func (g *Group) Close() {
	for _, host := range g.hosts {
		host.Close()
	}
}

// Processes is empty: the hosts are in this one.
func (g *Group) Processes() []*process.Process { return nil }

// Put writes one key. It is SyncPropose without the cost of a context's timer.
func (g *Group) Put(_ context.Context, key string, value []byte) error {
	request, err := g.leader.Propose(g.session, command(key, value), timeout)
	if err != nil {
		return err
	}
	defer request.Release()
	if result := <-request.AppliedC(); !result.Completed() {
		return fmt.Errorf("the proposal ended as %+v", result)
	}
	return nil
}

// Get reads one key.
func (g *Group) Get(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	value, err := g.leader.SyncRead(ctx, shard, key)
	if err != nil {
		return nil, err
	}
	return value.([]byte), nil
}
