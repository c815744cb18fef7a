package store

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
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

func TestTheKeeperDoesNotFillADisk(t *testing.T) {
	s := openDeep(t, crampedFS{vfs.NewMem()})
	check(t, s.keeper.tidy(t.Context()))
	wantEqual(t, s.levelsToRead(), 8)
}
