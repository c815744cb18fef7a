package raftlog

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

var termOne = &messages.HardState{Term: 1, Vote: 9}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, fs vfs.FS, maxBytes int64) *Log {
	t.Helper()
	l, err := Open(fs, "log", maxBytes)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func entry(index uint64, dataBytes int) []*messages.Entry {
	return []*messages.Entry{{Index: index, Term: 1, Data: bytes.Repeat([]byte{byte(index)}, dataBytes)}}
}

// fill appends entries 1 to last, each in a group of its own.
func fill(t *testing.T, l *Log, last uint64, dataBytes int) model {
	m := model{hard: termOne}
	for index := uint64(1); index <= last; index++ {
		m.entries = append(m.entries, entry(index, dataBytes)...)
		check(t, l.Append(nil, entry(index, dataBytes), termOne))
	}
	return m
}

func clone(t *testing.T, fs vfs.FS) vfs.FS {
	copied := vfs.NewMem()
	_, err := vfs.Clone(fs, copied, "log", "log")
	check(t, err)
	return copied
}

func diskBytes(t *testing.T, fs vfs.FS) (total int) {
	for _, name := range crashfs.List(t, fs, "log") {
		total += len(crashfs.ReadFile(t, fs, "log/"+name))
	}
	return total
}

func TestReadLimits(t *testing.T) {
	t.Chdir(t.TempDir())
	l := mustOpen(t, vfs.Default, 2<<10)
	m := fill(t, l, 20, 94) // Each is 100 bytes when encoded.
	for _, c := range []struct{ lo, hi, maxBytes, want uint64 }{
		{1, 21, math.MaxUint64, 20}, {5, 6, 1000, 1}, {5, 21, 0, 1}, {2, 21, 799, 7}, {2, 21, 800, 8}, {19, 99, 1000, 2},
	} {
		got, err := l.Read(c.lo, c.hi, c.maxBytes)
		if err != nil || !sameMessages(got, m.entries[c.lo-1:][:c.want]) {
			t.Errorf("%+v: %d entries, %v", c, len(got), err)
		}
	}
	check(t, l.Trim(10))
	for _, lo := range []uint64{0, 1, 21} {
		if _, err := l.Read(lo, lo+1, 1000); err == nil || errors.Is(err, datadir.ErrCorrupt) {
			t.Errorf("reading entry %d: %v", lo, err)
		}
	}
	check(t, l.Close())
	if _, err := l.Read(20, 21, 1000); !errors.Is(err, errClosed) {
		t.Errorf("reading a closed log: %v", err)
	}
}

func TestMisplacedEntriesAreRefused(t *testing.T) {
	l := mustOpen(t, vfs.NewMem(), 1<<20)
	check(t, l.Append(&messages.EntryID{Index: 10, Term: 1}, entry(11, 1), termOne))
	for _, entries := range [][]*messages.Entry{entry(13, 1), entry(10, 1), entry(0, 1), slices.Concat(entry(12, 1), entry(14, 1))} {
		if err := l.Append(nil, entries, termOne); err == nil || !strings.Contains(err.Error(), "cannot follow") {
			t.Errorf("appending %v: %v", entries, err)
		}
	}
	check(t, l.Append(nil, entry(12, 1), termOne))
}

func TestTornLastGroupIsDropped(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 1<<20)
	m := fill(t, l, 3, 10)
	path, whole := l.path(l.chain.newest().name()), int(l.chain.newest().usedBytes)
	check(t, l.Append(nil, slices.Concat(entry(4, 30), entry(5, 30)), &messages.HardState{Term: 2}))
	contents := crashfs.ReadFile(t, fs, path)

	for at := whole; at < int(l.chain.newest().usedBytes); at++ {
		cut, holed := clone(t, fs), clone(t, fs)
		crashfs.WriteFile(t, cut, path, contents[:at])
		crashfs.FlipBit(t, holed, path, at)
		for _, torn := range []vfs.FS{cut, holed} {
			reopened := mustOpen(t, torn, 1<<20)
			if check(t, m.differsFrom(reopened)); !reopened.WasTorn() {
				t.Fatalf("nothing is said of damage %d bytes into the group", at-whole)
			}
			// Now the torn bytes lie in a segment that is no longer the newest.
			check(t, m.differsFrom(mustOpen(t, clone(t, torn), 1<<20)))
		}
	}
}

func TestEveryFlippedBitIsFound(t *testing.T) {
	for title, seal := range map[string]func(*Log) error{
		"closed": (*Log).Close,
		"idle":   func(l *Log) error { return l.Append(nil, nil, termOne) },
	} {
		t.Run(title, func(t *testing.T) {
			fs := vfs.NewMem()
			l := mustOpen(t, fs, 4<<10)
			fill(t, l, 11, 20)
			newest := l.chain.newest()
			sealAt := int(newest.usedBytes)
			check(t, seal(l))
			if l.chain.newest() != newest || len(newest.entries) < 2 || len(l.chain.segments) < 3 {
				t.Fatal("the test needs several segments, and several groups in the last")
			}
			for _, s := range l.chain.segments {
				path := l.path(s.name())
				for offset := range int(s.usedBytes) {
					if s == newest && offset >= sealAt {
						break // The seal itself holds nothing new.
					}
					damaged := clone(t, fs)
					crashfs.FlipBit(t, damaged, path, offset)
					if _, err := Open(damaged, "log", 4<<10); !errors.Is(err, datadir.ErrCorrupt) {
						t.Fatalf("%s, byte %d: %v", path, offset, err)
					}
					if !slices.Equal(crashfs.List(t, damaged, "log"), crashfs.List(t, fs, "log")) {
						t.Fatalf("%s, byte %d: Open changed a corrupt log", path, offset)
					}
				}
			}
		})
	}
}

func TestLostOrShortSegmentIsCorruption(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 2<<10)
	fill(t, l, 20, 20)
	path := l.path(l.chain.segments[1].name())
	lost, short := clone(t, fs), clone(t, fs)
	check(t, lost.Remove(path))
	crashfs.WriteFile(t, short, path, crashfs.ReadFile(t, fs, path)[:l.chain.segments[1].entries[1].offset])
	for _, damaged := range []vfs.FS{lost, short} {
		if _, err := Open(damaged, "log", 2<<10); !errors.Is(err, datadir.ErrCorrupt) {
			t.Errorf("Open returned %v", err)
		}
	}
}

func TestReadFindsLaterDamage(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 1<<20)
	fill(t, l, 3, 20)
	s := l.chain.newest()
	for i := range s.entries[1].bytes {
		offset := int(s.entries[1].offset + i)
		crashfs.FlipBit(t, fs, l.path(s.name()), offset)
		if _, err := l.Read(1, 4, 1000); !errors.Is(err, datadir.ErrCorrupt) {
			t.Errorf("byte %d: %v", offset, err)
		}
		crashfs.FlipBit(t, fs, l.path(s.name()), offset)
	}
}

func TestTrimmingTheExcessBoundsTheLog(t *testing.T) {
	const maxBytes = 64 << 10
	for _, dataBytes := range []int{0, 500} {
		fs := vfs.NewMem()
		l := mustOpen(t, fs, maxBytes)
		for index := uint64(1); index <= 2000; index++ {
			check(t, l.Append(nil, entry(index, dataBytes), termOne))
			if _, excess := l.Usage(); excess > 0 {
				check(t, l.Trim(excess))
				if onDisk := diskBytes(t, fs); onDisk > maxBytes*5/4 {
					t.Fatalf("%d bytes on disk", onDisk)
				}
			}
			if used, excess := l.Usage(); used > maxBytes || excess != 0 {
				t.Fatalf("after entry %d: %d bytes, excess %d", index, used, excess)
			}
		}
		if kept := 2000 - l.chain.base().index; kept < 64 || kept > maxBytes/minEntryBytes {
			t.Errorf("%d entries of %d bytes are kept", kept, dataBytes)
		}
	}
}

func TestRestartsAndIdlingTakeNoSpace(t *testing.T) {
	fs := vfs.NewMem()
	l := mustOpen(t, fs, 8<<10)
	m := fill(t, l, 3, 10)
	for range 100 {
		check(t, l.Close())
		l = mustOpen(t, fs, 8<<10)
		for range 50 {
			check(t, l.Append(nil, nil, termOne))
		}
	}
	check(t, m.differsFrom(l))
	if names, size := crashfs.List(t, fs, "log"), diskBytes(t, fs); len(names) > 2 || size > 400 {
		t.Errorf("%d bytes in %v", size, names)
	}
}

func TestReadDoesNotWaitForASync(t *testing.T) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	stall := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData {
			stalled <- struct{}{}
			<-resume
		}
		return nil
	})}
	l := mustOpen(t, errorfs.Wrap(vfs.NewMem(), stall), 2<<10)
	m := fill(t, l, 1, 50)
	stall.On()
	defer stall.Off()
	for index := uint64(2); index < 10; index++ {
		appended := make(chan error)
		go func() { appended <- l.Append(nil, entry(index, 50), termOne) }()
		<-stalled
		l.Usage()
		err := m.entriesDiffer(l, 0)
		resume <- struct{}{}
		check(t, errors.Join(err, <-appended))
		m.entries = append(m.entries, entry(index, 50)...)
	}
}

func BenchmarkAppend(b *testing.B) {
	b.Chdir(b.TempDir())
	l := mustOpen(b, vfs.Default, 64<<20)
	entries := entry(0, 128*300)
	b.SetBytes(int64(len(entries[0].Data)))
	for b.Loop() {
		entries[0].Index++
		check(b, l.Append(nil, entries, termOne))
		if _, excess := l.Usage(); excess > 0 {
			check(b, l.Trim(excess))
		}
	}
}

func TestSmallAppendsSeldomGrowTheFile(t *testing.T) {
	fs := vfs.NewMem()
	l, sizes := mustOpen(t, fs, 64<<20), map[int]bool{}
	for index := uint64(1); index <= 100; index++ {
		check(t, l.Append(nil, entry(index, 300), termOne))
		sizes[diskBytes(t, fs)] = true
	}
	if len(sizes) > 2 {
		t.Fatalf("the log had %d sizes", len(sizes))
	}
}
