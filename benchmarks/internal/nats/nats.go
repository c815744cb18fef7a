// Package nats runs three NATS servers with one key-value bucket for the benchmarks.
package nats

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

const (
	replicas = 3
	bucket   = "benchmark"
	settings = `server_name: %s
listen: %s
jetstream { store_dir: %q, sync_interval: always }
cluster { name: benchmark, listen: %s, routes: [%s], compression: off }
`
)

// Build compiles the server from its own module file, and returns its path.
func Build(ctx context.Context) (string, error) {
	return process.Go(ctx, ".", "tool", "-modfile=servers/nats.mod", "-n", "github.com/nats-io/nats-server/v2")
}

// Cluster is running servers, and a connection to the bucket's leader, which saves a hop.
type Cluster struct {
	servers []*process.Process
	conn    *nats.Conn
	bucket  jetstream.KeyValue
}

// Start starts a cluster in dir, and waits until each server has the bucket.
func Start(ctx context.Context, binary, dir string) (*Cluster, error) {
	c := &Cluster{}
	if err := c.open(ctx, binary, dir); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) open(ctx context.Context, binary, dir string) error {
	addresses, err := process.FreeAddresses(2 * replicas)
	if err != nil {
		return err
	}
	peers, apis := addresses[replicas:], map[string]string{}
	routes := "nats://" + strings.Join(peers, ", nats://")
	for i, peer := range peers {
		name := fmt.Sprint("nats", i)
		path := filepath.Join(dir, name)
		apis[name] = addresses[i]
		server := &process.Process{Name: name, LogFile: path + ".log", Command: []string{binary, "--config", path + ".conf"}}
		c.servers = append(c.servers, server)
		if err := os.WriteFile(path+".conf", fmt.Appendf(nil, settings, name, apis[name], path, peer, routes), 0o600); err != nil {
			return err
		}
		if err := server.Start(); err != nil {
			return err
		}
	}
	leader := c.servers[0].Name
	return process.Poll(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		found, err := c.connect(ctx, apis[leader])
		if err == nil && found != leader {
			leader, err = found, errors.New("the bucket's leader keeps moving")
		}
		return err
	})
}

// connect makes the bucket if need be, and returns the name of its leader.
func (c *Cluster) connect(ctx context.Context, address string) (leader string, err error) {
	c.conn.Close()
	if c.conn, err = nats.Connect(address); err != nil {
		return "", err
	}
	js, err := jetstream.New(c.conn)
	if err != nil {
		return "", err
	}
	// Until the servers have elected a leader, they leave other requests unanswered.
	probe, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	if _, err := js.AccountInfo(probe); err != nil {
		return "", err
	}
	stream, err := js.Stream(ctx, "KV_"+bucket)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if _, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucket, Replicas: replicas}); err == nil {
			stream, err = js.Stream(ctx, "KV_"+bucket)
		}
	}
	if err != nil {
		return "", err
	}
	info := stream.CachedInfo()
	if info.Cluster.Leader == "" || slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
		return "", errors.New("a replica of the bucket is behind")
	}
	// A direct read may come from a replica that is behind, and look like a lost write.
	if info.Config.AllowDirect {
		info.Config.AllowDirect = false
		if _, err := js.UpdateStream(ctx, info.Config); err != nil {
			return "", err
		}
	}
	c.bucket, err = js.KeyValue(ctx, bucket)
	return info.Cluster.Leader, err
}

// Close kills every server.
func (c *Cluster) Close() {
	c.conn.Close()
	for _, server := range c.servers {
		server.Kill()
	}
}

// Processes lists the servers.
func (c *Cluster) Processes() []*process.Process { return c.servers }

// Put writes one key.
func (c *Cluster) Put(ctx context.Context, key string, value []byte) error {
	_, err := c.bucket.Put(ctx, key, value)
	return err
}

// Get reads one key from the leader.
func (c *Cluster) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := c.bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}
