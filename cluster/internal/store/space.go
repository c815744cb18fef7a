package store

import (
	"context"
	"errors"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

const measureEvery = 500 * time.Millisecond

// errNoRoom ends a compaction that would fill the disk. Pebble undoes it, and tries again.
var errNoRoom = errors.New("the disk has no room for a compaction")

// Space is what the store takes on disk, in bytes.
type Space struct {
	Total uint64
	// Reclaimable is dead rows, as of the last quiet moment.
	Reclaimable uint64
	// Pinned is files that only open snapshots and dumps still need.
	Pinned uint64
	// Needed is the free space that its next flushes and compaction may take.
	Needed uint64

	hasUnusedFiles bool
}

// Live is the rest of the total.
func (s Space) Live() uint64 { return s.Total - min(s.Total, s.Reclaimable+s.Pinned) }

// Space is as of a moment ago. It never waits for Pebble, which may be waiting for the disk.
func (s *Store) Space() Space { return *s.space.Load() }

// watchSpace keeps Space current and pins within their bound, until ctx ends or the store fails.
func (s *Store) watchSpace(ctx context.Context) {
	for s.use(s.measure) == nil {
		select {
		case <-ctx.Done():
			return
		case <-s.spaceChanged:
		case <-time.After(measureEvery):
		}
	}
}

func (s *Store) measure() error {
	metrics := s.db.Metrics()
	s.pacer.noteDepth(metrics)
	values, upper, all := &metrics.BlobFiles, metrics.Levels[0], metrics.Total()
	// Pebble's total leaves out the files of values that were there when it opened.
	values.Local.LiveSize = values.LiveSize
	feed, pinnedFeed := s.feedFiles.diskBytes()
	deadValues := float64(values.LiveSize) * (1 - float64(max(1, values.ReferencedValueSize))/float64(max(1, values.ValueSize)))
	// The largest compaction merges all of L0 with the level below.
	merged := min(upper.AggregateSize()+2*s.options.LBaseMaxBytes, all.AggregateSize())
	space := Space{
		Total:       metrics.DiskSpaceUsage() + feed,
		Reclaimable: s.keeper.deadBytes.Load() + uint64(max(0, deadValues)),
		Pinned:      metrics.Table.ZombieSize + values.ZombieSize + pinnedFeed,
		Needed:      uint64(merged) + 2*metrics.MemTable.Size,
	}
	if unused := metrics.Table.ObsoleteSize + values.ObsoleteSize; unused > 0 {
		space.Reclaimable, space.hasUnusedFiles = space.Reclaimable+unused, true
		wake.Signal(s.keeper.changed)
	}
	s.space.Store(&space)
	return s.pins.enforce(space, s.keeper.cramped.Load(), s.logger)
}

// roomForCompaction keeps back what the flushes of two memtables take.
func (s *Store) roomForCompaction() error {
	if disk, err := s.fs.GetDiskUsage(s.dir); err == nil && disk.AvailBytes < 2*s.options.MemTableSize {
		time.Sleep(10 * retryPause) // Pebble tries again at once.
		return errNoRoom
	}
	return nil
}
