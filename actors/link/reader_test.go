package link

import (
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestARecordGoesToEverySiteButTheOneThatHandedItOver(t *testing.T) {
	const own, other, third = 1, 2, 3
	const put, expiry = messages.Record_PUT, messages.Record_EXPIRE
	for title, c := range map[string]struct {
		kind           messages.Record_Kind
		origin, sender uint64
		shipped        bool
	}{
		"a write here":                         {put, own, 0, true},
		"a third site's":                       {put, third, third, true},
		"the other's":                          {put, other, other, false},
		"a third site's, through the other":    {put, third, other, false},
		"the other's, revived by a third site": {put, other, third, true},
		"the expiry of a put made here":        {expiry, own, 0, true},
		"the expiry here of the other's put":   {expiry, other, 0, false},
		"its expiry at a third site":           {expiry, other, third, false},
	} {
		record := &messages.Record{Kind: c.kind, Key: []byte("k"), Time: 1, Origin: c.origin}
		if c.kind == put {
			record.Value = []byte("v")
		}
		records := [][]byte{must(codec.AppendRecord(nil, record))}
		var r reader
		r.fill(&messages.FeedPage{Head: 1, Rows: []*messages.FeedRow{{First: 1, Runs: []*messages.FeedRun{{Origin: c.origin, Sender: c.sender, Records: records}}}}})
		if taken, _ := r.take(peer{other, messages.FirstLevel}, frameRecords, frameBytes); slices.EqualFunc(taken.records, records, slices.Equal) != c.shipped || r.position != 1 {
			t.Errorf("%s: took %d records, and is at position %d", title, len(taken.records), r.position)
		}
	}
}
