package link

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// report is the state of the links now. Shippers keep the router up to date, so it asks none of them.
func (m *Manager) report() *messages.LinkReport {
	report := &messages.LinkReport{Drained: m.cfg.Source.Meta().Drained}
	listed := must(m.cfg.Source.TreeNames())
	names, histories := slices.Sorted(maps.Keys(listed)), map[string]bool{}
	for _, name := range names {
		covered := slices.ContainsFunc(m.links, func(link *outbound) bool { return link.Covers(name) })
		if histories[name] = covered && must(m.cfg.Source.TreeState(name, "", false)).IsHistory; listed[name] && (!covered || histories[name]) {
			report.Unshipped = append(report.Unshipped, name)
		}
	}
	for _, link := range m.links {
		report.Links = append(report.Links, link.reported())
		report.Warnings = append(report.Warnings, link.warnings()...)
		for _, name := range names {
			if histories[name] && link.Covers(name) {
				report.Histories = append(report.Histories, &messages.Shipping{Site: link.Site, Tree: name})
			}
		}
		// A history tree's shipper sees an empty tree, and has nothing to tell.
		standings := slices.DeleteFunc(m.router.standings(link.window), func(s standing) bool { return histories[s.tree] })
		if len(standings) == 0 {
			report.Trees = append(report.Trees, link.idleRow())
		}
		for _, s := range standings {
			report.Trees = append(report.Trees, link.row(s))
		}
	}
	return report
}

func (o *outbound) warnings() (all []string) {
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

func (o *outbound) row(s standing) *messages.Shipping {
	row := new(messages.Shipping)
	if !o.welcomed {
		row = o.idleRow()
	} else if s.latest != nil {
		row = proto.CloneOf(s.latest.Shipping)
	}
	state := must(o.m.cfg.Source.TreeState(s.tree, o.Site, false))
	row.Site, row.Tree, row.Counts, row.Writer = o.Site, s.tree, s.counts, o.writerOf(s.tree)
	row.Head, row.WaitingTombstones, row.Conflicts = state.Head, state.WaitingTombstones, state.Pairing.GetConflicts()

	streaming := row.State == messages.LinkState_LINK_STREAMING
	lacked := state.Head - min(state.Head, s.acknowledged)
	if streaming || (lacked > 0 && s.acknowledged > 0 && row.State != messages.LinkState_LINK_SEEDING) {
		row.LagWrites = &lacked
	}
	if stamp := s.latest.GetOldestStamp(); streaming && stamp != 0 {
		row.LagMs = new(uint64(max(0, o.m.now.Sub(time.Unix(0, int64(stamp))).Milliseconds())))
	} else if !streaming {
		row.LagMs = nil
	}
	return row
}
