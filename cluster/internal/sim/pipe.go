package sim

import (
	"time"

	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// pipe is a link's connection. It keeps order, and loses nothing without ending.
type pipe [2]pipeEnd

// pipeEnd is one node's end of a pipe.
type pipeEnd struct {
	node       *node
	life       *life
	connection uint64
	other      *pipeEnd
	// arrivesAt is when the last thing sent from here reaches the other end.
	arrivesAt time.Duration
	// mute is set once nothing more from here will arrive.
	mute bool
}

func (n *node) dial(order *messages.DialLink) {
	p, to := new(pipe), n.addresses[order.Address]
	p[0] = pipeEnd{node: n, life: n.life, connection: order.Connection, other: &p[1]}
	p[1] = pipeEnd{node: to, life: to.life, other: &p[0]}
	n.life.ends[order.Connection] = &p[0]
	if !to.up() || !n.reaches(to) {
		p[1].vanish(!to.up() && to.refuses)
		p[0].mute = true
		return
	}
	p[1].connection = link.FirstInbound + to.life.accepted
	to.life.accepted++
	to.life.ends[p[1].connection] = &p[1]
	n.pipes = append(n.pipes, p)
}

func (e *pipeEnd) open() bool {
	return e.life != nil && e.node.life == e.life && e.life.ends[e.connection] == e
}

// inOrder runs something at the other end, after all that was sent before.
func (e *pipeEnd) inOrder(run func()) {
	n := e.node
	e.arrivesAt = max(e.arrivesAt, n.now+n.transit(e.other.node)+n.between(ms, 15*ms))
	n.after(e.arrivesAt-n.now, run)
}

func (e *pipeEnd) send(m *messages.LinkMessage) {
	if e == nil || e.mute {
		return
	}
	n, to := e.node, e.other
	wire := n.encode(to.node, m)
	if n.cuts[route{n, to.node}] {
		e.sever()
		return
	}
	e.inOrder(func() {
		if !to.open() {
			return
		}
		received := new(messages.LinkMessage)
		check(received.UnmarshalVT(wire))
		// A receiver may ask for small shipments. That splits batches and seeds as
		// megabytes of data would.
		if ack := received.GetAck(); ack != nil && n.frameRecords != 0 {
			ack.BatchRecords = new(n.frameRecords)
		}
		to.node.post(rules.Links, &messages.LinkTraffic{Connection: to.connection, Message: received})
	})
}

func (e *pipeEnd) close(reason string) {
	if e.open() {
		delete(e.life.ends, e.connection)
		e.node.post(rules.Links, &messages.LinkClosed{Connection: e.connection, Reason: reason})
	}
}

// sever stops what is sent from here. Each end finds out in its own time.
func (e *pipeEnd) sever() {
	e.vanish(false)
	e.node.after(e.node.between(0, time.Second), func() { e.close("silence") })
}

// vanish ends this side, with or without a word to the other.
func (e *pipeEnd) vanish(audibly bool) {
	if audibly && !e.mute && e.node.reaches(e.other.node) {
		e.inOrder(func() { e.other.close("the other site hung up") })
	} else {
		e.node.after(e.node.between(50*ms, time.Second), func() { e.other.close("silence") })
	}
	e.mute = true
}

func (e *pipeEnd) hangUp() {
	if e != nil {
		e.vanish(true)
		e.node.after(e.node.between(0, 5*ms), func() { e.close("this site hung up") })
	}
}
