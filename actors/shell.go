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
	machine rules.Machine
	mailbox actor.Mailbox

	// children are by the names that the machine gave them.
	children map[string]*actor.PID

	steps int
	timer *time.Timer
	// wakeAt is when the timer will fire, or zero.
	wakeAt time.Time
}

func (n *Node) shellAround(machine rules.Machine, dispatcher actor.PropsOption) *actor.Props {
	s := &shell{node: n, machine: machine, mailbox: actor.Unbounded()()}
	return actor.PropsFromProducer(func() actor.Actor { return s }, actor.WithMailbox(func() actor.Mailbox { return s.mailbox }), dispatcher)
}

func (s *shell) Receive(ctx actor.Context) {
	// The stack is gone by the time that the supervisor hears of a panic.
	defer func() {
		if reason := recover(); reason != nil {
			panic(explain(reason))
		}
	}()
	switch m := ctx.Message().(type) {
	case *actor.Stopping:
		if s.timer != nil {
			s.timer.Stop()
		}
		return
	case *actor.Started, *actor.Stopped:
		return
	case *actor.Terminated:
	case *messages.Tick:
		s.wakeAt = time.Time{}
	case proto.Message:
		s.machine.Step(time.Now(), m)
	}
	if s.steps++; s.steps < maxStepsPerFlush && s.mailbox.UserMessageCount() > 0 {
		return
	}
	s.steps = 0
	for _, effect := range s.machine.Flush(time.Now()) {
		if effect.To == rules.Child {
			s.tendChild(ctx, effect)
		} else {
			s.node.perform(effect)
		}
	}
	s.schedule(ctx.Self())
}

func (s *shell) tendChild(ctx actor.Context, effect rules.Effect) {
	child := s.children[effect.Address]
	if effect.Message != nil {
		if child != nil {
			ctx.Send(child, effect.Message)
		}
		return
	}
	if child != nil {
		ctx.Stop(child)
		delete(s.children, effect.Address)
	}
	if effect.Spawn != nil {
		if s.children == nil {
			s.children = map[string]*actor.PID{}
		}
		child = ctx.Spawn(s.node.shellAround(effect.Spawn, actor.WithDispatcher(sharedGoroutines{&s.node.running})))
		s.children[effect.Address] = child
		ctx.Send(child, new(messages.Tick))
	}
}

// HandleFailure implements actor.SupervisorStrategy. The machine decides when to
// start a child again, since it alone can give the new one its bearings.
func (s *shell) HandleFailure(system *actor.ActorSystem, parent actor.Supervisor, failed *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	parent.StopChildren(failed)
	for name, child := range s.children {
		if child.Equal(failed) {
			delete(s.children, name)
			system.Root.Send(parent.(actor.Context).Self(), &messages.ChildFailed{Name: name, Reason: explain(reason).Error()})
		}
	}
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
		s.timer = time.AfterFunc(time.Until(deadline), func() { s.node.system.Root.Send(self, new(messages.Tick)) })
	} else {
		s.timer.Reset(time.Until(deadline))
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
