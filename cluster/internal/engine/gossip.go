package engine

import (
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/gossip"
	"github.com/heliograph-kv/heliograph/messages"
)

// gossipWith has the node gossip with a roster's other members, once there are any.
func (l *life) gossipWith(roster *messages.Membership) error {
	if election.Listed(roster, l.id) == nil {
		return nil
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
			return err
		}
	}
	l.gossip.Load().SetPeers(peers)
	return nil
}

func (l *life) startGossip() error {
	relay := func(kind messages.PeerNews_Kind) func(*messages.Peer) {
		return func(peer *messages.Peer) { l.tellNews(&messages.PeerNews{Kind: kind, Peer: peer}) }
	}
	e := l.engine
	g, err := gossip.Start(gossip.Config{
		SiteID: l.siteID, ID: l.id, Address: e.Rules.Address, ClientAddress: e.ClientAddress, Interval: e.Rules.Heartbeat,
		Transport: l.transport, Logger: e.Logger,
		Alive: relay(messages.PeerNews_GOSSIP_ALIVE), Dead: relay(messages.PeerNews_GOSSIP_DEAD),
	})
	l.gossip.Store(g)
	return err
}

func (l *life) stopGossip() {
	if g := l.gossip.Load(); g != nil {
		g.Close()
	}
}

// Endpoints returns the client addresses that the site's live data nodes advertise.
func (e *Engine) Endpoints() []*messages.Endpoint {
	l := e.life.Load()
	var endpoints []*messages.Endpoint
	if e.ClientAddress != "" && l.storage != nil {
		endpoints = append(endpoints, &messages.Endpoint{NodeId: l.id, Address: e.ClientAddress})
	}
	if g := l.gossip.Load(); g != nil {
		endpoints = append(endpoints, g.Endpoints()...)
	}
	return endpoints
}
