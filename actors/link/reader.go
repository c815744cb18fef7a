package link

import (
	"slices"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// reader is a shipper's place in the feed.
type reader struct {
	// position is the last record taken, or skipped, and time its timestamp.
	position, time uint64
	// backlog has been read from disk, and follows position.
	backlog []messages.FeedItem
	// head is where the feed ended when it was last read.
	head uint64
}

func (r *reader) fill(page *messages.FeedPage) {
	r.head = page.Head
	r.backlog = slices.AppendSeq(r.backlog, page.After(r.position))
}

// load is the records of one shipment.
type load struct {
	records [][]byte
	bytes   int
	batches int
	// stamp is when the first was written here.
	stamp uint64
}

// isFor reports whether a record is to go to a peer. What began there and came by
// another way must: a merge may have brought back a key that the peer has deleted
// and forgotten. Only its own clock ends its puts, though.
func isFor(peer uint64, i messages.FeedItem) bool {
	return i.Run.Sender != peer && (i.Run.Origin != peer || decode(i.Encoded).Kind != messages.Record_EXPIRE)
}

// take moves on by up to a shipment, and returns how many bytes it left out.
func (r *reader) take(peer uint64, maxRecords, maxBytes int) (taken load, skippedBytes int) {
	var n int
	var batch *messages.FeedRun
	for ; n < len(r.backlog) && len(taken.records) < maxRecords && taken.bytes < maxBytes; n++ {
		next := r.backlog[n]
		if !isFor(peer, next) {
			skippedBytes += len(next.Encoded)
			continue
		}
		if len(taken.records) == 0 {
			taken.stamp = next.Stamp
		}
		if next.Run.BatchId != 0 && next.Run != batch {
			taken.batches, batch = taken.batches+1, next.Run
		}
		taken.records, taken.bytes = append(taken.records, next.Encoded), taken.bytes+len(next.Encoded)
	}
	if n > 0 {
		r.position, r.time = r.position+uint64(n), timeOf(r.backlog[n-1].Encoded)
		if r.backlog = r.backlog[n:]; len(r.backlog) == 0 {
			r.backlog = nil // An idle shipper holds no page.
		}
	}
	return taken, skippedBytes
}

func timeOf(encoded []byte) uint64 { return decode(encoded).Time }

// decode is for the few records that a shipper must look inside.
func decode(encoded []byte) *messages.Record {
	record := new(messages.Record)
	return must(record, codec.DecodeRecord(encoded, record))
}
