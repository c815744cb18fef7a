package gossip

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

// Durations, in probe intervals.
const (
	// rejoinIntervals is the pause between attempts to join a missing peer.
	rejoinIntervals = 3
	// exchangeIntervals is the time allowed for comparing lists with a peer.
	exchangeIntervals = 10
	// resyncIntervals is how often lists are compared when nothing is amiss.
	resyncIntervals = 100
)

// Config describes a node's part in gossip.
type Config struct {
	// SiteID keeps the gossip of different sites apart.
	SiteID uint64
	// ID and Address are this node's, as its peers know it.
	ID      uint64
	Address string
	// ClientAddress, if set, is passed on to every member. It must fit memberlist.MetaMaxSize.
	ClientAddress string
	// Interval is the time between probes. A death takes five to ten to report.
	Interval time.Duration
	// Transport carries the gossip. It is not closed by Close.
	Transport *transport.Transport
	// Logger gets memberlist's log, all at the debug level. It may be nil.
	Logger *slog.Logger
	// Alive and Dead are called from one goroutine, never for this node and never
	// after Close. They must not block.
	Alive, Dead func(*messages.Peer)
}

// Gossip is a running member. It is safe for concurrent use.
type Gossip struct {
	config  Config
	list    *memberlist.Memberlist
	carrier *carrier
	roll    *roll
	peers   atomic.Pointer[[]member]
	// changed gets a token when the roll or the peers have.
	changed chan struct{}

	ctx       context.Context
	cancel    context.CancelFunc
	group     sync.WaitGroup
	closeOnce sync.Once
}

// Start begins to gossip, with nobody until SetPeers is called or a peer calls.
func Start(config Config) (*Gossip, error) {
	if config.Interval <= 0 || config.Transport == nil || config.Alive == nil || config.Dead == nil {
		return nil, errors.New("start gossip: it needs a positive Interval, a Transport, Alive and Dead")
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	g := &Gossip{config: config, changed: make(chan struct{}, 1)}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.peers.Store(new([]member))
	g.roll = &roll{changed: g.changed, members: map[member]string{}}
	g.carrier = &carrier{
		ctx:     g.ctx,
		config:  config,
		packets: make(chan *memberlist.Packet, packetBacklog),
		streams: make(chan net.Conn),
	}
	var err error
	if g.list, err = memberlist.Create(g.memberlistConfig()); err != nil {
		g.cancel()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	g.group.Go(g.run)
	return g, nil
}

func (g *Gossip) memberlistConfig() *memberlist.Config {
	interval := g.config.Interval
	c := memberlist.DefaultLANConfig()
	c.Name = member{g.config.ID, g.config.Address}.name()
	c.Label = strconv.FormatUint(g.config.SiteID, 16)
	c.RequireNodeNames = true
	c.Transport = g.carrier
	c.Events, c.Delegate = g.roll, advertisement(g.config.ClientAddress)
	c.Logger = log.New(logWriter{g.ctx, g.config.Logger}, "", 0)

	c.ProbeInterval = interval
	c.ProbeTimeout = interval / 2
	c.GossipInterval = interval
	c.TCPTimeout = exchangeIntervals * interval
	c.PushPullInterval = resyncIntervals * interval
	c.GossipToTheDeadTime = resyncIntervals * interval
	c.SuspicionMaxTimeoutMult = 2
	// No probe may outlast the interval, which is all that Close waits.
	c.AwarenessMaxMultiplier = 1
	// Packets travel over TCP as it is, and are too small to be worth compressing.
	c.DisableTcpPings = true
	c.EnableCompression = false
	return c
}

// SetPeers says whom to join, now and whenever they go missing. It never blocks.
func (g *Gossip) SetPeers(peers []*messages.Peer) {
	var members []member
	for _, peer := range peers {
		if peer.GetId() != g.config.ID && peer.GetAddress() != "" {
			members = append(members, member{peer.Id, peer.Address})
		}
	}
	g.peers.Store(&members)
	wake.Signal(g.changed)
}

// Endpoints returns the client addresses that the living peers advertise.
func (g *Gossip) Endpoints() []*messages.Endpoint {
	var endpoints []*messages.Endpoint
	living := g.roll.living()
	for _, peer := range *g.peers.Load() {
		if address := living[peer]; address != "" {
			endpoints = append(endpoints, &messages.Endpoint{NodeId: peer.id, Address: address})
		}
	}
	return endpoints
}

// Packet takes over the body of a gossip message. It never blocks.
func (g *Gossip) Packet(packet []byte) {
	select {
	case g.carrier.packets <- &memberlist.Packet{Buf: packet, From: dummyAddress(), Timestamp: time.Now()}:
	default:
	}
}

// Stream serves a stream of transport.KindGossip to its end, and closes it.
func (g *Gossip) Stream(conn net.Conn) {
	loan := g.carrier.lend(conn)
	defer loan.Close()
	select {
	case g.carrier.streams <- loan:
		<-loan.over
	case <-loan.over:
	}
}

// Close stops gossiping, without a word to the peers. It can take an Interval.
func (g *Gossip) Close() {
	g.closeOnce.Do(func() {
		g.cancel()
		_ = g.list.Shutdown() // It always returns nil.
		g.group.Wait()
		// Shutdown neither interrupts a probe nor offers a way to wait for one.
		time.Sleep(time.Until(g.carrier.lastSent().Add(g.config.Interval)))
	})
}

// run keeps the owner's picture, and memberlist's, in line with the facts.
func (g *Gossip) run() {
	ticker := time.NewTicker(g.config.Interval)
	defer ticker.Stop()
	reported := map[uint64]member{}
	joining := map[member]struct{}{}
	joined := make(chan member)
	for {
		select {
		case <-g.ctx.Done():
			return
		case peer := <-joined:
			delete(joining, peer)
		case <-g.changed:
		case <-ticker.C:
		}

		living := g.livingByID()
		for _, peer := range *g.peers.Load() {
			_, isLiving := living[peer.id]
			if _, isJoining := joining[peer]; !isLiving && !isJoining {
				joining[peer] = struct{}{}
				g.group.Go(func() { g.join(peer, joined) })
			}
		}
		g.report(living, reported)
	}
}

// livingByID returns the other nodes that live, at any address.
func (g *Gossip) livingByID() map[uint64]member {
	living := map[uint64]member{}
	for m := range g.roll.living() {
		if m.id != g.config.ID {
			living[m.id] = m
		}
	}
	return living
}

// join makes one attempt, and says so when it is time for another.
func (g *Gossip) join(peer member, done chan<- member) {
	// Memberlist logs a failure, and success shows in the roll.
	_, _ = g.list.Join([]string{peer.name() + "/" + dummyAddress().String()})
	select {
	case <-time.After(rejoinIntervals * g.config.Interval):
	case <-g.ctx.Done():
	}
	select {
	case done <- peer:
	case <-g.ctx.Done():
	}
}

// report tells the owner how living differs from what it was last told.
func (g *Gossip) report(living, reported map[uint64]member) {
	for id, m := range living {
		if _, ok := reported[id]; !ok {
			g.config.Alive(&messages.Peer{Id: id, Address: m.address})
		}
		reported[id] = m
	}
	for id, m := range reported {
		if _, ok := living[id]; ok {
			continue
		}
		if _, err := g.list.Ping(m.name(), dummyAddress()); err != nil && g.ctx.Err() == nil {
			delete(reported, id)
			g.config.Dead(&messages.Peer{Id: id, Address: m.address})
		}
	}
}
