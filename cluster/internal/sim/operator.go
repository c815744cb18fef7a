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
	// With only some of the addresses, the rest must be learnt from hints.
	for _, n := range s.sites[to].nodes[:1+s.random.IntN(len(s.shapes[to]))] {
		link.Addresses = append(link.Addresses, n.config.Address)
	}
	s.changeLink(&messages.LinkChange{Change: &messages.LinkChange_Add{Add: link}}, func() {
		s.tell(s.name, "has a link to %s", link.Site)
		s.linkedTo[to] = true
	})
}

// allLinked reports whether every link is in place. Until then a delete need
// leave no tombstone.
func (w *world) allLinked() bool {
	return !slices.ContainsFunc(w.links, func(pair [2]int) bool {
		return !w.sites[pair[0]].linkedTo[pair[1]] || !w.sites[pair[1]].linkedTo[pair[0]]
	})
}

// unlink removes a link for a while, which may be longer than the tombstone age.
func (s *site) unlink() {
	p, to := s.primary(), s.otherSite().index
	if p == nil || !s.linkedTo[to] {
		return
	}
	s.linkedTo[to] = false
	removal := &messages.LinkChange{Change: &messages.LinkChange_Remove{Remove: siteNames[to]}}
	p.call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: removal}}, time.Hour, func(*messages.Reply) {
		s.after(s.outage(), func() { s.addLink(to) })
	})
}

// refound loses a whole site a little later, and founds it again: empty, or from
// a backup that is taken now.
func (s *site) refound() {
	var taken backup
	if p := s.primary(); p != nil && s.chance(70) {
		taken = backup{p.disk.state.dump(), map[string]string{}}
		for _, key := range localKeys {
			taken.local[key] = p.disk.state.localValue(key)
		}
	}
	s.after(s.outage(), func() {
		if s.calm || s.probing || s.abandoned {
			return
		}
		s.tell(s.name, "   is lost; restored from a backup: %v", taken.dump != nil)
		s.checkHistory()
		s.abandon()
		s.sites[s.index] = s.foundSite(s.index, s.shapes[s.index], taken)
	})
}

// resolve decides for one link that waits for an operator, if there is any.
func (s *site) resolve() {
	if p := s.primary(); p != nil {
		decision := &messages.Resolution{Site: s.otherSite().name, Discard: s.chance(40)}
		change := &messages.LinkChange{Change: &messages.LinkChange_Resolve{Resolve: decision}}
		p.call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}}, time.Second, func(reply *messages.Reply) {
			if reply.Code == messages.Code_OK {
				s.strike(s.name, "conflict resolved", decision)
			}
		})
	}
}
