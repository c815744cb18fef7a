package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rest"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/seams"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const defaultSlowRequest = time.Second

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
	settings.FS, settings.Dial = descriptors.Patient{FS: cmp.Or(replaced.FS, vfs.Default)}, replaced.Dial
	settings.Secrets, settings.LinkSecrets, settings.Files, settings.Metrics = trusted.secrets, trusted.linkSecrets, trusted.files, metrics.New()
	unregister, err := register(config.Registerer, settings.Metrics)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			unregister()
		}
	}()

	n := &Node{host: &front.Host{TLS: trusted.tls, Calls: settings.Metrics.Calls}, done: make(chan struct{})}
	settings.Rules.Etcd = func() (url, tree string) {
		served := cmp.Or(n.host.Etcd.Load(), new(front.Served))
		return served.URL, served.Tree
	}
	if n.engine, err = config.start(ctx, settings, trusted); err != nil {
		return nil, err
	}
	settings.Metrics.Watch(n.engine)
	if replaced.Abort != nil {
		*replaced.Abort = n.stop
	}
	served := service.New(service.Config{
		Node: n.engine, Status: n.statusWithoutLinks, Links: n.engine.LinkReport,
		Calls: settings.Metrics.Calls, SlowRequest: max(0, cmp.Or(config.SlowRequest, defaultSlowRequest)),
		Metrics: gatherer(settings.Metrics), Tokens: trusted.tokens, Authority: trusted.authority, PendingBytes: settings.PendingBytes,
		Logger: n.engine.Logger, AuditTrees: slices.Clone(config.Security.AuditTrees),
	})
	n.client = served.Host().Client()
	n.offerHost(served, config.Security.apiRemedy(trusted))
	n.handler = front.NewHandler(served, n.engine.Logger, rpc.Router, rest.Router)
	if listener := config.Network.APIListener; listener != nil {
		n.apiAddr = listener.Addr().String()
		n.server = front.Serve(listener, n.handler, trusted.tls, n.engine.Logger)
	}
	go func() {
		<-n.engine.Done()
		served.Close()
		if n.server != nil {
			n.server.Close()
		}
		unregister()
		close(n.done)
	}()
	return n, nil
}

// offerHost lets package etcdapi serve the node, on a port that is held to the API's rules.
func (n *Node) offerHost(served *service.Service, remedy string) {
	host := n.host
	host.Service, host.Logger = served, n.engine.Logger
	host.Listen = func(ctx context.Context, what string, given net.Listener, address string) (net.Listener, error) {
		return port{what, remedy}.listen(ctx, given, address)
	}
	host.URLOf = func(listener net.Listener, advertised string) (url string, err error) {
		if advertised != "" {
			err = checkEndpoint("the advertised address", advertised)
		}
		return urlOf(listener, advertised, n.PeerAddr(), host.TLS != nil), err
	}
	binding.Bind[*front.Host](n, host)
}

// start opens the ports and the directory, and runs the engine on them.
func (c *Config) start(ctx context.Context, settings engine.Settings, trusted credentials) (*engine.Engine, error) {
	// Ports come first where they can, so that a start that fails on one leaves
	// no directory behind that is bound to a name and a role.
	if err := c.openPorts(ctx, c.Name, trusted); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(settings.FS, c.Dir, c.Name, settings.Rules.Witness, settings.Rules.MaxLevel)
	if err != nil {
		return nil, err
	}
	name := dir.Identity().Name
	if err = c.openPorts(ctx, name, trusted); err == nil {
		settings.Rules.Address, err = c.peerAddress(name)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	if disk, err := settings.FS.GetDiskUsage(c.Dir); err == nil {
		c.Storage.fitToDisk(&settings, disk.TotalBytes)
	}
	if len(settings.Rules.Founders) == 0 && len(settings.Rules.Join) == 0 {
		settings.Rules.Founders = map[string]string{name: settings.Rules.Address}
	}
	settings.Rules.Name, settings.Listener = name, c.Network.Listener
	if listener := c.Network.APIListener; listener != nil {
		settings.Rules.API = urlOf(listener, c.Network.AdvertiseAPI, settings.Rules.Address, trusted.tls != nil)
	}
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

// gatherer has the node's metrics, and those of its process.
func gatherer(m *metrics.Metrics) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}
