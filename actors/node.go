package actors

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// Network carries messages to other nodes. Send never blocks, and may drop.
type Network interface {
	Send(address string, m *messages.PeerMessage)
}

// Host is the node around the actors. Neither method may block.
type Host interface {
	// Handle takes the effects addressed to rules.Host.
	Handle(proto.Message)
	// Fail says why an actor has stopped.
	Fail(error)
}

// Node is one node's running actors.
type Node struct {
	system     *actor.ActorSystem
	host       Host
	supervisor *actor.PID
	local      [rules.Host]*actor.PID

	links rules.Router
	// deliver is deliverRouted, bound once so that routing allocates nothing.
	deliver  func(rules.Effect)
	children children

	stop    chan struct{}
	running sync.WaitGroup
}

// Start spawns an actor for each machine. They do nothing until the election actor is told a Tick.
func Start(life *Life, network Network, host Host) *Node {
	// The system's own log would print dead letters, with users' data in them.
	config := actor.NewConfig()
	config.LoggerFactory = func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }
	// Each dead letter's throttle starts a goroutine that lives this long.
	config.DeadLetterThrottleInterval = time.Microsecond
	n := &Node{system: actor.NewActorSystemWithConfig(config), host: host, stop: make(chan struct{})}
	// The registry begins with 32,768 maps, which take 4 MiB and which every collection must scan. 32 are enough.
	// That unlists the dead letters and the event stream, which the system holds itself and nothing here calls by name.
	registry := n.system.ProcessRegistry.LocalPIDs
	registry.LocalPIDs = slices.Clone(registry.LocalPIDs[:1])
	n.links, n.deliver = life.Machines[rules.Links].(rules.Router), n.deliverRouted
	n.system.ProcessRegistry.RegisterAddressResolver(func(*actor.PID) (actor.Process, bool) {
		return remote{network}, true
	})

	sup := &supervisor{node: n, spawned: make(chan struct{}), machines: life.Machines}
	n.supervisor = n.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return sup }, n.ownGoroutine()))
	<-sup.spawned
	return n
}

// Tell sends a message to one of this node's actors.
func (n *Node) Tell(to rules.Target, message proto.Message) {
	if to == rules.Links {
		n.links.Route(message, n.deliver)
		return
	}
	n.system.Root.Send(n.local[to], message)
}

func (n *Node) perform(effect rules.Effect) {
	switch effect.To {
	case rules.Host:
		n.host.Handle(effect.Message)
	case rules.Child:
		n.tellChild(effect.Address, effect.Message)
	case rules.Peer:
		n.system.Root.Send(actor.NewPID(effect.Address, ""), effect.Message)
	default:
		n.Tell(effect.To, effect.Message)
	}
}

// Stop stops the actors and waits for them, which takes long only if one is stuck
// in a disk. Call it once.
func (n *Node) Stop() {
	n.system.Root.Stop(n.supervisor)
	n.running.Wait()
}

// supervisor is the root of a node's actors.
type supervisor struct {
	node     *Node
	machines [rules.Host]rules.Machine
	spawned  chan struct{}
}

func (s *supervisor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		for target, machine := range s.machines {
			s.node.local[target] = ctx.Spawn(s.node.shellAround(machine, s.node.ownGoroutine()))
		}
		close(s.spawned)
	case *actor.Stopped:
		close(s.node.stop)
	}
}

// HandleFailure implements actor.SupervisorStrategy.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	parent.StopChildren(child)
	s.node.host.Fail(explain(reason))
}

// remote stands for the actors of every other node. A PID's address is the node's.
type remote struct{ network Network }

func (r remote) SendUserMessage(to *actor.PID, message any) {
	r.network.Send(to.Address, message.(*messages.PeerMessage))
}

// No node may watch or stop another's actors.
func (remote) SendSystemMessage(*actor.PID, any) {}
func (remote) Stop(*actor.PID)                   {}
