package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// WorstTrees is how many of a link's trees stand for the rest, where there are too many to list.
const WorstTrees = 20

// farBehind is the lag at which a link that streams gets a warning.
const farBehind = 30 * time.Second

// LinkTotal sums up the shipping to one site.
type LinkTotal struct {
	Site string
	// These two are those of the tree that stands worst.
	State  messages.LinkState
	Reason string
	// Trees counts those in each state.
	Trees map[messages.LinkState]int
	// Unreported is set if the lag is not known.
	Unreported bool
	// LagMs is the age of the oldest write that the site lacks.
	LagWrites, LagMs             uint64
	WaitingTombstones, Conflicts uint64
	Records, RawBytes, WireBytes uint64
	// Worst has up to [WorstTrees] rows, worst first.
	Worst []*messages.Shipping
}

// LinkTotals returns a total for each site. The rows of one site must be together.
func LinkTotals(rows []*messages.Shipping) (totals []LinkTotal) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].Site == rows[0].Site {
			n++
		}
		totals, rows = append(totals, sumUp(rows[:n])), rows[n:]
	}
	return totals
}

func sumUp(rows []*messages.Shipping) LinkTotal {
	rows = slices.SortedStableFunc(slices.Values(rows), worseFirst)
	t := LinkTotal{Site: rows[0].Site, State: rows[0].State, Reason: rows[0].Reason, Unreported: rows[0].Unreported, Trees: map[messages.LinkState]int{}}
	for _, row := range rows {
		if row.Tree == "" {
			continue
		}
		if t.Trees[row.State]++; len(t.Worst) < WorstTrees {
			t.Worst = append(t.Worst, row)
		}
		t.LagWrites += row.GetLagWrites()
		t.LagMs = max(t.LagMs, WaitedMs(row))
		t.WaitingTombstones += row.WaitingTombstones
		t.Conflicts += row.Conflicts
		t.Records += row.Counts.GetRecords()
		t.RawBytes += row.Counts.GetRawBytes()
		t.WireBytes += row.Counts.GetWireBytes()
	}
	return t
}

// Warning is about the trees of a link that is up, or is "".
func (t LinkTotal) Warning() string {
	switch {
	case len(t.Worst) == 0 || !t.Worst[0].Connected:
		return ""
	case t.State == messages.LinkState_LINK_BLOCKED:
		return fmt.Sprintf("the link to %s has blocked trees: 'link list' says why, and the manual's page on links what to do", t.Site)
	case t.State == messages.LinkState_LINK_STREAMING && t.LagMs > uint64(farBehind.Milliseconds()):
		return fmt.Sprintf("%s is over %v behind: wait while the lag falls; if it grows, that site or the network to it is too slow for these writes", t.Site, farBehind)
	}
	return ""
}

// WaitedMs is the age of the oldest write that a row's site lacks, or 0 if it lacks none.
func WaitedMs(row *messages.Shipping) uint64 {
	if row.GetLagWrites() == 0 {
		return 0
	}
	return row.GetLagMs()
}

var worstStatesFirst = []messages.LinkState{
	messages.LinkState_LINK_BLOCKED, messages.LinkState_LINK_CONNECTING, messages.LinkState_LINK_SEEDING, messages.LinkState_LINK_STREAMING,
}

func worseFirst(a, b *messages.Shipping) int {
	return cmp.Or(
		cmp.Compare(slices.Index(worstStatesFirst, a.State), slices.Index(worstStatesFirst, b.State)),
		cmp.Compare(WaitedMs(b), WaitedMs(a)),
		cmp.Compare(b.GetLagWrites(), a.GetLagWrites()),
	)
}
