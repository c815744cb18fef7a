package link

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// report is the state of the links now. Shippers keep the router up to date, so it asks none of them.
func (m *Manager) report() *messages.LinkReport {
	report := &messages.LinkReport{Drained: m.cfg.Source.Meta().Drained}
	shipped, readBytes := map[string]bool{}, 0
	for _, link := range m.links {
		report.Links, report.Warnings = append(report.Links, link.reported()), append(report.Warnings, link.warnings()...)
		before := len(report.Trees)
		for _, s := range m.router.standings(link.window) {
			// A history tree's shipper sees an empty tree, and has nothing to tell.
			if state := must(m.cfg.Source.TreeState(s.tree, link.Site, false)); state.IsHistory {
				report.Histories = append(report.Histories, &messages.Shipping{Site: link.Site, Tree: s.tree})
			} else {
				report.Trees, shipped[s.tree] = append(report.Trees, link.row(s, state, &readBytes)), true
			}
		}
		if len(report.Trees) == before {
			report.Trees = append(report.Trees, link.idleRow())
		}
	}
	for name, listed := range must(m.cfg.Source.TreeNames()) {
		if listed && !shipped[name] {
			report.Unshipped = append(report.Unshipped, name)
		}
	}
	slices.Sort(report.Unshipped)
	return report
}

// answerQueries makes one report for all that have come together, since it reads every linked tree.
func (m *Manager) answerQueries() {
	var report *messages.LinkReport
	for _, query := range m.queries {
		reply := refuse(messages.Code_NO_PRIMARY, notPrimary)
		if m.news.Serving {
			if report == nil {
				report = m.report()
			}
			reply = &messages.Reply{Links: report}
		}
		m.out.Answer(m.cfg.SiteID, m.cfg.Self, query, reply)
	}
	m.queries = nil
}

// warnings are about the link as a whole, since a caller may be allowed to see only some trees.
func (o *outbound) warnings() (all []string) {
	switch {
	case o.Dormant:
		all = append(all, fmt.Sprintf("the link to %s is down: %s", o.Site, o.reason))
	case o.isDown() && o.refused:
		all = append(all, fmt.Sprintf("the link to %s is refused (%s): see that each site has added the other, and that they share a link secret", o.Site, o.reason))
	case o.isDown():
		all = append(all, fmt.Sprintf("the link to %s is down (%s), so new writes are kept for it: start that site or mend the network; if it is gone for good, run 'link remove'", o.Site, o.reason))
	}
	if o.peersRival.sounds(o.m.now) {
		all = append(all, o.peersRivalWarning())
	}
	if o.ownRival.sounds(o.m.now) {
		all = append(all, o.ownRivalWarning())
	}
	if o.awaitsPeer() {
		all = append(all, fmt.Sprintf("trees are being reversed, and nobody writes them until %s has caught up and called on this site; if it is gone, take them back with 'link reverse --force'", o.Site))
	}
	return all
}

// idleRow is the state of the connection alone.
func (o *outbound) idleRow() *messages.Shipping {
	row := &messages.Shipping{Site: o.Site, Reason: o.reason}
	if o.welcomed {
		row.State, row.LagWrites, row.LagMs = messages.LinkState_LINK_STREAMING, new(uint64(0)), new(uint64(0))
	} else if o.refused {
		row.State = messages.LinkState_LINK_BLOCKED
	}
	return row
}

func (o *outbound) row(s standing, state *messages.TreeState, readBytes *int) *messages.Shipping {
	row := new(messages.Shipping)
	if !o.welcomed {
		row = o.idleRow()
	} else if s.latest != nil {
		row = proto.CloneOf(s.latest.Shipping)
	}
	row.Connected = o.welcomed
	row.Site, row.Tree, row.Counts, row.Writer = o.Site, s.tree, s.counts, o.writerOf(s.tree)
	row.Head, row.WaitingTombstones, row.Conflicts = state.Head, state.WaitingTombstones, state.Pairing.GetConflicts()

	o.measureLag(row, s, state, readBytes)
	return row
}
