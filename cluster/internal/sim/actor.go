package sim

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxIdleWakes is how often in a row a machine may ask to be woken at once.
const maxIdleWakes = 100

// actor is a machine with a mailbox and a timer, as the product's shell gives it.
type actor struct {
	node    *node
	name    string
	target  rules.Target
	machine rules.Machine

	mailbox []proto.Message
	// due is set while a turn is on the agenda.
	due, stopped bool
	// doomed is set on a shipper or a receiver that is to panic in its next turn.
	doomed bool
	// wakeAt is when the timer fires, or 0.
	wakeAt    time.Duration
	idleWakes int
}

// post sends a message to an actor, by way of its rules.Router if it has one.
func (a *actor) post(m proto.Message) {
	if a == nil {
		return
	}
	if router, ok := a.machine.(rules.Router); ok {
		router.Route(m, a.deliverRouted)
	} else {
		a.enqueue(m)
	}
}

func (a *actor) deliverRouted(effect rules.Effect) {
	if effect.To == a.target {
		a.enqueue(effect.Message)
	} else {
		a.node.perform(effect)
	}
}

func (a *actor) enqueue(m proto.Message) {
	if !a.stopped {
		a.mailbox = append(a.mailbox, m)
		a.wake()
	}
}

func (a *actor) wake() {
	if !a.due && !a.stopped {
		a.due = true
		a.node.after(a.latency(), a.turn)
	}
}

// latency is the wait for a processor, or for the disk.
func (a *actor) latency() time.Duration {
	n := a.node
	switch {
	case a.target == rules.LogWriter:
		return n.between(ms/5, 3*ms+n.slowLog)
	case a.target == rules.Applier:
		return n.between(ms/50, ms+n.slowState)
	case n.random.IntN(200) == 0:
		return n.between(ms, 30*ms)
	}
	return n.between(ms/100, ms/5)
}

func (a *actor) heldUntil() time.Duration {
	if a.target == rules.LogWriter {
		return max(a.node.frozenUntil, a.node.stalledUntil)
	}
	return a.node.frozenUntil
}

func (a *actor) turn() {
	if wait := a.heldUntil() - a.node.now; wait > 0 && !a.stopped {
		// In steps, since a hold can be lifted early.
		a.node.after(min(wait, heartbeat)+a.latency(), a.turn)
		return
	}
	a.due = false
	a.work()
}

// work steps the machine through some or all of its mail, and flushes it.
func (a *actor) work() {
	if a.stopped {
		return
	}
	n, mail := a.node, a.mailbox
	if len(mail) > 1 && n.chance(25) {
		mail = mail[:1+n.random.IntN(len(mail))]
	}
	a.mailbox = a.mailbox[len(mail):]
	for _, m := range mail {
		n.traceMessage(a, m)
		a.machine.Step(n.clock(), m)
	}
	effects := a.machine.Flush(n.clock())
	if a.doomed {
		a.panicDuring(effects)
		return
	}
	n.observe(a, effects)
	for _, effect := range effects {
		n.perform(effect)
	}
	if len(a.mailbox) > 0 {
		a.wake()
	}
	a.setTimer(len(mail)+len(effects) == 0)
}

// panicChild has a shipper or a receiver panic, at once or when it next has work.
func (n *node) panicChild() {
	if !n.up() || len(n.life.children) == 0 {
		return
	}
	victim := n.life.children[pick(n.world, slices.Sorted(maps.Keys(n.life.children))...)]
	if victim.doomed = true; n.chance(25) {
		victim.wake()
	}
}

// panicDuring ends a child part of the way through its effects, and loses its mail.
func (a *actor) panicDuring(effects []rules.Effect) {
	n := a.node
	for _, effect := range effects[:n.random.IntN(len(effects)+1)] {
		n.perform(effect)
	}
	a.stopped = true
	n.post(rules.Links, &messages.ChildFailed{Name: a.name, Reason: "a simulated panic"})
}

func (a *actor) setTimer(wasIdle bool) {
	n, deadline := a.node, a.machine.Deadline()
	if deadline.IsZero() {
		return
	}
	wait := max(0, deadline.Sub(n.clock()))
	if a.idleWakes++; wait > 0 || !wasIdle {
		a.idleWakes = 0
	} else if a.idleWakes > maxIdleWakes {
		n.fail("the %s actor of %s spins: its deadline is past, and it does nothing", a.name, n.name)
	}
	if at := n.now + wait; a.wakeAt == 0 || at < a.wakeAt {
		a.wakeAt = at
		n.after(wait, func() {
			if a.wakeAt == at {
				a.wakeAt = 0
				a.wake()
			}
		})
	}
}
