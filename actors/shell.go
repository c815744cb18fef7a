package actors

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxStepsPerFlush keeps a mailbox that never empties from holding back effects.
const maxStepsPerFlush = 64

// shell is the actor around a machine: it brings the messages and the time, and
// carries out the effects.
type shell struct {
	node    *Node
	mailbox actor.Mailbox
	// machine is nil in a child until its parent sends one, at first and after a panic.
	machine rules.Machine
	// name is empty unless the actor is a child.
	name string
	// isParent is set once the machine has spawned a child.
	isParent bool

	steps int
	timer *time.Timer
	// wakeAt is when the timer will fire, or zero.
	wakeAt time.Time
}

func (n *Node) shellAround(machine rules.Machine, dispatcher actor.PropsOption) *actor.Props {
	return propsOf(shell{node: n, machine: machine}, dispatcher)
}

// propsOf describes an actor that is a new copy of a shell each time that it starts.
func propsOf(initial shell, dispatcher actor.PropsOption) *actor.Props {
	initial.mailbox = actor.Unbounded()()
	produce := func() actor.Actor { return new(initial) }
	return actor.PropsFromProducer(produce, actor.WithMailbox(func() actor.Mailbox { return initial.mailbox }), dispatcher)
}

func (s *shell) Receive(ctx actor.Context) {
	// The stack is gone by the time that the supervisor hears of a panic.
	defer func() {
		if reason := recover(); reason != nil && s.name != "" {
			failure := &messages.ChildFailed{Name: s.name, Reason: fmt.Sprint(reason)}
			if _, isDisk := reason.(rules.Unreadable); !isDisk {
				failure.Stack = string(debug.Stack())
			}
			panic(failure)
		} else if reason != nil {
			panic(explain(reason))
		}
	}()
	switch m := ctx.Message().(type) {
	case *actor.Stopping, *actor.Restarting:
		if s.timer != nil {
			s.timer.Stop()
		}
		if s.isParent {
			s.node.children.forgetAll()
		}
		return
	case *actor.Started, *actor.Stopped:
		return
	case rules.Machine:
		s.machine = m
	case *actor.Terminated:
	case *messages.Tick:
		s.wakeAt = time.Time{}
	case proto.Message:
		if s.machine != nil {
			s.machine.Step(time.Now(), m)
		}
	}
	if s.machine == nil {
		return
	}
	if s.steps++; s.steps < maxStepsPerFlush && s.mailbox.UserMessageCount() > 0 {
		return
	}
	s.steps = 0
	for _, effect := range s.machine.Flush(time.Now()) {
		if effect.To == rules.Child && effect.Message == nil {
			s.tendChild(ctx, effect)
		} else {
			s.node.perform(effect)
		}
	}
	s.schedule(ctx.Self())
}

// schedule only ever makes the timer sooner: waking early costs less than
// resetting it after every message.
func (s *shell) schedule(self *actor.PID) {
	deadline := s.machine.Deadline()
	if deadline.IsZero() || (!s.wakeAt.IsZero() && !deadline.Before(s.wakeAt)) {
		return
	}
	s.wakeAt = deadline
	if s.timer == nil {
		s.timer = time.AfterFunc(time.Until(deadline), func() { s.wake(self) })
	} else {
		s.timer.Reset(time.Until(deadline))
	}
}

func (s *shell) wake(self *actor.PID) {
	if s.name != "" {
		s.node.tellChild(s.name, new(messages.Tick))
	} else {
		s.node.system.Root.Send(self, new(messages.Tick))
	}
}

func explain(reason any) error {
	switch reason := reason.(type) {
	case diskError:
		return reason.error
	case error:
		// Raft panics with the error of a log that cannot be read.
		if _, bug := errors.AsType[runtime.Error](reason); !bug {
			return reason
		}
	}
	return fmt.Errorf("internal error, please report it: %v\n%s", reason, debug.Stack())
}
