package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// children finds the links actor's children by name, for any goroutine.
type children struct {
	mu     sync.RWMutex
	byName map[string]*actor.PID
}

func (c *children) find(name string) *actor.PID {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byName[name]
}

func (c *children) add(name string, child *actor.PID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil {
		c.byName = map[string]*actor.PID{}
	}
	c.byName[name] = child
}

func (c *children) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byName, name)
}

func (c *children) forgetAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName = nil
}

// tellChild drops a message for a child that has been stopped. It holds the lock
// while it sends, because mail starts a goroutine, and none may start once
// [Node.Stop] has seen the last one end.
func (n *Node) tellChild(name string, message proto.Message) {
	n.children.mu.RLock()
	defer n.children.mu.RUnlock()
	if child := n.children.byName[name]; child != nil {
		n.system.Root.Send(child, message)
	}
}

// deliverRouted carries out an effect of the links actor's rules.Router.
func (n *Node) deliverRouted(effect rules.Effect) {
	if effect.To == rules.Links {
		n.system.Root.Send(n.local[rules.Links], effect.Message)
	} else {
		n.perform(effect)
	}
}

// tendChild gives a child its machine, or stops it.
func (s *shell) tendChild(ctx actor.Context, effect rules.Effect) {
	n, name := s.node, effect.Address
	child := n.children.find(name)
	if effect.Spawn == nil {
		if child != nil {
			n.children.forget(name)
			ctx.Stop(child)
		}
		return
	}
	if child == nil {
		child = ctx.Spawn(propsOf(shell{node: n, name: name}, actor.WithDispatcher(sharedGoroutines{&n.running})))
		n.children.add(name, child)
		s.isParent = true
	}
	ctx.Send(child, effect.Spawn)
}

// HandleFailure implements actor.SupervisorStrategy: it restarts the child that
// panicked, and no other. The child comes back with no machine, and drops its mail
// until the parent's rules have waited out their back-off and sent it one.
func (s *shell) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, failed *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	failure, ok := reason.(*messages.ChildFailed)
	if !ok {
		parent.EscalateFailure(reason, nil) // The panic was in protoactor itself.
		return
	}
	// A child that is no longer listed has already been told to stop.
	if s.node.children.find(failure.Name) != nil {
		parent.RestartChildren(failed)
		s.node.Tell(rules.Links, failure)
	}
}
