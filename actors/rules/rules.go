// Package rules says how a node's decisions are kept apart from its I/O. It is
// not for import.
//
// A [Machine] takes messages and the time, and returns [Effect] values. It owns
// no goroutine, clock or socket, so an actor can drive it in production and a
// single loop can drive a whole site of them in a test.
package rules

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// MaxVoters is the most voters that a site may have.
const MaxVoters = 7

// Machine is the rules of one actor.
type Machine interface {
	// Step takes one message. Its effects wait for Flush, so that whatever
	// arrives together is handled together.
	Step(now time.Time, message proto.Message)
	// Flush acts on the messages so far and on the time. The slice that it
	// returns is valid until the next call of either method.
	Flush(now time.Time) []Effect
	// Deadline is when Flush must next be called, or zero for no such time.
	Deadline() time.Time
}

// Router is a machine with children, most of whose mail is really for them.
type Router interface {
	Machine
	// Route is given every message for the machine, on the sender's goroutine, and
	// passes to deliver whatever is to be sent in its place. Only an effect for the
	// machine's own target reaches its mailbox. Route is safe for concurrent use and
	// does no I/O; deliver must not block, or call Route.
	Route(message proto.Message, deliver func(Effect))
}

// Target is whom an effect is for.
type Target int

// A node's actors, the node around them, and the network.
const (
	Election Target = iota
	Role
	LogWriter
	Applier
	Monitor
	Links
	Host
	Peer
	// Child is an actor that the node's Router has spawned. Any actor may write to one.
	Child
)

// Effect is a message to deliver.
type Effect struct {
	To Target
	// Address is a Peer's address, or a Child's name.
	Address string
	// For a Child, Spawn starts it and an effect with neither stops it.
	Message proto.Message
	Spawn   Machine
}

// Outbox gathers a machine's effects.
type Outbox struct {
	gathering, taken []Effect
}

// Add adds any effect.
func (o *Outbox) Add(effect Effect) { o.gathering = append(o.gathering, effect) }

// Tell adds a message for a part of this node.
func (o *Outbox) Tell(to Target, message proto.Message) {
	o.gathering = append(o.gathering, Effect{To: to, Message: message})
}

// Send adds a message for another node.
func (o *Outbox) Send(address string, message *messages.PeerMessage) {
	o.gathering = append(o.gathering, Effect{To: Peer, Address: address, Message: message})
}

// Spawn starts a child, or gives a new machine to one that has panicked. The machine
// is flushed at once, and gets none of the mail that was sent before.
func (o *Outbox) Spawn(name string, machine Machine) {
	o.gathering = append(o.gathering, Effect{To: Child, Address: name, Spawn: machine})
}

// TellChild adds a message for a child.
func (o *Outbox) TellChild(name string, message proto.Message) {
	o.gathering = append(o.gathering, Effect{To: Child, Address: name, Message: message})
}

// Dismiss stops a child.
func (o *Outbox) Dismiss(name string) {
	o.gathering = append(o.gathering, Effect{To: Child, Address: name})
}

// Answer adds the reply to a call, for whoever made or forwarded it.
func (o *Outbox) Answer(siteID, self uint64, call *messages.Call, reply *messages.Reply) {
	reply.Id = call.Id
	if call.ForChild != "" {
		o.TellChild(call.ForChild, reply)
		return
	}
	if call.ForLinks {
		o.Tell(Links, reply)
		return
	}
	if call.Origin == nil {
		o.Tell(Host, reply)
		return
	}
	o.Send(call.Origin.Address, &messages.PeerMessage{
		SiteId: siteID, From: self, To: call.Origin.Id,
		Body: &messages.PeerMessage_Reply{Reply: reply},
	})
}

// Take returns the effects gathered since it was last called.
func (o *Outbox) Take() []Effect {
	clear(o.taken)
	o.gathering, o.taken = o.taken[:0], o.gathering
	return o.taken
}

// Earliest returns the earlier of two deadlines, where zero means none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
