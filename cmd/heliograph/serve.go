package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/etcdapi"
)

// shutdownTimeout bounds the handover and the wait for requests in progress.
const shutdownTimeout = 8 * time.Second

type serveCommand struct {
	Node nodeFlags `embed:""`
	Etcd etcdFlags `embed:""`
	// The local and drill commands use this so that no node outlives them.
	StopWithStdin bool `hidden:"" env:"-" help:"Shut down when standard input closes."`
}

func (c *serveCommand) Validate() error {
	switch {
	case c.Etcd.Etcd != "" && c.Node.Role == cluster.RoleWitness:
		return errors.New("a witness holds no data, and cannot have --etcd; give that to the data nodes")
	case c.Etcd.Etcd == "" && c.Etcd != (etcdFlags{}):
		return errors.New("--etcd-tree, --etcd-advertise and --etcd-progress-interval need --etcd")
	case c.Node.HistoryAge != nil && *c.Node.HistoryAge < 0:
		return fmt.Errorf("--history-age cannot be negative, as %s is", c.Node.HistoryAge)
	case c.Node.CheckEvery != nil && *c.Node.CheckEvery < 0:
		return fmt.Errorf("--check-every cannot be negative, as %s is", c.Node.CheckEvery)
	}
	for flag, address := range map[string]string{"--etcd": c.Etcd.Etcd, "--etcd-advertise": c.Etcd.EtcdAdvertise} {
		if _, _, err := net.SplitHostPort(address); address != "" && (err != nil || strings.Contains(address, "/")) {
			return fmt.Errorf("%s takes HOST:PORT, not %q", flag, address)
		}
	}
	return c.Node.Links.validate()
}

func (c *serveCommand) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if c.StopWithStdin {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input as well.
			stop(errors.New("standard input closed"))
		}()
	}

	config, err := c.Node.config()
	if err != nil {
		return err
	}
	config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.Node.LogLevel}))
	if c.Node.Role != cluster.RoleWitness {
		limitGarbage()
	}
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer node.Close()
	logger := config.Logger.With("version", cluster.Version(), "dir", config.Dir, "api", node.APIAddr(), "peer", node.PeerAddr())
	if c.Etcd.Etcd != "" {
		server, err := etcdapi.Serve(ctx, node, c.Etcd.config())
		if err != nil {
			return err
		}
		logger = logger.With("etcd", server.Addr(), "etcd_tree", cmp.Or(c.Etcd.EtcdTree, etcdapi.DefaultTree))
	}
	logger.Info("started")

	select {
	case <-node.Done():
		return fmt.Errorf("the node stopped: %w", node.Err())
	case <-ctx.Done():
	}
	config.Logger.Info("shutting down", "cause", context.Cause(ctx))
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return node.Shutdown(grace)
}
