package store

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

const (
	// keyTrailerBytes are what Pebble adds to each key.
	keyTrailerBytes = 8
	surveyedAtOnce  = 1 << 16
	// A survey is followed by a rest this many times as long, unless the disk is cramped.
	restsPerSurvey = 15
)

// survey is what a walk over all keys found. It reads no separated value. A put does not look
// at the row that it replaces, so nothing else can tell how much is dead.
type survey struct {
	// These are before compression. It is zero before the first.
	liveBytes, deadBytes, largestRow uint64
	// These are the keeper's counts when it began.
	written, rows, deleted uint64
	restUntil              time.Time
}

// surveyIfDue waits until so much has changed that a survey could find enough to free.
func (k *keeper) surveyIfDue(ctx context.Context) error {
	last, began := k.last, time.Now()
	next := survey{written: k.written.Load(), rows: k.rows.Load(), deleted: k.deleted.Load()}
	mostDead := last.deadBytes + next.written - last.written + next.deleted - last.deleted + (next.rows-last.rows)*last.largestRow
	if !last.restUntil.IsZero() && (!k.worthTidying(mostDead, last.liveBytes) || next.rows == last.rows) {
		return nil
	}
	if began.Before(last.restUntil) && !k.cramped.Load() {
		wake.Signal(k.changed)
		return nil
	}

	var busy time.Duration
	for from := metaKey(); from != nil; {
		err := k.step(ctx, func() (err error) {
			began = time.Now()
			from, err = next.countFrom(k.store.db, from)
			busy += time.Since(began)
			return err
		})
		if err != nil {
			return err
		}
	}
	next.restUntil = time.Now().Add(restsPerSurvey * busy)
	return k.step(ctx, func() error {
		stored, err := storedBytes(k.store.db)
		if err != nil {
			return err
		}
		onDisk, err := k.store.db.EstimateDiskUsage(metaKey(), endKey())
		next.deadBytes = stored - min(stored, next.liveBytes)
		k.last = next
		k.deadBytes.Store(uint64(float64(onDisk) * float64(next.deadBytes) / float64(max(1, stored))))
		return err
	})
}

// countFrom counts some live rows, and returns the key to go on from, or nil at the end.
func (s *survey) countFrom(db *pebble.DB, from []byte) (next []byte, err error) {
	iterator, err := db.NewIter(&pebble.IterOptions{LowerBound: from})
	if err != nil {
		return nil, err
	}
	for ok, left := iterator.First(), surveyedAtOnce; ok; ok = iterator.Next() {
		row := iterator.LazyValue()
		bytes := uint64(len(iterator.Key()) + keyTrailerBytes + row.Len())
		s.liveBytes, s.largestRow = s.liveBytes+bytes, max(s.largestRow, bytes)
		if left--; left == 0 {
			next = keyAfter(iterator.Key())
			break
		}
	}
	return next, iterator.Close()
}

// storedBytes is the size of the tables' rows before compression, dead ones included.
func storedBytes(db *pebble.DB) (bytes uint64, err error) {
	levels, err := db.SSTables(pebble.WithProperties())
	for _, tables := range levels {
		for _, table := range tables {
			bytes += table.Properties.RawKeySize + table.Properties.RawValueSize
		}
	}
	return bytes, err
}
