package engine

import (
	"net"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

// Message implements transport.Handler.
func (l *life) Message(m *messages.PeerMessage) {
	if packet := m.GetGossip(); packet == nil {
		l.actors.Tell(actors.TargetOfPeer(m), m)
	} else if g := l.gossip.Load(); g != nil && m.SiteId == l.siteID {
		g.Packet(packet)
	}
}

// Refused implements transport.Handler.
func (l *life) Refused(address string) {
	l.tellNews(&messages.PeerNews{Kind: messages.PeerNews_REFUSED, Peer: &messages.Peer{Address: address}})
}

// Dropped implements transport.Handler.
func (l *life) Dropped(address string, to uint64) {
	l.tellNews(&messages.PeerNews{Kind: messages.PeerNews_DROPPED, Peer: &messages.Peer{Id: to, Address: address}})
}

// Untrusted implements transport.Handler.
func (l *life) Untrusted(address string, err error) {
	l.tellNews(&messages.PeerNews{Kind: messages.PeerNews_UNTRUSTED, Peer: &messages.Peer{Address: address}, Detail: err.Error()})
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

func (l *life) tellNews(news *messages.PeerNews) {
	for _, to := range actors.TargetsOfNews(news) {
		l.actors.Tell(to, news)
	}
}
