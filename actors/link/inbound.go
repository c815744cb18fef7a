package link

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// FirstInbound is the lowest number that the host may give to a connection that
// another site made. The manager numbers those that it dials from 1.
const FirstInbound = 1 << 63

// inbound is the other site's half of a link.
type inbound struct {
	site    string
	hello   *messages.LinkHello
	encoder codec.Encoder
}

// welcome answers the first message on a connection.
func (m *Manager) welcome(connection uint64, message *messages.LinkMessage) {
	hello, link := message.GetHello(), m.link(message.GetHello().GetFromSite())
	var own []codec.Encoder
	if m.cfg.Encoder != nil {
		own = append(own, m.cfg.Encoder)
	}
	encoder, refusal := codec.EncoderFor(hello.GetContentType(), own...)
	switch {
	case hello == nil:
		m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
		return
	case !m.news.Serving:
		refusal = errors.New("this node is not its site's primary")
	case hello.ToSite != m.cfg.Site:
		refusal = fmt.Errorf("it is site %q, not %q", m.cfg.Site, hello.ToSite)
	case link == nil:
		refusal = fmt.Errorf("site %s has no link to %q: run 'link add' there too", m.cfg.Site, hello.FromSite)
	case refusal == nil:
		refusal = link.refuseRival(hello)
	}
	answer := verdict(m.cfg.Codec, message, refusal)
	answer.NotPrimary, answer.PrimaryAddress, answer.Level = !m.news.Serving, m.news.Primary.GetAddress(), m.levelField()
	if refusal == nil {
		answer.Turns, answer.SiteId = link.releasedTurns(), m.cfg.SiteID
	}
	if m.out.Add(transmission(connection, answer)); refusal != nil {
		m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
		return
	}
	// Any earlier connection is from a primary that has been replaced.
	m.hangUpOn(link.Site)
	m.inbound[connection] = &inbound{site: link.Site, hello: hello, encoder: encoder}
	m.router.openAccepted(connection, link.LinkSettings)
	if link.welcomed && link.peerLevel != messages.Level(message.Level) {
		link.hangUp()
	}
	// The other site is evidently there, so the way back need not wait out its pause.
	if link.connection == 0 {
		link.dialAt = m.now
		link.pauses.Reset()
	}
}

func (m *Manager) hangUpOn(site string) {
	for _, connection := range slices.Sorted(maps.Keys(m.inbound)) {
		if m.inbound[connection].site == site {
			m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
			m.dropInbound(connection)
		}
	}
}

func (m *Manager) dropInbound(connection uint64) {
	if in := m.inbound[connection]; in != nil && m.link(in.site) != nil {
		m.link(in.site).downSince = m.now
	}
	m.release(connection)
	delete(m.inbound, connection)
}

func (m *Manager) hasInbound(site string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.inbound)), func(in *inbound) bool { return in.site == site })
}

func (m *Manager) startReceiver(connection uint64, tree string) {
	in := m.inbound[connection]
	if in == nil {
		return
	}
	m.children.adopt(m.now, &ward{
		connection: connection, site: in.site, tree: tree, title: "the receiver at " + m.cfg.Site,
		build: func(string) rules.Machine { return newReceiver(m.newChild(connection, in.site, tree), in.encoder) },
	})
}
