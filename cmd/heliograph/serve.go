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
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/etcdapi"
)

// shutdownTimeout bounds the handover and the wait for requests in progress.
const shutdownTimeout = 8 * time.Second

type serveCommand struct {
	Config string    `group:"Node" placeholder:"FILE" help:"A YAML file with a line such as \"min-copies: 2\" for each flag. Arguments and variables override it."`
	Node   nodeFlags `embed:""`
	Etcd   etcdFlags `embed:""`
	// The local and drill commands use this so that no node outlives them.
	StopWithStdin bool `hidden:"" env:"-" help:"Shut down when standard input closes."`

	configText []byte
}

func (c *serveCommand) Validate() error {
	switch {
	case c.Etcd.Etcd != "" && c.Node.Role == cluster.RoleWitness:
		return errors.New("a witness holds no data, and cannot have --etcd; give that to the data nodes")
	case c.Etcd.Etcd == "" && c.Etcd != (etcdFlags{}):
		return errors.New("--etcd-tree, --etcd-advertise and --etcd-progress-interval need --etcd")
	case c.Node.HistoryAge != nil && *c.Node.HistoryAge < 0:
		return fmt.Errorf("--history-age cannot be negative, as %s is", c.Node.HistoryAge)
	case c.Node.SlowRequest != nil && *c.Node.SlowRequest < 0:
		return fmt.Errorf("--slow-request cannot be negative, as %s is", c.Node.SlowRequest)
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

func (c *serveCommand) Run(ctx context.Context, unknown unknownVariables) error {
	options := &slog.HandlerOptions{Level: c.Node.LogLevel}
	logger := slog.New(slog.NewTextHandler(os.Stderr, options))
	if c.Node.LogFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	slog.SetDefault(logger)
	for _, warning := range unknown {
		logger.Warn(warning)
	}
	err := c.serve(ctx, logger)
	if err != nil && c.Node.LogFormat == "json" {
		logger.Error("exiting", "cause", explain(err))
		return exitStatus(exitFailure)
	}
	return err
}

func (c *serveCommand) serve(ctx context.Context, logger *slog.Logger) error {
	// Before the node opens, which may take long, since the signal's default is to kill.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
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
	config.Logger = logger
	if c.Node.Role != cluster.RoleWitness {
		limitGarbage()
	}
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer node.Close()
	started := logger.With("version", cluster.Version(), "dir", config.Dir, "api", node.APIAddr(), "peer", node.PeerAddr())
	if c.Etcd.Etcd != "" {
		server, err := etcdapi.Serve(ctx, node, c.Etcd.config())
		if err != nil {
			return err
		}
		started = started.With("etcd", server.Addr(), "etcd_tree", cmp.Or(c.Etcd.EtcdTree, etcdapi.DefaultTree))
	}
	started.Info("started")

	for ctx.Err() == nil {
		select {
		case <-node.Done():
			return fmt.Errorf("the node stopped: %w", node.Err())
		case <-hangUps:
			c.reload(node, logger)
		case <-ctx.Done():
		}
	}
	logger.Info("shutting down", "cause", context.Cause(ctx))
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return node.Shutdown(grace)
}

func (c *serveCommand) reload(node *cluster.Node, logger *slog.Logger) {
	if err := node.ReloadFiles(); err != nil {
		logger.Warn("not every file was reloaded on SIGHUP", "error", err)
	} else {
		logger.Info("reloaded the files of secrets, tokens and certificates on SIGHUP")
	}
	if c.configHasChanged() {
		logger.Warn("the file of --config has changed, and is read only at a start: restart the node to use it", "path", c.Config)
	}
}
