package store

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/messages"
)

const scatteredRowBytes = 1000

// scatter writes about so many bytes, under keys that are chosen at random among some, and
// lets Pebble keep up.
func (s *subject) scatter(rng *rand.Rand, keys, bytes int) {
	for ; bytes > 0; bytes -= 100 * scatteredRowBytes {
		meta := proto.CloneOf(s.Meta())
		meta.Applied.Index++
		check(s.t, s.Write(BatchOptions{}, func(batch Batch) (_ *messages.StateMeta, err error) {
			for _, row := range noise(rng, 100, scatteredRowBytes) {
				if err := batch.Set(keyOf(fmt.Sprintf("%09d", rng.IntN(keys))), []byte(row)); err != nil {
					return nil, err
				}
			}
			return meta, nil
		}))
		if meta.Applied.Index%2 == 0 {
			check(s.t, s.db.Flush())
			eventually.Holds(s.t, "the compactions end", func() bool { return s.db.Metrics().Compact.NumInProgress == 0 })
		}
	}
}

// bytesWritten counts all that flushes and compactions have written.
func (s *subject) bytesWritten() (bytes uint64) {
	for _, level := range s.db.Metrics().Levels {
		bytes += level.TableBytesFlushed + level.TableBytesCompacted + level.BlobBytesFlushed + level.BlobBytesCompacted
	}
	return bytes
}

func TestValuesStopMovingAndScansNeedFewFiles(t *testing.T) {
	const total = 40 << 20
	rng := newRNG(t)
	s := openAt(t, vfs.NewMem(), 2)
	s.scatter(rng, 1e9, total/2)
	before := s.bytesWritten()
	s.scatter(rng, 1e9, total/2)
	// Once by a flush, once to be separated, and a share of them again with the next flushes.
	if times := float64(s.bytesWritten()-before) / (total / 2); times > 3 {
		t.Errorf("values were written %.1f times", times)
	}
	flushes := s.db.Metrics().Flush.Count
	for _, level := range s.db.DebugCurrentVersion().Levels {
		for table := range level.All() {
			if int64(table.BlobReferenceDepth) > flushes/8 {
				t.Errorf("after %d flushes, a table's values are spread over %d files", flushes, table.BlobReferenceDepth)
			}
		}
	}
}

func TestOverwrittenValuesGiveTheirSpaceBack(t *testing.T) {
	skipIfShort(t)
	const keys = 8000
	s := openAt(t, vfs.NewMem(), 2)
	s.scatter(newRNG(t), keys, 6*keys*scatteredRowBytes)
	eventually.Holds(t, "the state is within twice its rows", func() bool { return s.Size() < 2*keys*scatteredRowBytes })
}

func TestTheSizeCountsSeparatedValuesAcrossARestart(t *testing.T) {
	skipIfShort(t)
	const keys = 4000
	rng := newRNG(t)
	s := openAt(t, vfs.NewMem(), 2)
	for range 3 {
		s.scatter(rng, keys, 2*keys*scatteredRowBytes)
		s.restart()
		eventually.Holds(t, "the size is that of the files", func() bool {
			var files int64
			for _, name := range s.filesNamed("") {
				if info, err := s.disk.Stat("state/" + name); err == nil {
					files += info.Size()
				}
			}
			return math.Abs(float64(s.Size())/float64(files)-1) < 0.05
		})
	}
}

func TestAFeedOfSmallRowsKeepsToItsSize(t *testing.T) {
	skipIfShort(t)
	const generationRows, rowBytes = 200, 1000
	rng := newRNG(t)
	s := openAt(t, vfs.NewMem(), 2)
	for generation := range uint64(150) {
		check(t, s.Write(BatchOptions{}, func(batch Batch) (*messages.StateMeta, error) {
			for key, row := range noise(rng, generationRows, rowBytes) {
				if _, err := batch.SetFeedRow(generation, 0, append(generationKey(generation), key...), &messages.DumpRow{Value: []byte(row)}); err != nil {
					return nil, err
				}
			}
			return s.Meta(), batch.DeleteSpan(Span{Lower: []byte{FeedSpace}, Upper: generationKey(max(generation, 7) - 7)})
		}))
	}
	check(t, s.db.Flush())
	// Eight generations are live, and L0 may hold a dozen more.
	eventually.Holds(t, "the trimmed rows go", func() bool { return s.Size() < 30*generationRows*rowBytes })
	wantEqual(t, len(s.filesNamed(blobSuffix)), 0)
}

func TestFormat1sValuesAreSeparatedAsWritesGoOn(t *testing.T) {
	skipIfShort(t)
	const old = 8 << 20
	rng := newRNG(t)
	s := openAt(t, vfs.NewMem(), 1)
	s.scatter(rng, 1e9, old)
	wantEqual(t, len(s.filesNamed(blobSuffix)), 0)
	s.raise(2)
	s.scatter(rng, 1e9, 2*old)
	metrics := s.db.Metrics()
	if inTables := metrics.Total().TablesSize - metrics.Levels[0].TablesSize; inTables > old/2 {
		t.Errorf("%d bytes are still in tables", inTables)
	}
}

func TestPowerLossWhileValuesAreSeparated(t *testing.T) {
	fs := crashfs.New(newRNG(t).Uint64())
	s := openAt(t, fs, 2)
	for _, count := range []int{40, 20} {
		s.write(noise(newRNG(t), count, 500))
		s.sync()
	}
	want := s.dump()
	var crashes []vfs.FS
	fs.Observe(func(remains *vfs.MemFS) { crashes = append(crashes, remains) })
	check(t, s.tryCompact())
	check(t, s.Close())
	fs.Observe(nil)

	separated := false
	for _, remains := range crashes {
		recovered := open(t, remains)
		wantEqual(t, bytes.Equal(recovered.dump(), want), true)
		separated = separated || len(recovered.filesNamed(blobSuffix)) > 0
		check(t, recovered.Close())
	}
	wantEqual(t, separated, true)
}
