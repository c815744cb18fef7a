package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

const (
	// The store is quiet when it takes less than quietBytes in quietFor.
	quietFor   = time.Second
	quietBytes = 1 << 20
	// Tidying rewrites the bottom level, so it waits until it has this share of that to
	// merge or to free, and at least minTidiedBytes. A cramped disk waits for less.
	tidiedShare                  = 1.0 / 8
	minTidiedBytes, crampedBytes = 4 << 20, 1 << 20
)

// keeper does the compactions that Pebble leaves undone. Pebble compacts only to make way for
// more writes. Once those stop, each read would look in every level for good, and what has
// been deleted or overwritten would keep its space.
type keeper struct {
	store *Store
	// changed is signalled when there may be work.
	changed chan struct{}
	// These only grow. They count the bytes and the rows of all batches, and the bytes of
	// deleted spans.
	written, rows, deleted atomic.Uint64
	cramped                atomic.Bool
	// deadBytes is the disk space that the last survey found dead, until it is freed.
	deadBytes atomic.Uint64

	// last belongs to run.
	last survey
}

func (k *keeper) noteWrite(batch *pebble.Batch) {
	k.written.Add(uint64(batch.Len()))
	k.rows.Add(uint64(batch.Count()))
	wake.Signal(k.changed)
}

// SetCramped says whether the disk is short of space. While it is, the store frees all that it can.
func (s *Store) SetCramped(cramped bool) {
	if s.keeper.cramped.Swap(cramped) != cramped {
		wake.Signal(s.keeper.changed)
	}
}

// run lasts until ctx ends or the store fails.
func (k *keeper) run(ctx context.Context) {
	for k.awaitQuiet(ctx) {
		if err := k.keep(ctx); errors.Is(err, errNoRoom) {
			continue
		} else if err != nil {
			return
		}
		select {
		case <-k.changed:
		case <-ctx.Done():
		}
	}
}

// awaitQuiet returns false if ctx ends first.
func (k *keeper) awaitQuiet(ctx context.Context) bool {
	for {
		before := k.written.Load()
		select {
		case <-ctx.Done():
			return false
		case <-time.After(quietFor):
		}
		if k.written.Load()-before < quietBytes {
			return true
		}
	}
}

// step does a piece of long work, and then gives way if writes have come back.
func (k *keeper) step(ctx context.Context, work func() error) error {
	var noRoom error
	before := k.written.Load()
	err := k.store.use(func() error {
		switch err := work(); {
		case ctx.Err() != nil:
			return ErrClosed
		case errors.Is(err, errNoRoom):
			noRoom = err
			return nil
		default:
			return err
		}
	})
	if err == nil && k.written.Load()-before >= quietBytes && !k.awaitQuiet(ctx) {
		return ErrClosed
	}
	return errors.Join(err, noRoom)
}

// keep tidies the store, if that is worth its cost.
func (k *keeper) keep(ctx context.Context) error {
	var levels [][]pebble.SSTableInfo
	err := k.step(ctx, func() (err error) {
		// Pebble removes the files that a snapshot has let go of only after its next flush.
		if k.store.Space().hasUnusedFiles {
			if err := k.store.flush(); err != nil {
				return err
			}
		}
		levels, err = k.store.db.SSTables()
		return err
	})
	if err != nil {
		return err
	}
	if k.worthTidying(tableBytes(levels[:bottomLevel]...), tableBytes(levels[bottomLevel])) {
		return k.tidy(ctx, levels[bottomLevel])
	}
	if err := k.surveyIfDue(ctx); err != nil || !k.worthTidying(k.last.deadBytes, k.last.liveBytes) {
		return err
	}
	return k.tidy(ctx, levels[bottomLevel])
}

func (k *keeper) worthTidying(gain, cost uint64) bool {
	if k.cramped.Load() {
		return gain >= crampedBytes
	}
	return gain >= minTidiedBytes && float64(gain) >= tidiedShare*float64(cost)
}

// tidy merges all levels into the bottom one. It goes a table of that at a time, so that it
// needs little room.
func (k *keeper) tidy(ctx context.Context, bottom []pebble.SSTableInfo) error {
	err := k.step(ctx, k.store.flush)
	for i, start := 1, metaKey(); i <= max(1, len(bottom)) && err == nil; i++ {
		end := endKey()
		if i < len(bottom) {
			end = bottom[i].Smallest.UserKey
		}
		err = k.step(ctx, func() error { return k.store.db.Compact(ctx, start, end, false) })
		start = end
	}
	if err == nil {
		k.last.deadBytes = 0
		k.deadBytes.Store(0)
	}
	return err
}

// tableBytes leaves out separated values, which a compaction does not move.
func tableBytes(levels ...[]pebble.SSTableInfo) (bytes uint64) {
	for _, tables := range levels {
		for _, table := range tables {
			bytes += table.Size
		}
	}
	return bytes
}
