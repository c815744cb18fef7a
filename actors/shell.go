package actors

import (
	"errors"
	"fmt"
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
	target  rules.Target
	machine rules.Machine
	mailbox actor.Mailbox

	steps int
	timer *time.Timer
	// wakeAt is when the timer will fire, or zero.
	wakeAt time.Time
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
		s.node.perform(effect)
	}
	s.schedule()
}

// schedule only ever makes the timer sooner: waking early costs less than
// resetting it after every message.
func (s *shell) schedule() {
	deadline := s.machine.Deadline()
	if deadline.IsZero() || (!s.wakeAt.IsZero() && !deadline.Before(s.wakeAt)) {
		return
	}
	s.wakeAt = deadline
	if s.timer == nil {
		s.timer = time.AfterFunc(time.Until(deadline), func() { s.node.Tell(s.target, new(messages.Tick)) })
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
		if bug := new(interface{ RuntimeError() }); !errors.As(reason, bug) {
			return reason
		}
	}
	return fmt.Errorf("internal error, please report it: %v\n%s", reason, debug.Stack())
}

// dispatcher runs one actor on one goroutine for all its life. The default starts
// a goroutine at each wake-up, whose stack must then grow again, and that nobody
// can wait for.
type dispatcher struct {
	// A mailbox is scheduled at most once at a time, so one slot never blocks.
	work chan func()
	stop <-chan struct{}
}

func (d dispatcher) Schedule(process func()) { d.work <- process }

// Throughput is how many messages an actor takes before it yields the processor.
func (dispatcher) Throughput() int { return 1024 }

func (d dispatcher) run() {
	for {
		select {
		case process := <-d.work:
			process()
		case <-d.stop:
			return
		}
	}
}
