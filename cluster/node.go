package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/embedded"
	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
	"github.com/heliograph-kv/heliograph/cluster/internal/httpapi"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/seams"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// closeGrace is how long Close lets a handover and requests in progress take.
const closeGrace = 5 * time.Second

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	engine  *engine.Engine
	client  *kv.Client
	handler http.Handler
	// server is nil on a node with no API port.
	server  *httpapi.Server
	apiAddr string
	done    chan struct{}
}

// Open starts a node. It does not wait for other nodes: calls made before the
// site has a primary wait for one. ctx covers starting only.
func Open(ctx context.Context, config Config) (*Node, error) {
	n, err := open(ctx, &config)
	if err != nil {
		config.Network.closeListeners()
		return nil, fmt.Errorf("open the node: %w", err)
	}
	return n, nil
}

func open(ctx context.Context, config *Config) (_ *Node, err error) {
	settings, err := config.settings()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	trusted, err := config.Security.load(settings.Logger)
	if err != nil {
		return nil, err
	}
	replaced := seams.From(ctx)
	settings.FS, settings.Dial = cmp.Or(replaced.FS, vfs.Default), replaced.Dial
	settings.Secrets, settings.LinkSecrets, settings.Metrics = trusted.secrets, trusted.linkSecrets, metrics.New()
	unregister, err := register(config.Registerer, settings.Metrics)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			unregister()
		}
	}()

	n := &Node{done: make(chan struct{})}
	if n.engine, err = config.start(ctx, settings, trusted); err != nil {
		return nil, err
	}
	settings.Metrics.Watch(n.engine)
	if replaced.Abort != nil {
		*replaced.Abort = n.stop
	}
	n.client = embedded.Client(n.engine, n.Status, settings.PendingBytes)
	n.handler = httpapi.New(httpapi.Config{
		Site: n.engine, Client: n.client, Status: n.Status, Probe: n.statusWithoutLinks, Tokens: trusted.tokens,
		Metrics: metricsHandler(settings.Metrics), Logger: n.engine.Logger,
	})
	if listener := config.Network.APIListener; listener != nil {
		n.apiAddr = listener.Addr().String()
		n.server = httpapi.Serve(listener, n.handler, trusted.tls, n.engine.Logger)
	}
	go func() {
		<-n.engine.Done()
		_ = n.client.Close() // It cannot fail.
		if n.server != nil {
			n.server.Close()
		}
		unregister()
		close(n.done)
	}()
	return n, nil
}

// start opens the ports and the directory, and runs the engine on them.
func (c *Config) start(ctx context.Context, settings engine.Settings, trusted credentials) (*engine.Engine, error) {
	// Ports come first where they can, so that a start that fails on one leaves
	// no directory behind that is bound to a name and a role.
	if err := c.listeners(ctx, c.Name, trusted); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(settings.FS, c.Dir, c.Name, settings.Rules.Witness)
	if err != nil {
		return nil, err
	}
	name := dir.Identity().Name
	if err = c.listeners(ctx, name, trusted); err == nil {
		settings.Rules.Address, err = c.peerAddress(name)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	if len(settings.Rules.Founders) == 0 && len(settings.Rules.Join) == 0 {
		settings.Rules.Founders = map[string]string{name: settings.Rules.Address}
	}
	settings.Rules.Name, settings.Listener = name, c.Network.Listener
	settings.Rules.API = c.Network.apiURL(settings.Rules.Address, trusted.tls != nil)
	settings.Logger = settings.Logger.With(slog.String("node", name))
	return engine.Start(ctx, dir, settings)
}

func register(registerer prometheus.Registerer, m *metrics.Metrics) (unregister func(), err error) {
	if registerer == nil {
		return func() {}, nil
	}
	if err := registerer.Register(m); err != nil {
		return nil, fmt.Errorf("register metrics (for several nodes, wrap the registerer with a label): %w", err)
	}
	return func() { registerer.Unregister(m) }, nil
}

func metricsHandler(m *metrics.Metrics) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// Failover makes a mirror the primary, as [kv.Client.Failover] does.
func (n *Node) Failover(ctx context.Context, to string) (newPrimary string, err error) {
	return n.client.Failover(ctx, to)
}

// RemoveMember takes a member out of the site, as [kv.Client.RemoveMember] does.
// A node that is removed stops.
func (n *Node) RemoveMember(ctx context.Context, name string) error {
	return n.client.RemoveMember(ctx, name)
}

// PromoteMember gives a member a vote, as [kv.Client.PromoteMember] does.
func (n *Node) PromoteMember(ctx context.Context, name string) error {
	return n.client.PromoteMember(ctx, name)
}

// DemoteMember takes a member's vote, as [kv.Client.DemoteMember] does.
func (n *Node) DemoteMember(ctx context.Context, name string) error {
	return n.client.DemoteMember(ctx, name)
}

// Backup streams a copy of the whole site to w, as [kv.Client.Backup] does.
func (n *Node) Backup(ctx context.Context, w io.Writer) error { return n.client.Backup(ctx, w) }

// Handler returns the HTTP API, for the host to mount in its own server. It checks
// tokens if the node has any; who else can reach it is the host's business.
func (n *Node) Handler() http.Handler { return n.handler }

// APIAddr returns the address that the API listens on, or "" if there is none.
func (n *Node) APIAddr() string { return n.apiAddr }

// PeerAddr returns the address at which other nodes reach this one, or "" if
// there is none.
func (n *Node) PeerAddr() string { return n.engine.Rules.Address }

// Shutdown hands the site over if the node is its primary, lets HTTP requests in
// progress finish, and stops the node. When ctx ends it stops waiting for those
// two, and stops the node all the same. It returns what [Node.Err] then would.
func (n *Node) Shutdown(ctx context.Context) error {
	n.engine.Retire(ctx)
	if n.server != nil {
		_ = n.server.Shutdown(ctx) // Requests that are cut off learn of it themselves.
	}
	n.stop()
	return n.engine.Err()
}

func (n *Node) stop() {
	n.engine.Stop()
	<-n.done
}

// Close is [Node.Shutdown] with five seconds' grace. It may be called more than once.
func (n *Node) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	return n.Shutdown(ctx)
}

// Done is closed once the node has stopped, by request or by itself.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns why the node stopped by itself, or failed to stop cleanly. It is nil
// until [Node.Done] is closed.
func (n *Node) Err() error {
	select {
	case <-n.done:
		return n.engine.Err()
	default:
		return nil
	}
}
