package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxLinkRows is how many pairs of a tree and a site get series of their own. Each takes about 1 KiB.
	maxLinkRows = 1000
	// Beyond that, only the worst do, if they are in trouble. Less lag than this would make new series at each scrape.
	troubledAfterMs = 5000
)

// linkSeries has a series for each tree and linked site, on the primary alone.
type linkSeries struct {
	state, lagWrites, lagSeconds, tombstones, version, downgraded *prometheus.Desc
	records, rawBytes, wireBytes, elidedBytes                     *prometheus.Desc
	downStamps, negotiations, batches, conflicts                  *prometheus.Desc
}

func (m *Metrics) describeLinks() linkSeries {
	series := func(name, help string, labels ...string) *prometheus.Desc {
		return m.describe(name, help, append([]string{"tree", "peer"}, labels...)...)
	}
	return linkSeries{
		state:        series("link_state", "1 for the state of a tree's shipping to a linked site.", "state"),
		lagWrites:    series("link_lag_writes", "Writes that a linked site lacks; absent if unknown."),
		lagSeconds:   series("link_lag_seconds", "Age of the oldest write that a linked site lacks, or how long its last took; absent if unknown."),
		tombstones:   series("link_waiting_tombstones", "Tombstones that are kept until a linked site has seen them."),
		conflicts:    series("link_conflicts_total", "Conflicts that a linked site's records have shown, since the tree was first linked."),
		version:      series("wire_version_negotiated", "The wire version that is sent to a linked site."),
		downgraded:   series("wire_version_downgrade_active", "1 while that version is below this node's."),
		records:      series("link_records_total", "Records shipped."),
		rawBytes:     series("link_raw_bytes_total", "Bytes of records shipped, before compression."),
		wireBytes:    series("link_wire_bytes_total", "Bytes of the frames or envelopes that held them."),
		elidedBytes:  series("link_elided_bytes_total", "Bytes of values that travelled as a hash."),
		downStamps:   series("wire_version_down_stamp_total", "Times that an older peer cost a tree its compression, or blocked it.", "reason"),
		negotiations: series("dictionary_negotiation_total", "Dictionary negotiations.", "outcome"),
		batches:      series("dictionary_batches_total", "Batches shipped with and without a dictionary.", "dictionary"),
	}
}

// collectLinks returns how many warnings the rows add to the status.
func (m *Metrics) collectLinks(s scrape, rows []*messages.Shipping) (warnings int) {
	for _, total := range model.LinkTotals(rows) {
		if m.linkedSites.collect(s, total); total.Warning() != "" {
			warnings++
		}
		for _, row := range total.Worst {
			if len(rows) > maxLinkRows && (row.State != messages.LinkState_LINK_STREAMING || model.WaitedMs(row) > troubledAfterMs) {
				m.links.collectStanding(s, row)
			}
		}
	}
	if len(rows) <= maxLinkRows {
		for _, row := range rows {
			m.links.collectStanding(s, row)
			m.links.collectDetails(s, row)
		}
	}
	return warnings
}

func (l *linkSeries) collectStanding(s scrape, row *messages.Shipping) {
	tree, peer := row.Tree, row.Site
	oneOf(s, l.state, messages.LinkState_name, row.State, tree, peer)
	if row.LagWrites != nil {
		s.gauge(l.lagWrites, float64(*row.LagWrites), tree, peer)
	}
	if row.LagMs != nil {
		s.gauge(l.lagSeconds, float64(*row.LagMs)/1000, tree, peer)
	}
}

func (l *linkSeries) collectDetails(s scrape, row *messages.Shipping) {
	tree, peer, counts := row.Tree, row.Site, row.Counts
	if row.WireVersion != 0 {
		s.gauge(l.version, float64(row.WireVersion), tree, peer)
		s.flag(l.downgraded, row.Downgraded, tree, peer)
	}
	if counts == nil {
		return // The link covers no tree yet.
	}
	s.gauge(l.tombstones, float64(row.WaitingTombstones), tree, peer)
	s.counter(l.conflicts, row.Conflicts, tree, peer)
	s.counter(l.records, counts.Records, tree, peer)
	s.counter(l.rawBytes, counts.RawBytes, tree, peer)
	s.counter(l.wireBytes, counts.WireBytes, tree, peer)
	s.counter(l.elidedBytes, counts.ElidedBytes, tree, peer)
	s.counter(l.batches, counts.WithDictionary, tree, peer, "with_dictionary")
	s.counter(l.batches, counts.WithoutDictionary, tree, peer, "without_dictionary")
	for reason, n := range counts.DownStamps {
		s.counter(l.downStamps, n, tree, peer, reason)
	}
	for outcome, n := range counts.DictionaryOutcomes {
		s.counter(l.negotiations, n, tree, peer, outcome)
	}
}
