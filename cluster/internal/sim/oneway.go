package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/oneway"
	"github.com/heliograph-kv/heliograph/messages"
)

// One-way trees flow outward from the first site, until operators reverse them. Clients at every
// site try to write them. Each add counts one, so its result shows whether its site had all before it.
const (
	oneWayGlob  = secret + "oneway-*"
	oneWayBrief = secret + "oneway-brief"
)

var oneWayTrees = []string{secret + "oneway-count-1", secret + "oneway-count-2", oneWayBrief}

// feeder returns the site that another receives from at first, or -1.
func (p *plan) feeder(of int) int {
	for _, via := range []int{0, 3 - of} {
		if of != 0 && slices.Contains(p.links, [2]int{min(via, of), max(via, of)}) {
			return via
		}
	}
	return -1
}

func (s *site) addOneWay(link *messages.LinkSettings, to int) {
	switch {
	case !s.oneWay:
	case s.feeder(to) == s.index:
		link.Send = []string{oneWayGlob}
	case s.feeder(s.index) == to:
		link.Receive = []string{oneWayGlob}
	}
}

// reverse gives an order that is often refused: the site may not write the trees, or only pass them on.
func (s *site) reverse() {
	other := s.otherSite()
	if s.allLinked() && s.chance(15) && s.linkedTo[other.index] {
		s.addLink(other.index)
		return
	}
	order := &messages.Reversal{Site: other.name, Trees: []string{pick(s.world, "*", oneWayGlob, secret+"oneway-count-*", pick(s.world, oneWayTrees...))}}
	if p := s.primary(); p != nil && s.allLinked() {
		p.call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: &messages.LinkChange{Change: &messages.LinkChange_Reverse{Reverse: order}}}},
			time.Second, func(reply *messages.Reply) {
				if s.tell(s.name, "   the order %v gets %v %s", order, reply.Code, reply.Reason); reply.Code == messages.Code_OK {
					p.ambush()
				}
			})
	}
}

func (c *client) writeOneWay() {
	write := &messages.Write{Tree: pick(c.world, oneWayTrees...), Mode: counter, Ops: ops(add(plainKey, 1))}
	if write.Tree == oneWayBrief {
		write.Mode, write.Ops = lww, ops(op(messages.Op_PUT, c.oneOf(looseKey), c.freshValue()))
		write.Ops[0].Ttl = uint64(pick(c.world, 50*ms, 500*ms, time.Second))
	}
	c.write(write, func(*messages.BatchResult) {})
}

func (n *node) enterOneWay(write *messages.Write, outcome *messages.BatchResult) {
	switch {
	case !slices.Contains(oneWayTrees, write.Tree):
	case isRefused(outcome):
		n.Counts["one-way write refused"]++
	case write.Mode == counter:
		if got, want := outcome.Exceptions[0].Counts[0], n.truth.sums[place{tree: write.Tree, key: plainKey}]; got != want {
			n.fail("%s writes %s and counts %d, where all sites have added %d", n.name, write.Tree, got, want)
		}
	}
}

// checkWriters follows a change to a site's links.
func (n *node) checkWriters() {
	links := must(n.disk.state.Links())
	for _, tree := range oneWayTrees {
		before := n.receives[tree]
		if n.receives[tree] = len(oneway.Sources(links, tree)) > 0; before && !n.receives[tree] {
			n.Counts["one-way tree reversed"]++
			if got, want := n.disk.state.count(tree), n.truth.sums[place{tree: tree, key: plainKey}]; tree != oneWayBrief && got != want {
				n.fail("%s is given %s with %d of its %d adds", n.name, tree, got, want)
			}
		}
		if writers := n.writersOf(tree); n.oneWay && n.allLinked() && len(writers) > 1 {
			n.fail("sites %v all write %s", writers, tree)
		}
	}
}

func (w *world) writersOf(tree string) (names []string) {
	for _, s := range w.sites {
		if !s.receives[tree] {
			names = append(names, s.name)
		}
	}
	return names
}

// count is a counter tree's sum, or another's keys.
func (s *volatileState) count(tree string) (count int64) {
	for _, row := range s.rows(tree) {
		count += max(1, row.Count)
	}
	return count
}

func (s *site) oneWayUnsettled(own *volatileState) string {
	for _, tree := range oneWayTrees {
		if want := s.truth.sums[place{tree: tree, key: plainKey}]; s.oneWay && (own.count(tree) != want || len(s.writersOf(tree)) != 1) {
			return fmt.Sprintf("%s has %v in %s, and should count %d; its writers are %v", s.name, own.rows(tree), tree, want, s.writersOf(tree))
		}
	}
	return ""
}
