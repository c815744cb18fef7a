package store

import (
	"context"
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
	// merge or to free, and at least minTidiedBytes.
	tidiedShare    = 1.0 / 8
	minTidiedBytes = 4 << 20
)

// keeper does the compactions that Pebble leaves undone. Pebble compacts only to make way for
// more writes. Once those stop, each read would look in every level for good, and a deleted
// span would keep its space.
type keeper struct {
	store *Store
	// changed is signalled when there may be work.
	changed chan struct{}
	// written counts the bytes of all batches, and deleted those of the spans that have been
	// deleted since the last tidying.
	written, deleted atomic.Uint64
}

func (k *keeper) noteDeleted(bytes uint64) {
	k.deleted.Add(bytes)
	wake.Signal(k.changed)
}

// run lasts until ctx ends or the store fails.
func (k *keeper) run(ctx context.Context) {
	for k.awaitQuiet(ctx) && k.tidy(ctx) == nil {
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

// tidy merges all levels into the bottom one, if that is worth its cost. It goes a piece at a
// time, so that it needs little room and gives way to writes.
func (k *keeper) tidy(ctx context.Context) error {
	var ends [][]byte
	deleted := k.deleted.Load()
	err := k.store.use(func() (err error) {
		ends, err = k.plan(deleted)
		return err
	})
	if len(ends) > 0 {
		k.deleted.Add(-deleted)
	}
	for start := metaKey(); len(ends) > 0 && err == nil; start, ends = ends[0], ends[1:] {
		before := k.written.Load()
		err = k.store.use(func() error {
			if err := k.store.db.Compact(ctx, start, ends[0], false); ctx.Err() == nil {
				return err
			}
			return ErrClosed
		})
		if k.written.Load()-before >= quietBytes && !k.awaitQuiet(ctx) {
			return ErrClosed
		}
	}
	return err
}

// plan returns the key that ends each piece, or none if there is too little to gain.
func (k *keeper) plan(deleted uint64) (ends [][]byte, err error) {
	s := k.store
	levels, err := s.db.SSTables()
	if err != nil {
		return nil, err
	}
	whole, err := s.db.EstimateDiskUsage(metaKey(), endKey())
	if err != nil {
		return nil, err
	}
	above, bottom := tableBytes(levels[:bottomLevel]...), tableBytes(levels[bottomLevel])
	if !worthTidying(above, bottom) && !worthTidying(deleted, whole) {
		return nil, nil
	}
	// A compaction that fills the disk stops the node.
	if disk, err := s.fs.GetDiskUsage(s.dir); err == nil && disk.AvailBytes < above+whole/2 {
		return nil, nil
	}
	for _, table := range levels[bottomLevel][min(1, len(levels[bottomLevel])):] {
		ends = append(ends, table.Smallest.UserKey)
	}
	return append(ends, endKey()), nil
}

func worthTidying(gain, cost uint64) bool {
	return gain >= minTidiedBytes && float64(gain) >= tidiedShare*float64(cost)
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
