package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func generationKey(generation uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{FeedSpace}, generation)
}

// tryFeed adds rows of about these sizes to a generation, and trims those before the oldest.
func (s *subject) tryFeed(oldest, generation uint64, sizes ...int) error {
	meta := proto.CloneOf(s.Meta())
	meta.Applied.Index++
	for meta.FeedGeneration+uint64(len(meta.FeedSizes)) <= generation {
		meta.FeedSizes = append(meta.FeedSizes, 0)
	}
	meta.FeedSizes, meta.FeedGeneration = meta.FeedSizes[oldest-meta.FeedGeneration:], oldest
	return s.Write(BatchOptions{}, func(batch Batch) (*messages.StateMeta, error) {
		offset := &meta.FeedSizes[generation-oldest]
		for _, size := range sizes {
			key := binary.BigEndian.AppendUint64(generationKey(generation), *offset)
			weight, err := batch.SetFeedRow(generation, *offset, key, &messages.DumpRow{Key: key, Value: bytes.Repeat([]byte{byte(*offset)}, size)})
			if err != nil {
				return nil, err
			}
			*offset += weight
		}
		if oldest == 0 {
			return meta, nil
		}
		return meta, batch.DeleteSpan(Span{Lower: generationKey(0), Upper: generationKey(oldest)})
	})
}

func (s *subject) feed(oldest, generation uint64, sizes ...int) {
	s.t.Helper()
	check(s.t, s.tryFeed(oldest, generation, sizes...))
}

func (s *subject) sync() {
	check(s.t, s.StartSync())
	eventually.Holds(s.t, "the state is synced", func() bool { return s.Durable() == s.Meta().Applied.Index })
}

func (s *subject) filesNamed(part string) []string {
	return slices.DeleteFunc(crashfs.List(s.t, s.disk, "state"), func(name string) bool { return !strings.Contains(name, part) })
}

func (s *subject) awaitFeedFiles(want ...string) {
	s.t.Helper()
	eventually.Holds(s.t, "the feed's files are "+strings.Join(want, ", "), func() bool { return slices.Equal(s.filesNamed(feedFilePrefix), want) })
}

// openAt returns a store whose site is at a level.
func openAt(t *testing.T, fs vfs.FS, level uint32) *subject {
	s := open(t, fs)
	s.raise(level)
	return s
}

func (s *subject) raise(level uint32) {
	meta := proto.CloneOf(s.Meta())
	meta.Membership = &messages.Membership{Level: messages.LevelField(level)}
	check(s.t, s.Write(BatchOptions{}, func(Batch) (*messages.StateMeta, error) { return meta, nil }))
}

func (s *subject) dumpInFormat1() []byte {
	dump, err := s.Dump()
	check(s.t, err)
	defer dump.Close()
	var out bytes.Buffer
	check(s.t, dump.Stream(&out, 1, model.Once, nil))
	return out.Bytes()
}

func TestFormat1ConvertsAsItIsWrittenAndHoldsTheSameRows(t *testing.T) {
	held, raised := openAt(t, vfs.NewMem(), 1), openAt(t, vfs.NewMem(), 1)
	for generation := range uint64(2) {
		values := noise(newRNG(t), 20+int(generation), 500)
		for _, s := range []*subject{held, raised} {
			check(t, s.Write(BatchOptions{}, func(batch Batch) (_ *messages.StateMeta, err error) {
				for key, value := range values {
					err = errors.Join(err, batch.Set(keyOf(string(rune('a'+generation))+key), []byte(value)))
				}
				return s.Meta(), err
			}))
			s.feed(0, generation, 10, 5000, 20, 3000)
			check(t, s.tryCompact())
			s.restart()
		}
		wantEqual(t, raised.dumpInFormat1(), held.dumpInFormat1())
		wantEqual(t, len(raised.filesNamed(".blob")) > 0, generation == 1)
		raised.raise(2)
	}
	wantEqual(t, raised.filesNamed(feedFilePrefix), []string{"feed-1"})
	wantEqual(t, held.db.FormatMajorVersion(), pebbleFormat1)
	wantEqual(t, len(held.filesNamed(feedFilePrefix))+len(held.filesNamed(".blob")), 0)
}

func TestAFeedRowWeighsWhatItDidInRelease1(t *testing.T) {
	s := openAt(t, vfs.NewMem(), 2)
	for _, size := range []int{0, 120, 130, minFiledBytes, 20_000} {
		key, row := generationKey(uint64(size)), &messages.DumpRow{Value: make([]byte, size)}
		var inline pebble.Batch
		encoded, err := row.MarshalVT()
		check(t, errors.Join(err, inline.Delete(key, nil)))
		before := inline.Len()
		check(t, inline.Set(key, encoded, nil))
		var weight uint64
		check(t, s.Write(BatchOptions{}, func(batch Batch) (_ *messages.StateMeta, err error) {
			weight, err = batch.SetFeedRow(uint64(size), 0, key, row)
			return s.Meta(), err
		}))
		wantEqual(t, int(weight), inline.Len()-before)
	}
}

func TestAFeedFileGoesOnceNeitherACrashNorAReaderNeedsIt(t *testing.T) {
	s := openAt(t, vfs.NewMem(), 2)
	s.feed(0, 0, 5000)
	s.feed(0, 1, 5000)
	s.sync()
	want := s.dump()
	slow, err := s.Dump()
	check(t, err)

	s.feed(1, 2, 5000)
	s.feed(3, 3, 5000)
	s.awaitFeedFiles("feed-0", "feed-1", "feed-2", "feed-3")
	s.sync()
	// The reader holds only what it can see, however long it takes.
	s.awaitFeedFiles("feed-0", "feed-1", "feed-3")
	check(t, s.installDump(s.dump()))
	s.awaitFeedFiles("feed-0", "feed-1")
	wantEqual(t, streamed(t, slow, messages.MaxLevel), want)
	slow.Close()
	s.awaitFeedFiles()

	// The generation goes on from the rows that were installed.
	s.feed(3, 3, 6000)
	want = s.dump()
	s.restart()
	wantEqual(t, s.dump(), want)
	if size := s.Size(); size <= s.db.Metrics().DiskSpaceUsage() {
		t.Errorf("the store's size is %d, which leaves the feed out", size)
	}
}

func TestAFeedFileNeverOutgrowsItsWeightHoweverOftenItsNodeIsKilled(t *testing.T) {
	rng := newRNG(t)
	row := &messages.DumpRow{Value: []byte(noise(rng, 1, 5000)["00000"])}
	add := func(s *subject) {
		meta := proto.CloneOf(s.Meta())
		meta.Applied.Index++
		check(t, s.Write(BatchOptions{}, func(batch Batch) (*messages.StateMeta, error) {
			earlier := append(meta.FeedSizes, 0)[0]
			weight, err := batch.SetFeedRow(0, earlier, binary.BigEndian.AppendUint64(generationKey(0), earlier), row)
			meta.FeedSizes = []uint64{earlier + weight}
			return meta, err
		}))
	}
	s := openAt(t, vfs.NewMem(), 2)
	add(s)
	s.sync()
	add(s)
	want := s.dump()
	for range 5 {
		s = open(t, cloneState(t, s.disk))
		add(s)
		wantEqual(t, bytes.Equal(s.dump(), want), true)
		if size := len(crashfs.ReadFile(t, s.disk, "state/feed-0")); uint64(size) > s.Meta().FeedSizes[0] {
			t.Fatalf("the file has %d bytes, for a weight of %d", size, s.Meta().FeedSizes[0])
		}
	}
}

func TestPowerLossNeverLeavesAReferenceToNothing(t *testing.T) {
	skipIfShort(t)
	const steps = 12
	step := func(s *subject, i uint64) { s.feed(max(i/3, 1)-1, i/3, 3000, 10, 5000) }
	reference := openAt(t, vfs.NewMem(), 2)
	states := [][]byte{reference.dump()}
	for i := range uint64(steps) {
		step(reference, i)
		states = append(states, reference.dump())
	}

	fs := crashfs.New(newRNG(t).Uint64())
	s := openAt(t, fs, 2)
	s.restart()
	var crashes []vfs.FS
	fs.Observe(func(remains *vfs.MemFS) { crashes = append(crashes, remains) })
	for i := range uint64(steps) {
		if step(s, i); i%4 == 1 {
			s.sync()
		}
	}
	check(t, s.Close())
	fs.Observe(nil)

	for _, remains := range crashes {
		recovered := open(t, remains)
		applied := recovered.Meta().Applied.Index
		wantEqual(t, bytes.Equal(recovered.dump(), states[applied]), true)
		for i := applied; i < steps; i++ {
			step(recovered, i)
		}
		recovered.restart()
		wantEqual(t, bytes.Equal(recovered.dump(), states[steps]), true)
		wantEqual(t, recovered.filesNamed(feedFilePrefix), []string{"feed-2", "feed-3"})
		check(t, recovered.Close())
	}
}

func TestAFeedThatCannotBeWrittenOrSyncedOnceIsNeverDurable(t *testing.T) {
	for _, kind := range []errorfs.OpKind{errorfs.OpFileWriteAt, errorfs.OpFileSyncData} {
		disk, failed := vfs.NewMem(), false
		s := openAt(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != kind || !strings.Contains(op.Path, feedFilePrefix) || failed {
				return nil
			}
			failed = true
			return syscall.EIO
		})), 2)
		if err := errors.Join(s.tryFeed(0, 0, 5000), s.Close()); !errors.Is(err, syscall.EIO) {
			t.Errorf("operation %d: got %v", kind, err)
		}
		wantEqual(t, open(t, disk).Meta().Applied.Index, 0)
	}
}

func TestADumpCannotReferToTheFeedsFiles(t *testing.T) {
	var dump bytes.Buffer
	frames, err := newFrameWriter(&dump, messages.MaxLevel, model.Once)
	check(t, err)
	row := reference{bytes: 1}.encode()
	check(t, errors.Join(
		frames.writePart(&messages.DumpPart{Meta: &messages.StateMeta{Applied: &messages.EntryID{Index: 1}}}),
		frames.writePart(&messages.DumpPart{Rows: []*messages.DumpRow{{Key: generationKey(0), Value: row[:]}}}),
		frames.writeTrailer(),
	))
	if _, err := Verify(&dump, anyRow); err == nil || !strings.Contains(err.Error(), "cannot be decoded") {
		t.Errorf("got %v", err)
	}
}
