package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	linkedSite = "linked_site_"
	// LinkedSitePrefix begins the name of each series that sums up a link's trees.
	LinkedSitePrefix = prefix + linkedSite
)

// linkedSiteSeries has a series for each linked site, on the primary alone.
type linkedSiteSeries struct {
	state, trees, lagWrites, lagSeconds, tombstones *prometheus.Desc
	conflicts, records, rawBytes, wireBytes         *prometheus.Desc
}

func (m *Metrics) describeLinkedSites() linkedSiteSeries {
	series := func(name, help string, labels ...string) *prometheus.Desc {
		return m.describe(linkedSite+name, help, append([]string{"peer"}, labels...)...)
	}
	return linkedSiteSeries{
		state:      series("state", "1 for the state of the tree that stands worst on a link.", "state"),
		trees:      series("trees", "A link's trees in each state.", "state"),
		lagWrites:  series("lag_writes", "Writes that a linked site has not confirmed, in all trees."),
		lagSeconds: series("lag_seconds", "Age of the oldest write that a linked site has not confirmed; 0 if there is none."),
		tombstones: series("waiting_tombstones", "Tombstones that are kept until a linked site has seen them, in all trees."),
		conflicts:  series("conflicts_total", "Conflicts that a linked site's records have shown, in all trees."),
		records:    series("records_total", "Records shipped to a linked site."),
		rawBytes:   series("raw_bytes_total", "Bytes of those records, before compression."),
		wireBytes:  series("wire_bytes_total", "Bytes of the frames or envelopes that held them."),
	}
}

func (l *linkedSiteSeries) collect(s scrape, total model.LinkTotal) {
	peer := total.Site
	if oneOf(s, l.state, messages.LinkState_name, total.State, peer); total.Unreported {
		return
	}
	for value := range messages.LinkState_name {
		state := messages.LinkState(value)
		s.gauge(l.trees, float64(total.Trees[state]), peer, messages.Word(state))
	}
	s.gauge(l.lagWrites, float64(total.LagWrites), peer)
	s.gauge(l.lagSeconds, float64(total.LagMs)/1000, peer)
	s.gauge(l.tombstones, float64(total.WaitingTombstones), peer)
	s.counter(l.conflicts, total.Conflicts, peer)
	s.counter(l.records, total.Records, peer)
	s.counter(l.rawBytes, total.RawBytes, peer)
	s.counter(l.wireBytes, total.WireBytes, peer)
}
