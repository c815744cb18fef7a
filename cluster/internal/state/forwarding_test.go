package state

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// A receiver refuses a record with a cell later than itself, so one such record
// in the feed would block the link to a third site for good.
func TestAForwardedDeltaIsAsLateAsItsCells(t *testing.T) {
	east, west := linkedPair(t)
	east.write(start, as(counter, add("k", 1)))
	east.ship(west, everything)
	west.write(start+minute, as(counter, del("k")))
	east.write(start+2*minute, as(counter, add("k", 1)))
	west.ship(east, everything)

	records := east.feed("t", 0)
	wantEqual(t, len(records), 3)
	var merged messages.Delta
	check(t, merged.UnmarshalVT(records[2].Delta))
	wantEqual(t, records[2].Time, crdt.Row(merged.Cells).Latest())
}
