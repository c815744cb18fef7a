package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
)

// throughput is how many messages an actor takes before it yields the processor.
const throughput = 1024

// dispatcher runs one actor on one goroutine for all its life. The default starts
// a goroutine at each wake-up, whose stack must then grow again, and that nobody
// can wait for.
type dispatcher struct {
	// A mailbox is scheduled at most once at a time, so one slot never blocks.
	work chan func()
	stop <-chan struct{}
}

func (d dispatcher) Schedule(process func()) { d.work <- process }

func (dispatcher) Throughput() int { return throughput }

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

func (n *Node) ownGoroutine() actor.PropsOption {
	d := dispatcher{work: make(chan func(), 1), stop: n.stop}
	n.running.Go(d.run)
	return actor.WithDispatcher(d)
}

// sharedGoroutines runs an actor only while it has mail, so that an idle one
// costs no goroutine.
type sharedGoroutines struct{ running *sync.WaitGroup }

func (d sharedGoroutines) Schedule(process func()) { d.running.Go(process) }

func (sharedGoroutines) Throughput() int { return throughput }
