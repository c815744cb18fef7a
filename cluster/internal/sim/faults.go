package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// clockBound is short, so that the jumps fall on both sides of it.
const clockBound = 2 * time.Second

// fault is something that can befall a node, or its site.
type fault struct {
	name string
	// applies, if set, says which plans may have it.
	applies func(*plan) bool
	// weight is how many shares it has in all of those. With none, half of them give it one.
	weight int
	strike func(*node)
}

func isLinked(p *plan) bool     { return len(p.links) > 0 }
func hasReshapes(p *plan) bool  { return p.reshapes }
func hasUpgrades(p *plan) bool  { return p.upgrades }
func hasUpheavals(p *plan) bool { return p.upheavals }

// faults is filled in by init, since a fault can lead to a new site, and so to faults.
var faults []fault

func init() {
	faults = []fault{
		{name: "killed", strike: func(n *node) { n.crash(true) }},
		{name: "power lost", weight: 1, strike: func(n *node) { n.crash(false) }},
		{name: "site's power lost", strike: func(n *node) {
			for _, each := range n.nodes {
				each.crash(false)
			}
		}},
		{name: "shut down", strike: (*node).shutDown},
		{name: "frozen", strike: func(n *node) { n.frozenUntil = n.now + n.outage() }},
		{name: "disk stalled", strike: func(n *node) { n.stalledUntil = n.now + n.outage() }},
		{name: "disk slowed", strike: func(n *node) {
			n.slowLog, n.slowState = pick(n.world, 0, 30*ms, 200*ms), pick(n.world, 0, 50*ms, 600*ms)
			n.after(n.outage(), func() { n.slowLog, n.slowState = 0, 0 })
		}},
		{name: "disks filled", strike: func(n *node) { n.fullUntil = n.now + n.outage() }},
		{name: "cut one way", strike: func(n *node) { n.cut(n.nodes, pick(n.world, outward, inward)) }},
		{name: "cut from a peer", strike: func(n *node) { n.cut([]*node{n.anyNode()}, pick(n.world, outward, inward, bothWays)) }},
		{name: "isolated", strike: (*node).isolate},
		{name: "delayed", strike: func(n *node) { n.delay(n.nodes) }},
		{name: "messages lost, repeated and reordered", strike: func(n *node) {
			n.lossPercent, n.repeatPercent, n.jitter = pick(n.world, 0, 5, 30), pick(n.world, 0, 5, 30), pick(n.world, 0, 10*ms, 150*ms)
			n.after(2*n.outage(), func() { n.lossPercent, n.repeatPercent, n.jitter = 0, 0, 0 })
		}},
		{name: "slandered by gossip", strike: func(n *node) { n.slander(messages.PeerNews_GOSSIP_DEAD) }},
		{name: "clock set", strike: (*node).setClock},
		{name: "failover ordered", strike: (*node).orderFailover},
		{name: "release changed", applies: hasUpgrades, weight: 6, strike: (*node).changeRelease},
		{name: "node added", applies: hasReshapes, weight: 1, strike: func(n *node) { n.grow() }},
		{name: "member changed", applies: hasReshapes, weight: 3, strike: (*node).orderChange},
		{name: "sites parted", applies: isLinked, weight: 1, strike: func(n *node) {
			other, ways := n.otherSite(), pick(n.world, outward, inward, bothWays, bothWays)
			for _, each := range n.nodes {
				each.cut(other.nodes, ways)
			}
		}},
		{name: "link slowed", applies: isLinked, strike: func(n *node) { n.delay(n.otherSite().nodes) }},
		{name: "connection broken", applies: isLinked, strike: (*node).breakPipe},
		{name: "shipper or receiver panics", applies: isLinked, strike: (*node).panicChild},
		{name: "reversal ordered", applies: func(p *plan) bool { return p.oneWay }, weight: 12, strike: func(n *node) { n.reverse() }},
		{name: "site founded anew", applies: hasUpheavals, weight: 3, strike: func(n *node) { n.refound() }},
		{name: "link removed", applies: hasUpheavals, weight: 2, strike: func(n *node) { n.unlink() }},
		{name: "decision offered", applies: hasUpheavals, weight: 2, strike: func(n *node) { n.resolve() }},
	}
}

// disturb strikes a site again and again, except in a calm.
func (s *site) disturb() {
	if s.abandoned {
		return
	}
	s.after(s.between(0, 2*s.faultEvery*time.Duration(len(s.sites))), s.disturb)
	if s.calm || s.probing {
		return
	}
	n, f := s.primary(), pick(s.world, s.faults...)
	if n == nil || s.chance(50) {
		n = s.anyNode()
	}
	if f.applies == nil || f.applies(&s.plan) {
		s.strike(n.name, f.name)
		f.strike(n)
	}
}

// outage is how long a fault lasts: less than a timeout, or several.
func (w *world) outage() time.Duration {
	return w.between(ms, pick(w, 50*ms, 600*ms, 2*time.Second, 2*time.Second))
}

func (n *node) crash(kernelStays bool) {
	if !n.up() {
		return
	}
	n.stop(kernelStays)
	if n.calm {
		n.start()
		return
	}
	d := n.disk
	n.later(n.outage(), func() {
		// A probe's victims stay down.
		if !n.probing && n.disk == d {
			n.start()
		}
	})
}

func (n *node) shutDown() {
	if n.up() {
		n.life.retiring = true
		n.post(rules.Election, new(messages.Retire))
	}
}

// ambush may kill a node in the moments after a vote, an election, a change of
// membership or the like, which faults at random times would seldom hit.
func (n *node) ambush() {
	if n.chance(n.ambushPercent) {
		n.crashSoon()
	}
}

func (n *node) crashSoon() {
	n.later(n.between(0, pick(n.world, ms/10, 3*ms)), func() {
		if !n.calm && !n.probing {
			n.strike(n.name, "ambushed")
			n.crash(n.chance(50))
		}
	})
}

type direction int

const (
	outward direction = 1 << iota
	inward
	bothWays = outward | inward
)

func (n *node) cut(from []*node, ways direction) {
	var routes []route
	for _, other := range from {
		if other == n {
			continue
		}
		if ways&outward != 0 {
			routes = append(routes, route{n, other})
		}
		if ways&inward != 0 {
			routes = append(routes, route{other, n})
		}
	}
	for _, r := range routes {
		n.cuts[r] = true
	}
	outage := n.outage()
	n.tell(n.name, "   routes %v are cut for %v", routes, outage)
	n.after(outage, func() {
		for _, r := range routes {
			delete(n.cuts, r)
		}
	})
}

func (r route) String() string { return r.from.name + ">" + r.to.name }

// isolate may also reset the peers' connections, as a firewall can. They then
// replace a primary that has yet to notice.
func (n *node) isolate() {
	if n.cut(n.nodes, bothWays); n.chance(50) {
		n.later(2*ms, func() { n.slander(messages.PeerNews_REFUSED) })
	}
}

func (n *node) slander(kind messages.PeerNews_Kind) {
	for _, other := range n.nodes {
		if other != n {
			other.hear(kind, n)
		}
	}
}

func (n *node) delay(among []*node) {
	for _, other := range among {
		r := pick(n.world, route{n, other}, route{other, n})
		n.delays[r] = n.between(0, 500*ms)
		n.after(n.outage(), func() { delete(n.delays, r) })
	}
}

func (n *node) setClock() {
	size := pick(n.world, 100*ms, time.Second, 5*time.Second, time.Hour)
	n.skew = n.between(-size, size)
	n.latestClock = max(n.latestClock, n.skew)
	n.tell(n.name, "   by %v", n.skew)
}

func (s *site) otherSite() *site {
	return s.sites[(s.index+1+s.random.IntN(len(s.sites)-1))%len(s.sites)]
}

func (n *node) breakPipe() {
	n.pipes = slices.DeleteFunc(n.pipes, func(p *pipe) bool { return !p[0].open() })
	if len(n.pipes) > 0 {
		pick(n.world, n.pipes...)[n.random.IntN(2)].sever()
	}
}

// mend ends every fault in a site.
func (s *site) mend() {
	s.weather = weather{}
	maps.DeleteFunc(s.cuts, func(r route, _ bool) bool { return r.from.site == s && r.to.site == s })
	maps.DeleteFunc(s.delays, func(r route, _ time.Duration) bool { return r.from.site == s && r.to.site == s })
	for _, n := range s.nodes {
		n.frozenUntil, n.stalledUntil, n.slowLog, n.slowState = 0, 0, 0, 0
		n.start()
	}
}
