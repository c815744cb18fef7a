package store

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// levelsToRead is how many tables a read of one key may have to look in.
func (s *subject) levelsToRead() int { return s.db.Metrics().ReadAmp() }

// openDeep returns a store that has flushed eight times, which Pebble is content with.
func openDeep(t *testing.T, fs vfs.FS) *subject {
	s, err := tryOpenWith(t, Options{FS: fs, CacheBytes: 16 << 20})
	check(t, err)
	for rng := newRNG(t); s.Meta().Applied.Index < 8; s.sync() {
		s.write(noise(rng, 1000, 1000))
	}
	return s
}

func TestAQuietStoreMergesItsLevels(t *testing.T) {
	t.Parallel()
	s := openDeep(t, vfs.NewMem())
	want := s.dump()
	eventually.Holds(t, "one level is left", func() bool { return s.levelsToRead() == 1 })
	wantEqual(t, bytes.Equal(s.dump(), want), true)
}

func TestARestartAndATrickleOfWritesDoNotKeepLevelsApart(t *testing.T) {
	t.Parallel()
	s := openDeep(t, vfs.NewMem())
	s.restart()
	eventually.Holds(t, "the overwritten rows go", func() bool {
		s.write(rows{"trickle": "drop"})
		return s.Size() < 2<<20
	})
}

func TestADeletedSpanGivesBackItsSeparatedValues(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	s := openAt(t, vfs.NewMem(), 2)
	s.scatter(newRNG(t), 1e9, 10<<20)
	check(t, s.tryCompact())
	check(t, s.Write(BatchOptions{}, func(batch Batch) (*messages.StateMeta, error) {
		return s.Meta(), batch.DeleteSpan(Span{Lower: keyOf("0001"), Upper: keyOf("9999")})
	}))
	eventually.Holds(t, "the space returns", func() bool { return s.Size() < 1<<20 })
}

// crampedFS has no room to spare.
type crampedFS struct{ vfs.FS }

func (crampedFS) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 20, TotalBytes: 1 << 30}, nil
}

func TestACompactionThatWouldFillTheDiskIsGivenUp(t *testing.T) {
	t.Parallel()
	s := openDeep(t, crampedFS{vfs.NewMem()})
	if err := s.keeper.tidy(t.Context(), nil); !errors.Is(err, errNoRoom) {
		t.Fatal(err)
	}
	wantEqual(t, s.levelsToRead(), 8)
	check(t, s.Err())
}

func TestAFewLargeRowsAmongManyGiveBackTheirSpace(t *testing.T) {
	for name, drop := range map[string]func(s *subject, key string){
		"deleted":     func(s *subject, key string) { s.remove(false, key) },
		"overwritten": func(s *subject, key string) { s.write(rows{key: "small"}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, rng := open(t, vfs.NewMem()), newRNG(t)
			large := noise(rng, 12, 1<<20)
			s.write(noise(rng, 5000, 10))
			s.write(large)
			s.sync()
			check(t, s.tryCompact())
			for key := range large {
				drop(s, key)
			}
			s.restart()
			eventually.Holds(t, "the space returns", func() bool { return s.Size() < 1<<20 })
		})
	}
}

func TestTheReaderThatPinsTooMuchIsEnded(t *testing.T) {
	t.Parallel()
	s, err := tryOpenWith(t, Options{FS: vfs.NewMem(), PinBytes: 1 << 20})
	check(t, err)
	rng := newRNG(t)
	rewrite := func() {
		s.write(noise(rng, 200, 10<<10))
		s.sync()
		check(t, s.tryCompact())
	}
	rewrite()
	slow := s.snapshot(false)
	defer slow.Close()
	seed, err := s.Dump()
	check(t, err)
	seed.Exempt()
	rewrite()
	eventually.Holds(t, "the reader is ended", func() bool {
		_, err := liveKeys(slow, 1)
		return errors.Is(err, ErrPinned)
	})

	fresh := s.snapshot(false)
	s.Size()
	_, err = liveKeys(fresh, 1)
	check(t, errors.Join(err, seed.Stream(io.Discard, messages.MaxLevel, model.Once, nil)))
	fresh.Close()
	seed.Close()
	eventually.Holds(t, "nothing is pinned", func() bool { return s.Size() < 3<<20 && s.Space().Pinned == 0 })
}
