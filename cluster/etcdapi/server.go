package etcdapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// DefaultTree is the tree that is served if no other is named.
const DefaultTree = "etcd"

const (
	defaultProgressInterval, minProgressInterval = 5 * time.Second, 10 * time.Millisecond
	// leaderlessAfter outlasts a failover, so that a client which requires a leader is held through one.
	leaderlessAfter = 3 * time.Second
	tendEvery       = 250 * time.Millisecond
)

// Config says what to serve, and where.
type Config struct {
	// Listen is the HOST:PORT for clients. As with the node's API, anything but loopback needs tokens or
	// client certificates.
	Listen string
	// Listener is used in place of Listen. The server closes it.
	Listener net.Listener
	// Advertise is the HOST:PORT that MemberList gives for this node. The default is the address
	// that it listens on, with the peer address's host if that names none.
	Advertise string
	// Tree is the history tree. The default is [DefaultTree]. Give all nodes the same.
	Tree string
	// ProgressInterval is how often a quiet watch is told the revision, if it has asked to be.
	// The default is 5 s.
	ProgressInterval time.Duration
}

// Server is a node's port for etcd's protocol. It ends with its node.
type Server struct {
	config  Config
	host    *front.Host
	service *service.Service
	// self is the node itself, for what the server asks on nobody's behalf.
	self *service.Caller
	port *port

	// draining ends the streams, which would never finish by themselves.
	draining context.Context
	drain    context.CancelFunc
	stop     func()
	stopped  chan struct{}
	tending  sync.WaitGroup

	outbox outbox
	// calls counts those in progress but for watches, and watchBytes what all streams' watches take.
	calls, watchBytes                atomic.Int64
	strangersCalls, strangersStreams atomic.Int64
	// acknowledged is the latest revision that a call has been answered with, or 0 before the first. A
	// mirror may not have it yet.
	acknowledged atomic.Int64
	// term is the highest that the node has known, since its own is 0 while it starts again.
	term       atomic.Uint64
	leaderless atomic.Bool
}

// Serve starts to serve a data node. ctx covers starting only. A node has at most one server at a time.
func Serve(ctx context.Context, node *cluster.Node, config Config) (*Server, error) {
	host := binding.Of[*front.Host](node)
	s := &Server{config: config, host: host, service: host.Service, self: host.Service.Host(), stopped: make(chan struct{})}
	s.config.Tree, s.config.ProgressInterval = cmp.Or(config.Tree, DefaultTree), cmp.Or(config.ProgressInterval, defaultProgressInterval)
	if err := s.listen(ctx); err != nil {
		if s.config.Listener != nil {
			_ = s.config.Listener.Close() // The error that led here matters more.
		}
		return nil, fmt.Errorf("serve etcd's protocol: %w", err)
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	s.port = openPort(s)
	s.stop = sync.OnceFunc(func() {
		s.drain()
		s.port.close()
		s.outbox.finishAll()
		host.OnShutdown(nil)
		host.Etcd.Store(nil)
		close(s.stopped)
	})
	host.OnShutdown(s.shutdown)
	s.tending.Go(func() { s.tend(node.Done()) })
	return s, nil
}

func (s *Server) listen(ctx context.Context) (err error) {
	c := &s.config
	switch err := model.ValidateTree(c.Tree); {
	case err != nil:
		return err
	case s.self.Route().Witness:
		return errors.New("a witness holds no data; give its clients the data nodes' addresses")
	case c.Listen == "" && c.Listener == nil:
		return errors.New("it needs an address to listen on")
	case c.ProgressInterval < minProgressInterval:
		return fmt.Errorf("the progress interval is %v, and must be at least %v", c.ProgressInterval, minProgressInterval)
	}
	if c.Listener, err = s.host.Listen(ctx, "the etcd address", c.Listener, c.Listen); err != nil {
		return err
	}
	url, err := s.host.URLOf(c.Listener, c.Advertise)
	if err == nil && !s.host.Etcd.CompareAndSwap(nil, &front.Served{URL: url, Tree: c.Tree}) {
		err = errors.New("the node serves it already")
	}
	return err
}

// tend does what is due with time, until the server or its node has stopped.
func (s *Server) tend(nodeDone <-chan struct{}) {
	ticks := time.NewTicker(tendEvery)
	defer ticks.Stop()
	for led := time.Now(); ; {
		select {
		case now := <-ticks.C:
			if s.self.Route().KnowsPrimary {
				led = now
			}
			s.leaderless.Store(now.Sub(led) > leaderlessAfter)
			s.outbox.dropStalled(now, s.service.RepliesAreAwaited())
		case <-nodeDone:
			s.stop()
			return
		case <-s.stopped:
			return
		}
	}
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() string { return s.config.Listener.Addr().String() }

// shutdown ends the streams, and lets other calls finish until ctx ends.
func (s *Server) shutdown(ctx context.Context) {
	s.drain()
	defer context.AfterFunc(ctx, s.stop)()
	s.port.shutdown(ctx)
	s.stop()
}

// Close cuts off every call, and leaves the node running. Shutting the node down first lets calls
// finish instead. It may be called more than once.
func (s *Server) Close() error {
	s.stop()
	s.tending.Wait()
	return nil
}

// raise keeps the higher of what a counter has and a value, and returns that.
func raise[N int64 | uint64](counter interface {
	Load() N
	CompareAndSwap(from, to N) bool
}, value N) N {
	for {
		if known := counter.Load(); known >= value || counter.CompareAndSwap(known, value) {
			return max(known, value)
		}
	}
}
