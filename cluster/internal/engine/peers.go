package engine

import (
	"fmt"
	"net"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/gossip"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

// Message implements transport.Handler.
func (l *life) Message(m *messages.PeerMessage) {
	if packet := m.GetGossip(); packet == nil {
		l.actors.Receive(m)
	} else if g := l.gossip.Load(); g != nil && m.SiteId == l.siteID {
		g.Packet(packet)
	}
}

// Refused implements transport.Handler.
func (l *life) Refused(address string) {
	l.tellElection(&messages.PeerNews{Kind: messages.PeerNews_REFUSED, Peer: &messages.Peer{Address: address}})
}

// Dropped implements transport.Handler.
func (l *life) Dropped(address string, to uint64) {
	news := &messages.PeerNews{Kind: messages.PeerNews_DROPPED, Peer: &messages.Peer{Id: to, Address: address}}
	l.tellElection(news)
	l.actors.Tell(rules.Role, news)
}

// Untrusted implements transport.Handler.
func (l *life) Untrusted(address string, err error) {
	l.tellElection(&messages.PeerNews{Kind: messages.PeerNews_UNTRUSTED, Peer: &messages.Peer{Address: address}, Detail: err.Error()})
}

// Stream implements transport.Handler.
func (l *life) Stream(kind transport.Kind, from uint64, conn net.Conn) {
	if g := l.gossip.Load(); kind == transport.KindGossip && g != nil {
		g.Stream(conn)
		return
	}
	defer conn.Close()
	if kind == transport.KindLink {
		l.acceptLink(conn)
	} else if kind == transport.KindSnapshot && l.storage != nil && !l.engine.Rules.Witness {
		l.receiveSnapshot(from, conn)
	}
}

// followRoster keeps gossip and the directory's label abreast of the membership.
func (l *life) followRoster() {
	defer func() {
		if g := l.gossip.Load(); g != nil {
			g.Close()
		}
	}()
	for {
		select {
		case <-l.ctx.Done():
			return
		case roster := <-l.rosters:
			if err := l.takeRoster(roster); err != nil {
				l.Fail(err)
			}
		}
	}
}

func (l *life) takeRoster(roster *messages.Membership) error {
	// A label that does not list the node would have it apply to join again.
	if election.Listed(roster, l.id) == nil {
		return nil
	}
	if dir := l.engine.dir; roster.Index > dir.Identity().Membership.Index {
		if err := dir.SetMembership(roster); err != nil {
			return err
		}
	}
	var peers []*messages.Peer
	for _, m := range roster.Members {
		if m.Id != l.id {
			peers = append(peers, &messages.Peer{Id: m.Id, Address: m.Address})
		}
	}
	if l.gossip.Load() == nil {
		if len(peers) == 0 {
			return nil
		}
		if err := l.startGossip(); err != nil {
			return fmt.Errorf("start gossip: %w", err)
		}
	}
	l.gossip.Load().SetPeers(peers)
	return nil
}

func (l *life) startGossip() error {
	relay := func(kind messages.PeerNews_Kind) func(*messages.Peer) {
		return func(peer *messages.Peer) { l.tellElection(&messages.PeerNews{Kind: kind, Peer: peer}) }
	}
	g, err := gossip.Start(gossip.Config{
		SiteID: l.siteID, ID: l.id, Address: l.engine.Rules.Address, Interval: l.engine.Rules.Heartbeat,
		Transport: l.transport, Logger: l.engine.Logger,
		Alive: relay(messages.PeerNews_GOSSIP_ALIVE), Dead: relay(messages.PeerNews_GOSSIP_DEAD),
	})
	l.gossip.Store(g)
	return err
}
