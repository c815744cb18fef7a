package sim

import (
	"bytes"
	"time"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// route is one direction between two nodes.
type route struct{ from, to *node }

// weather is what befalls all of a site's messages and disks.
type weather struct {
	lossPercent, repeatPercent int
	// jitter lets messages overtake each other.
	jitter    time.Duration
	fullUntil time.Duration
}

type wireMessage interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// encode puts a message on the wire, so that no two nodes share memory.
func (n *node) encode(to *node, m wireMessage) []byte {
	wire := must(m.MarshalVT())
	n.digest(wire)
	if to.config.Witness && bytes.Contains(wire, []byte(secret)) {
		n.fail("%s sends a key, a value or a tree's name to witness %s", n.name, to.name)
	}
	return wire
}

func (n *node) transit(to *node) time.Duration {
	return n.between(ms/10, ms) + n.delays[route{n, to}]
}

func (n *node) send(address string, m *messages.PeerMessage) {
	to := n.addresses[address]
	if to == nil {
		return
	}
	wire := n.encode(to, m)
	switch {
	case n.cuts[route{n, to}]:
	case !to.up():
		to.refuse(n)
	case n.chance(n.lossPercent):
		if m.GetHeartbeat() == nil && n.chance(30) {
			n.tellNews(&messages.PeerNews{Kind: messages.PeerNews_DROPPED, Peer: &messages.Peer{Id: m.To, Address: address}})
		}
	default:
		// Whoever is at the address by then gets it, even in a later life.
		deliver := func() {
			received := new(messages.PeerMessage)
			check(received.UnmarshalVT(wire))
			to.post(actors.TargetOfPeer(received), received)
		}
		n.after(n.transit(to)+n.between(0, n.jitter), deliver)
		if n.chance(n.repeatPercent) {
			n.after(n.between(0, pick(n.world, 5*ms, time.Second)), deliver)
		}
	}
}

// refuse tells a caller that nothing listens here, if this node's kernel can.
func (n *node) refuse(caller *node) {
	if n.refuses && caller.up() && !n.cuts[route{n, caller}] {
		caller.hear(messages.PeerNews_REFUSED, n)
	}
}

func (n *node) hear(kind messages.PeerNews_Kind, about *node) {
	news := &messages.PeerNews{Kind: kind, Peer: &messages.Peer{Id: about.disk.id(), Address: about.config.Address}}
	n.later(about.transit(n), func() { n.tellNews(news) })
}

func (n *node) reaches(to *node) bool { return !n.cuts[route{n, to}] && !n.cuts[route{to, n}] }

func (n *node) sendSnapshot(order *messages.SendSnapshot) {
	to, sender, siteID := n.addresses[order.To.Address], n.disk.id(), n.disk.label.Membership.SiteId
	if to.config.Witness {
		n.fail("%s sends its state to witness %s", n.name, to.name)
	}
	l := n.life
	l.snapshots[order.Id] = true
	wanted := func() bool {
		return l.snapshots[order.Id] && n.reaches(to) && to.up() && to.disk.id() == order.To.Id && !to.disk.damaged &&
			to.disk.label.Membership.GetSiteId() == siteID && order.Term >= to.life.news.GetTerm()
	}
	finish := func(outcome messages.SnapshotProgress_Stage) {
		n.later(to.transit(n), func() { n.post(rules.Election, &messages.SnapshotProgress{Id: order.Id, Stage: outcome}) })
	}
	n.later(n.transit(to), func() {
		if !wanted() {
			finish(messages.SnapshotProgress_FAILED)
			return
		}
		dump := n.disk.state.dump()
		n.later(n.transit(to)+n.between(0, pick(n.world, 10*ms, 10*ms, 500*ms)), func() {
			outcome := messages.SnapshotProgress_FAILED
			if wanted() {
				to.stageSnapshot(dump, &messages.SnapshotOffer{SiteId: siteID, From: sender, Term: order.Term})
				if !n.chance(n.lossPercent) {
					outcome = messages.SnapshotProgress_DELIVERED
				}
			}
			finish(outcome)
		})
	})
}

func (n *node) stageSnapshot(dump []byte, offer *messages.SnapshotOffer) {
	state, number := &n.disk.state, n.next()
	staged := must(state.Stage(bytes.NewReader(dump)))
	state.stages[number] = stage{staged, dump}
	n.post(rules.Election, &messages.SnapshotStaged{Stage: number, Offer: offer, Meta: staged.Summary().Meta})
}
