package store

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
)

// awaitTableStats waits until Pebble has read its new tables, since damage that it meets there fails the store.
func (s *subject) awaitTableStats() {
	eventually.Holds(s.t, "each table has its statistics", func() bool {
		levels, err := s.db.SSTables()
		check(s.t, err)
		return !slices.ContainsFunc(slices.Concat(levels...), func(table pebble.SSTableInfo) bool { return table.TableStats.NumEntries == 0 })
	})
}

func TestACheckFindsAFlippedBitAnywhereAndFailsNothing(t *testing.T) {
	inEachFormat(t, func(t *testing.T) {
		rng, fs := newRNG(t), vfs.NewMem()
		s := open(t, fs)
		s.write(noise(rng, 300, 400))
		check(t, s.tryCompact())
		// A store reads its meta back after each flush, and one that has just opened has made none.
		s.restart()
		s.awaitTableStats()
		unpaced := func(int) error { return nil }
		check(t, s.CheckFiles(unpaced))
		names, err := s.liveFiles()
		check(t, err)
		for _, name := range names {
			path := fs.PathJoin(s.dir, name)
			file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
			check(t, err)
			info, err := file.Stat()
			check(t, err)
			flip := func(offset int64) {
				b := make([]byte, 1)
				_, readErr := file.ReadAt(b, offset)
				_, err := file.WriteAt([]byte{b[0] ^ 16}, offset)
				check(t, errors.Join(readErr, err))
			}
			// The end of a file has its small blocks, so it gets as many tries as the rest.
			for i := range 60 {
				offset := info.Size() - 1 - rng.Int64N([]int64{info.Size(), min(info.Size(), 1500)}[i%2])
				flip(offset)
				if damage, found := errors.AsType[Damage](s.CheckFiles(unpaced)); !found || !strings.Contains(damage.Error(), name) {
					t.Errorf("byte %d of %d in %s: %v", offset, info.Size(), name, damage.Cause)
				}
				flip(offset)
			}
			check(t, errors.Join(file.Close(), fs.Rename(path, path+".gone")))
			wantEqual(t, s.CheckFiles(unpaced).Error(), name+" is missing")
			check(t, fs.Rename(path+".gone", path))
		}
		check(t, errors.Join(s.Err(), s.CheckFiles(unpaced)))
	})
}
