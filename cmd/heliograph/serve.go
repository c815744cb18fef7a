package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
)

// shutdownTimeout bounds the handover and the wait for requests in progress.
const shutdownTimeout = 8 * time.Second

type serveCommand struct {
	Node nodeFlags `embed:""`
	// The local and drill commands use this so that no node outlives them.
	StopWithStdin bool `hidden:"" env:"-" help:"Shut down when standard input closes."`
}

func (c *serveCommand) Validate() error { return c.Node.Links.validate() }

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
	limitGarbage()
	node, err := cluster.Open(ctx, config)
	if err != nil {
		return err
	}
	defer node.Close()
	config.Logger.Info("started", "version", cluster.Version(), "dir", config.Dir, "api", node.APIAddr(), "peer", node.PeerAddr())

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
