package link

import (
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestARecordGoesToEverySiteButTheOneThatHandedItOver(t *testing.T) {
	const own, peer, third = 1, 2, 3
	for title, c := range map[string]struct {
		origin, sender uint64
		shipped        bool
	}{
		"a write here":                        {own, 0, true},
		"a third site's":                      {third, third, true},
		"the peer's":                          {peer, peer, false},
		"a third site's, through the peer":    {third, peer, false},
		"the expiry here of the peer's put":   {peer, 0, false},
		"the peer's, revived by a third site": {peer, third, true},
	} {
		records := [][]byte{must(codec.AppendRecord(nil, &messages.Record{Key: []byte("k"), Value: []byte("v"), Time: 1, Origin: c.origin}))}
		var r reader
		r.fill(&messages.FeedPage{Head: 1, Rows: []*messages.FeedRow{{First: 1, Runs: []*messages.FeedRun{{Origin: c.origin, Sender: c.sender, Records: records}}}}})
		if taken, _ := r.take(peer, frameRecords, frameBytes); slices.EqualFunc(taken.records, records, slices.Equal) != c.shipped || r.position != 1 {
			t.Errorf("%s: took %d records, and is at position %d", title, len(taken.records), r.position)
		}
	}
}
