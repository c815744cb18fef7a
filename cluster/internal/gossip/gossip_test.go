package gossip

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const interval = 50 * time.Millisecond

// machine is a loopback port behind a name that only the site's Dial resolves.
type machine struct {
	address, clientAddress string
	listener               net.Listener
	running                atomic.Pointer[node]
	// isolated makes all bytes to and from the machine vanish.
	isolated atomic.Bool
}

type site struct {
	t        *testing.T
	machines []*machine
}

func newSite(t *testing.T, machines int) *site {
	s := &site{t: t}
	for i := range machines {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		m := &machine{address: fmt.Sprintf("n%d.invalid:7401", i), listener: listener}
		s.machines = append(s.machines, m)
		go func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				if n := m.running.Load(); n != nil {
					n.transport.Serve(conn)
				} else {
					conn.Close()
				}
			}
		}()
	}
	return s
}

func (s *site) dial(ctx context.Context, from *machine, address string) (net.Conn, error) {
	for _, to := range s.machines {
		if to.address == address {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.listener.Addr().String())
			if err != nil {
				return nil, err
			}
			return cable{conn, from, to}, nil
		}
	}
	return nil, fmt.Errorf("no machine at %q", address)
}

type cable struct {
	net.Conn
	from, to *machine
}

func (c cable) Write(p []byte) (int, error) {
	if c.from.isolated.Load() || c.to.isolated.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

type node struct {
	peer      *messages.Peer
	transport *transport.Transport
	gossip    *Gossip

	mu    sync.Mutex
	alive map[uint64]bool
}

func (s *site) start(siteID, id uint64, m *machine) *node {
	n := &node{peer: &messages.Peer{Id: id, Address: m.address}, alive: map[uint64]bool{}}
	n.transport = transport.New(transport.Config{
		ID: id, Heartbeat: interval, Timeout: 4 * interval,
		Dial: func(ctx context.Context, address string) (net.Conn, error) { return s.dial(ctx, m, address) },
	})
	note := func(alive bool) func(*messages.Peer) {
		return func(peer *messages.Peer) {
			n.mu.Lock()
			defer n.mu.Unlock()
			if peer.Id == id || n.alive[peer.Id] == alive {
				s.t.Errorf("node %d was told out of turn that %v is alive: %t", id, peer, alive)
			}
			n.alive[peer.Id] = alive
		}
	}
	var err error
	n.gossip, err = Start(Config{
		SiteID: siteID, ID: id, Address: m.address, ClientAddress: m.clientAddress, Interval: interval,
		Transport: n.transport, Alive: note(true), Dead: note(false),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(n.stop)
	n.transport.SetHandler(n)
	m.running.Store(n)
	return n
}

// startThree starts a site, and waits until all know each other.
func (s *site) startThree() (a, b, c *node) {
	a, b, c = s.start(1, 1, s.machines[0]), s.start(1, 2, s.machines[1]), s.start(1, 3, s.machines[2])
	for _, n := range []*node{a, b, c} {
		n.gossip.SetPeers([]*messages.Peer{a.peer, b.peer, c.peer})
	}
	s.wantAllAlive(a, b, c)
	return a, b, c
}

func (s *site) wantAllAlive(nodes ...*node) {
	s.t.Helper()
	eventually.Holds(s.t, "all see each other alive", func() bool {
		for _, n := range nodes {
			for _, other := range nodes {
				if n != other && !n.sees(other) {
					return false
				}
			}
		}
		return true
	})
}

func (n *node) stop() {
	n.transport.Close()
	n.gossip.Close()
}

func (n *node) sees(other *node) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.alive[other.peer.Id]
}

func (n *node) Message(m *messages.PeerMessage) {
	if m.To == n.peer.Id {
		n.gossip.Packet(m.GetGossip())
	}
}

func (n *node) Stream(_ transport.Kind, _ uint64, conn net.Conn) { n.gossip.Stream(conn) }
func (n *node) Refused(string)                                   {}
func (n *node) Dropped(string, uint64)                           {}
func (n *node) Untrusted(string, error)                          {}

func TestARestartedNodeDiesAndComesBack(t *testing.T) {
	s := newSite(t, 3)
	a, b, c := s.startThree()
	c.stop()
	eventually.Holds(t, "the others see it dead", func() bool { return !a.sees(c) && !b.sees(c) })
	// It is told of no peers: the others must come looking.
	s.wantAllAlive(a, b, s.start(1, 3, s.machines[2]))
}

func TestAPartitionKillsAndHealingRevives(t *testing.T) {
	s := newSite(t, 3)
	a, b, c := s.startThree()
	s.machines[2].isolated.Store(true)
	eventually.Holds(t, "each side sees the other dead", func() bool { return !a.sees(c) && !b.sees(c) && !c.sees(a) && !c.sees(b) })
	s.machines[2].isolated.Store(false)
	s.wantAllAlive(a, b, c)
}

func TestAnotherNodeAtTheAddressKeepsNobodyAlive(t *testing.T) {
	s := newSite(t, 3)
	a, b, c := s.startThree()
	c.stop()
	successor := s.start(1, 4, s.machines[2])
	successor.gossip.SetPeers([]*messages.Peer{a.peer})
	s.wantAllAlive(a, b, successor)
	eventually.Holds(t, "the former node is dead", func() bool { return !a.sees(c) && !b.sees(c) })
}

func TestANodeThatMovesOutlivesItsOldAddress(t *testing.T) {
	s := newSite(t, 4)
	a, b, c := s.startThree()
	c.stop()
	moved := s.start(1, 3, s.machines[3])
	moved.gossip.SetPeers([]*messages.Peer{a.peer, b.peer})
	eventually.Holds(t, "the old address is given up", func() bool {
		_, listed := a.gossip.roll.living()[member{3, c.peer.Address}]
		return !listed
	})
	s.wantAllAlive(a, b, moved)
}

func TestAReportOfADeathIsCheckedFirst(t *testing.T) {
	s := newSite(t, 3)
	a, b, c := s.startThree()
	c.stop()
	// A busy machine may lose one ping, but not every one.
	eventually.Holds(t, "of two nodes said to be dead, only the silent one is reported", func() bool {
		var dead []uint64
		judge := &Gossip{list: a.gossip.list, ctx: t.Context(), config: Config{
			Dead: func(peer *messages.Peer) { dead = append(dead, peer.Id) },
		}}
		judge.report(nil, map[uint64]member{2: {2, b.peer.Address}, 3: {3, c.peer.Address}})
		return slices.Equal(dead, []uint64{3})
	})
}

func TestSitesDoNotMix(t *testing.T) {
	s := newSite(t, 2)
	a, stranger := s.start(1, 1, s.machines[0]), s.start(2, 2, s.machines[1])
	name := member{stranger.peer.Id, stranger.peer.Address}.name()
	if _, err := a.gossip.list.Join([]string{name + "/" + dummyAddress().String()}); err == nil {
		t.Error("a node joined another site")
	}
	if len(a.gossip.livingByID())+len(stranger.gossip.livingByID()) > 0 {
		t.Error("nodes of two sites list each other")
	}
}

func TestJunkIsIgnoredAndCloseEndsStreams(t *testing.T) {
	s := newSite(t, 3)
	a, b, c := s.startThree()
	for first := range 256 {
		a.gossip.Packet([]byte{byte(first), 0xff, 0xff})
	}
	a.gossip.Packet(nil)
	s.wantAllAlive(a, b, c)

	idle, err := b.transport.Open(t.Context(), a.peer.Address, 1, transport.KindGossip)
	if err != nil {
		t.Fatal(err)
	}
	defer idle.Close()
	a.gossip.Close()
	if n, err := idle.Read(make([]byte, 1)); err == nil {
		t.Errorf("read %d bytes from a closed member", n)
	}
}

func TestNamesCarryAnyAddress(t *testing.T) {
	for _, address := range []string{"127.0.0.1:7401", "[fe80::1%eth0]:7401", "n0.example:7401", "a/b@c"} {
		want := member{1<<63 - 1, address}
		if got, err := parseName(want.name()); err != nil || got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	for _, name := range []string{"", "n0", "zz@host:1", "1@%"} {
		if _, err := parseName(name); err == nil {
			t.Errorf("name %q was accepted", name)
		}
	}
}

func TestClientAddressesTravelAndFollowARestart(t *testing.T) {
	s := newSite(t, 3)
	s.machines[1].clientAddress = "b.invalid:7400"
	a, b, c := s.startThree()
	wantEndpoints := func(want ...string) {
		t.Helper()
		eventually.Holds(t, fmt.Sprint("the endpoints are ", want), func() bool {
			return slices.EqualFunc(a.gossip.Endpoints(), want, func(got *messages.Endpoint, address string) bool {
				return got.NodeId == b.peer.Id && got.Address == address
			})
		})
	}
	wantEndpoints("b.invalid:7400")
	b.stop()
	s.machines[1].clientAddress = "moved.invalid:7400"
	b = s.start(1, 2, s.machines[1])
	b.gossip.SetPeers([]*messages.Peer{a.peer, c.peer})
	wantEndpoints("moved.invalid:7400")
	b.stop()
	wantEndpoints()
}
