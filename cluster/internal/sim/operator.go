package sim

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// order gives a call to the primary, if there is one. No probe begins until it is
// answered: a voter that an operator takes away is one more than a minority.
func (s *site) order(call *messages.Call) {
	p := s.primary()
	if p == nil {
		return
	}
	s.orders++
	p.call(call, time.Hour, func(reply *messages.Reply) {
		s.orders--
		s.tell(s.name, "   the order %v gets %v %s", call, reply.Code, reply.Reason)
	})
}

func (n *node) orderFailover() {
	n.order(&messages.Call{Request: &messages.Call_Failover{Failover: &messages.Failover{To: pick(n.world, "", n.name)}}})
}

func (n *node) orderChange() {
	// A site cannot know at once that a disk is gone for good, but its operator does.
	if n.whole() {
		action := pick(n.world, messages.MemberChange_PROMOTE, messages.MemberChange_DEMOTE, messages.MemberChange_REMOVE)
		n.order(&messages.Call{Request: &messages.Call_MemberChange{MemberChange: &messages.MemberChange{Action: action, Name: n.name}}})
		if p := n.primary(); p != nil && n.chance(30) {
			p.crashSoon()
		}
	}
}

func (s *site) grow() {
	if len(s.nodes) < maxNodes {
		n := s.addNode(pick(s.world, 'd', 'd', 'w', 'r'))
		n.joinThroughOthers()
		n.start()
	}
}

// changeLink repeats a change until it is taken.
func (s *site) changeLink(change *messages.LinkChange, done func()) {
	if s.abandoned {
		return
	}
	s.anyDataNode().call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}}, time.Second, func(reply *messages.Reply) {
		if reply.Code == messages.Code_OK {
			done()
		} else {
			s.after(50*ms, func() { s.changeLink(change, done) })
		}
	})
}

func (s *site) addLink(to int) {
	link := &messages.LinkSettings{Site: siteNames[to], Trees: []string{sharedPrefix + "*"}, Elide: s.elide}
	s.addOneWay(link, to)
	// With only some of the addresses, the rest must be learnt from hints.
	for _, n := range s.sites[to].nodes[:1+s.random.IntN(len(s.shapes[to]))] {
		link.Addresses = append(link.Addresses, n.config.Address)
	}
	s.changeLink(&messages.LinkChange{Change: &messages.LinkChange_Add{Add: link}}, func() {
		s.tell(s.name, "has a link to %s", link.Site)
		s.linkedTo[to], s.shipping = true, nil
	})
}

// allLinked reports whether every link is in place. Until then a delete need
// leave no tombstone.
func (w *world) allLinked() bool {
	return !slices.ContainsFunc(w.links, func(pair [2]int) bool {
		return !w.sites[pair[0]].linkedTo[pair[1]] || !w.sites[pair[1]].linkedTo[pair[0]]
	})
}
