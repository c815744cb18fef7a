package link

import (
	"cmp"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// lagReadBytes bounds what one report reads of the feeds. The next goes on from there.
const lagReadBytes, lagPageBytes = 16 << 20, 64 << 10

// gap is what the other site has not confirmed of a tree. It is kept between reports, so it
// outlasts the trimming of the feed.
type gap struct {
	// confirmed is the position that the other site is known to have reached. The feed has been
	// read on from there, through read.
	confirmed, read uint64
	// theirs counts the records in between that it sent itself.
	theirs uint64
	// stamp is when the first of the others was written; 0 until that has been read.
	stamp uint64
}

// measureLag fills in a row's lag. Only a row that is streaming gets a lag of 0.
func (o *outbound) measureLag(row *messages.Shipping, s standing, state *messages.TreeState, readBytes *int) {
	held, stamp := s.acknowledged, s.latest.GetOldestStamp()
	streaming := row.State == messages.LinkState_LINK_STREAMING
	if !streaming {
		// The other site's marks are in the log, so a new primary knows them too.
		if state.Pairing.GetOwnIncarnation() == state.Incarnation {
			held = max(held, state.Pairing.GetMarked())
		}
		found := o.findGap(s.tree, state, held, readBytes)
		held, stamp, row.LagMs = held+found.theirs, found.stamp, nil
	} else if stamp == 0 {
		stamp = o.findGap(s.tree, state, held, readBytes).stamp
	}
	if lacked := state.Head - min(state.Head, held); streaming || lacked > 0 {
		row.LagWrites = &lacked
	}
	if stamp != 0 {
		row.LagMs = new(uint64(max(0, o.m.now.Sub(time.Unix(0, int64(stamp))).Milliseconds())))
	}
}

func (o *outbound) findGap(tree string, state *messages.TreeState, confirmed uint64, readBytes *int) gap {
	g := o.gaps[tree]
	if g.confirmed != confirmed {
		g = gap{confirmed: confirmed, read: confirmed}
	}
	// The other site's records end at its last delivery.
	for ((g.stamp == 0 && g.read < state.Head) || g.read < state.Pairing.GetDeliveredThrough()) && *readBytes < lagReadBytes {
		page := must(o.m.cfg.Source.ReadFeed(tree, g.read, lagPageBytes))
		if len(page.Rows) == 0 {
			if g.stamp == 0 {
				g.stamp = o.oldestKeptStamp(tree, page.First, state)
			}
			break
		}
		for item := range page.After(g.read) {
			if sender := item.Run.Sender; sender != 0 && sender == state.Pairing.GetPeerIncarnation() {
				g.theirs++
			} else if g.stamp == 0 {
				g.stamp = item.Stamp
			}
			g.read, *readBytes = item.Position, *readBytes+len(item.Encoded)
		}
	}
	o.gaps[tree] = g
	return g
}

// oldestKeptStamp stands in for the stamp of a record that has left the feed, which was no later.
func (o *outbound) oldestKeptStamp(tree string, first uint64, state *messages.TreeState) uint64 {
	if first != 0 {
		if rows := must(o.m.cfg.Source.ReadFeed(tree, first-1, 1)).Rows; len(rows) > 0 {
			return rows[0].Stamp
		}
	}
	return cmp.Or(state.HeadTime, uint64(o.downSince.UnixNano()))
}
