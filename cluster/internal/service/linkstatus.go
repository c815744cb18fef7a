package service

import (
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// addLinks leaves no list nil, which JSON would show as null.
func addLinks(status *kv.Status, report *messages.LinkReport) {
	status.Drained, status.Warnings = report.GetDrained(), append(status.Warnings, report.GetWarnings()...)
	status.Links, status.LinkedSites = []kv.LinkStatus{}, []kv.LinkedSite{}
	for _, row := range report.GetTrees() {
		status.Links = append(status.Links, linkStatus(row))
	}
	local := map[string]int{}
	for _, row := range report.GetHistories() {
		local[row.Site]++
		status.Links = append(status.Links, kv.LinkStatus{Site: row.Site, Tree: row.Tree, State: kv.LinkLocal, Reason: "no link ships a history tree"})
	}
	for _, total := range model.LinkTotals(report.GetTrees()) {
		site := linkedSite(total)
		if trees := local[site.Site]; trees > 0 {
			site.Trees[kv.LinkLocal] = trees
		}
		status.LinkedSites = append(status.LinkedSites, site)
		if warning := total.Warning(); warning != "" {
			status.Warnings = append(status.Warnings, warning)
		}
	}
}

func linkState(state messages.LinkState) kv.LinkState { return kv.LinkState(messages.Word(state)) }

func linkStatus(row *messages.Shipping) kv.LinkStatus {
	return kv.LinkStatus{
		Site: row.Site, Tree: row.Tree, State: linkState(row.State), Reason: row.Reason, Writer: row.Writer,
		LagWrites: row.LagWrites, LagMillis: row.LagMs, WireVersion: row.WireVersion, Dictionary: row.Dictionary,
		WaitingTombstones: row.WaitingTombstones, Conflicts: row.Conflicts, RawBytes: row.Counts.GetRawBytes(), WireBytes: row.Counts.GetWireBytes(),
	}
}

func linkedSite(total model.LinkTotal) kv.LinkedSite {
	site := kv.LinkedSite{
		Site: total.Site, State: linkState(total.State), Reason: total.Reason, Trees: map[kv.LinkState]int{},
		WaitingTombstones: total.WaitingTombstones, Conflicts: total.Conflicts, Worst: []kv.LinkStatus{},
	}
	if !total.Unreported {
		site.LagWrites, site.LagMillis = &total.LagWrites, &total.LagMs
	}
	for state, trees := range total.Trees {
		site.Trees[linkState(state)] = trees
	}
	for _, row := range total.Worst {
		site.Worst = append(site.Worst, linkStatus(row))
	}
	return site
}
