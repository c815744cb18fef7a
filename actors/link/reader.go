package link

import (
	"slices"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxRewrittenBytes ends a shipment of touches, which are small, but have the receiver store values again.
const maxRewrittenBytes = 4 << 20

// reader is a shipper's place in the feed.
type reader struct {
	// position is the last record taken, or skipped. time is its timestamp, and stamp when it entered the feed.
	position, time, stamp uint64
	// backlog has been read from disk, and follows position.
	backlog []messages.FeedItem
	// head is where the feed ended when it was last read.
	head uint64
	// seen is the latest of the other site's own writes that has been passed.
	seen uint64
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
	// seen has each rise of the reader's while they were taken.
	seen []*messages.Seen
}

// see notes that this site had the other's writes through a time, before the next record.
func (l *load) see(through uint64) {
	if n := len(l.seen); n > 0 && int(l.seen[n-1].Record) == len(l.records) {
		l.seen[n-1].Through = through
	} else {
		l.seen = append(l.seen, &messages.Seen{Record: uint32(len(l.records)), Through: through})
	}
}

// peer is the site that a feed is read for.
type peer struct {
	incarnation uint64
	level       uint32
}

// wants reports whether a record is to go to the peer. What began there and came by
// another way must: a merge may have brought back a key that the peer has deleted
// and forgotten. A site at level 1 knows no touch, and only its own clock ends its untouched puts.
func (p peer) wants(run *messages.FeedRun, record *messages.Record) bool {
	if p.level == messages.FirstLevel && (record.Kind == messages.Record_TOUCH || (record.Kind == messages.Record_EXPIRE && run.Origin == p.incarnation && record.Touched == 0)) {
		return false
	}
	return run.Sender != p.incarnation
}

// take moves on by up to a shipment, and returns how many bytes it left out.
func (r *reader) take(to peer, maxRecords, maxBytes int) (taken load, skippedBytes int) {
	var n int
	var batch *messages.FeedRun
	var record messages.Record
	taken.see(r.seen)
	for rewrittenBytes := 0; n < len(r.backlog) && len(taken.records) < maxRecords && taken.bytes < maxBytes && rewrittenBytes < maxRewrittenBytes; n++ {
		next := r.backlog[n]
		if must(&record, codec.DecodeRecord(next.Encoded, &record)).Origin == to.incarnation && record.Time > r.seen {
			r.seen = record.Time
			taken.see(r.seen)
		}
		if !to.wants(next.Run, &record) {
			skippedBytes += len(next.Encoded)
			continue
		}
		if len(taken.records) == 0 {
			taken.stamp = next.Stamp
		}
		if next.Run.BatchId != 0 && next.Run != batch {
			taken.batches, batch = taken.batches+1, next.Run
		}
		rewrittenBytes += int(record.ValueBytes)
		taken.records, taken.bytes = append(taken.records, next.Encoded), taken.bytes+len(next.Encoded)
	}
	if n > 0 {
		r.position, r.time, r.stamp = r.position+uint64(n), timeOf(r.backlog[n-1].Encoded), r.backlog[n-1].Stamp
		if r.backlog = r.backlog[n:]; len(r.backlog) == 0 {
			r.backlog = nil // An idle shipper holds no page.
		}
	}
	return taken, skippedBytes
}

func timeOf(encoded []byte) uint64 {
	var record messages.Record
	return must(&record, codec.DecodeRecord(encoded, &record)).Time
}
