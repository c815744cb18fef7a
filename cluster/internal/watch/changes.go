package watch

import (
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// pageBytes is about how much of the feed one reader holds at a time.
const pageBytes = 256 << 10

var changeKinds = map[messages.Record_Kind]messages.Change_Kind{
	messages.Record_PUT:    messages.Change_PUT,
	messages.Record_DELETE: messages.Change_DELETE,
	messages.Record_EXPIRE: messages.Change_EXPIRE,
}

func isChange(record *messages.Record) bool {
	return record.Kind != messages.Record_COMMIT && record.Kind != messages.Record_TOUCH
}

// changesIn returns the wanted records of a page in after < position <= through,
// and the last position that it has looked at.
func changesIn(page *messages.FeedPage, after, through uint64, wanted func(*messages.Record) bool) (changes []*messages.Change, reached uint64, err error) {
	var lastRun *messages.FeedRun
	record, reached := new(messages.Record), after
	for item := range page.After(after) {
		if item.Position > through {
			break
		}
		if err := codec.DecodeRecord(item.Encoded, record); err != nil {
			return nil, 0, err
		}
		if reached = item.Position; !isChange(record) || item.Run.Restated || !wanted(record) {
			continue
		}
		// A page holds whole rows, and so whole batches.
		if item.Run == lastRun && item.Run.BatchId != 0 {
			changes[len(changes)-1].EndOfBatch = false
		}
		changes = append(changes, &messages.Change{Kind: changeKinds[record.Kind], Record: record, Index: new(item.Position), EndOfBatch: true})
		record, lastRun = new(messages.Record), item.Run
	}
	return changes, reached, nil
}
