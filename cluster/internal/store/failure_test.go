package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// shortCloseGrace is for tests that abandon many stores.
const shortCloseGrace = 100 * time.Millisecond

func failWrites(pathPart string) *errorfs.Toggle {
	return &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, pathPart) {
			return syscall.ENOSPC
		}
		return nil
	})}
}

func (s *subject) wantFailure(cause error) {
	s.t.Helper()
	if len(s.failures) != 1 {
		s.t.Fatalf("Failed was called %d times", len(s.failures))
	}
	reported := <-s.failures
	if !errors.Is(reported, cause) || errors.Is(reported, datadir.ErrCorrupt) != errors.Is(cause, datadir.ErrCorrupt) {
		s.t.Fatalf("Failed got %v, want %v", reported, cause)
	}
	if _, err := s.tryValue("k"); !errors.Is(err, cause) {
		s.t.Fatalf("a failed store's Get returned %v", err)
	}
}

func TestFullDiskStopsOnlyTheStore(t *testing.T) {
	for _, pathPart := range []string{".sst", ".blob", "MANIFEST"} {
		t.Run(pathPart, func(t *testing.T) {
			full := failWrites(pathPart)
			s := open(t, errorfs.Wrap(vfs.NewMem(), full))
			s.write(rows{"k": "kept"})
			check(t, s.StartSync())
			eventually.Holds(t, "the state is synced", func() bool { return s.Durable() == 1 })

			full.On()
			write := noise(newRNG(t), 50, 1000)
			var err error
			for err == nil {
				err = s.tryWrite(write)
			}
			s.wantFailure(syscall.ENOSPC)
			// Only a compaction writes values apart, so flushes have gone on until then.
			wantEqual(t, s.Durable() == 1, pathPart != ".blob")
			check(t, s.Close())

			full.Off()
			wantEqual(t, open(t, s.disk).value("k"), "kept")
		})
	}
}

func TestFailedFlushLeavesNoGoroutine(t *testing.T) {
	// A store that an earlier test abandoned may start its last retry, and park it, only now.
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent(), goleak.IgnoreTopFunction(reflect.TypeFor[Store]().PkgPath()+".(*Store).backgroundError"))
	full := failWrites(".sst")
	s := open(t, errorfs.Wrap(vfs.NewMem(), full))
	s.write(rows{"k": "v"})
	full.On()
	if err := s.Close(); !errors.Is(err, syscall.ENOSPC) || s.abandoned.Load() {
		t.Errorf("Close returned %v; abandoned: %t", err, s.abandoned.Load())
	}
}

func TestAFailedStoreWaitsForASlowCompactionRatherThanLeak(t *testing.T) {
	t.Parallel()
	var delay atomic.Int64
	s := open(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
			time.Sleep(time.Duration(delay.Swap(0)))
		}
		return nil
	})))
	for range 2 {
		s.write(rows{"k": "v"})
		check(t, s.use(s.flush))
	}
	delay.Store(int64(s.closeGrace * 3 / 2))
	ctx, leave := context.WithCancel(t.Context())
	var compacting sync.WaitGroup
	compacting.Go(func() { _ = s.db.Compact(ctx, metaKey(), endKey(), false) })
	eventually.Holds(t, "a compaction has begun", func() bool { return delay.Load() == 0 })
	leave()
	compacting.Wait()

	_ = s.fail(datadir.ErrCorrupt)
	check(t, s.Close())
	wantEqual(t, s.abandoned.Load(), false)
}

// The disk dies for good at each operation of a store's life in turn.
func TestDiskDiesAtEveryOperation(t *testing.T) {
	t.Parallel()
	source := open(t, vfs.NewMem())
	steps := []func(*subject) error{
		func(s *subject) error { return s.tryWrite(rows{"k": "1"}) },
		func(s *subject) error { return s.tryWrite(rows{"separated": strings.Repeat("v", minSeparatedBytes)}) },
		(*subject).tryCompact,
		func(s *subject) error { return s.tryFeed(0, 0, minFiledBytes) },
		(*subject).tryCompact,
	}
	whole := [][]byte{source.dump()}
	for _, step := range steps {
		check(t, step(source))
		whole = append(whole, source.dump())
	}
	source.write(rows{"k": "2"})
	snapshot := source.dump()
	source.reseed()
	whole = append(whole, source.dump())
	steps = append(steps, func(s *subject) error { return s.installDump(snapshot) })

	for diesAt := int64(1); ; diesAt++ {
		disk := vfs.NewMem()
		var operations atomic.Int64
		s, err := tryOpen(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			if operations.Add(1) >= diesAt {
				return syscall.EIO
			}
			return nil
		})))
		if err == nil {
			s.closeGrace = shortCloseGrace
			for i := 0; i < len(steps) && err == nil; i++ {
				err = steps[i](s)
			}
			if err != nil {
				s.wantFailure(syscall.EIO)
			}
			err = errors.Join(err, s.Close())
		}
		if err != nil && (!errors.Is(err, syscall.EIO) || errors.Is(err, datadir.ErrCorrupt)) {
			t.Fatalf("operation %d: %v", diesAt, err)
		}

		recovered := open(t, disk)
		got := recovered.dump()
		if !slices.ContainsFunc(whole, func(state []byte) bool { return bytes.Equal(state, got) }) {
			t.Fatalf("operation %d left a mixture, with meta %v", diesAt, recovered.Meta())
		}
		check(t, recovered.Close())
		if operations.Load() < diesAt {
			wantEqual(t, got, whole[len(steps)])
			return
		}
	}
}

// closedState returns a disk with a state in one file of each kind, and the state's dump.
func closedState(t *testing.T, keys int) (disk *vfs.MemFS, dump []byte) {
	disk = vfs.NewMem()
	s := open(t, disk)
	s.write(noise(newRNG(t), keys, 100))
	s.write(rows{"separated": strings.Repeat("v", minSeparatedBytes)})
	s.sync()
	s.feed(0, 0, minFiledBytes)
	check(t, s.tryCompact())
	dump = s.dump()
	check(t, s.Close())
	return disk, dump
}

func findFile(t *testing.T, disk vfs.FS, pathPart string) string {
	for _, name := range slices.Backward(crashfs.List(t, disk, "state")) {
		if strings.Contains(name, pathPart) && !strings.HasPrefix(name, "marker") {
			return "state/" + name
		}
	}
	t.Fatalf("no file is named like %q", pathPart)
	return ""
}

func cloneState(t *testing.T, disk vfs.FS) vfs.FS {
	copied := vfs.NewMem()
	_, err := vfs.Clone(disk, copied, "state", "state")
	check(t, err)
	return copied
}

func TestFlippedBitIsNeverServed(t *testing.T) {
	t.Parallel()
	disk, want := closedState(t, 2)
	var paths []string
	for _, pathPart := range []string{".blob", feedFilePrefix, "MANIFEST", "OPTIONS"} {
		paths = append(paths, findFile(t, disk, pathPart))
	}
	for _, table := range (&subject{t: t, disk: disk}).filesNamed(".sst") {
		paths = append(paths, "state/"+table)
	}
	flips := 250
	if testing.Short() {
		flips = 40
	}
	for _, path := range paths {
		found := 0
		size := len(crashfs.ReadFile(t, disk, path))
		for offset := 0; offset < size; offset += 1 + size/flips {
			damaged := cloneState(t, disk)
			crashfs.FlipBit(t, damaged, path, offset)
			s, err := tryOpen(t, damaged)
			if err == nil {
				var got []byte
				if got, err = s.tryDump(); err != nil {
					s.wantFailure(datadir.ErrCorrupt)
				} else if !bytes.Equal(got, want) {
					t.Fatalf("%s, byte %d: a changed state was served, with meta %v", path, offset, s.Meta())
				}
				_ = s.Close()
			}
			if err != nil && !errors.Is(err, datadir.ErrCorrupt) {
				t.Fatalf("%s, byte %d: %v", path, offset, err)
			}
			if err != nil {
				found++
				findFile(t, damaged, ".sst") // What is left may be the only copy.
			}
		}
		if (found == 0) != strings.Contains(path, "OPTIONS") {
			t.Errorf("%d flips in %s were noticed", found, path)
		}
	}
}

func TestDamageFoundByAReadIsReported(t *testing.T) {
	disk, _ := closedState(t, 500)
	path := "state/" + (&subject{t: t, disk: disk}).filesNamed(".sst")[1] // The first has the meta.
	crashfs.FlipBit(t, disk, path, len(crashfs.ReadFile(t, disk, path))/2)
	s := open(t, disk)
	var err error
	for i := 0; i < 500 && err == nil; i++ {
		_, err = s.tryValue(fmt.Sprintf("%05d", i))
	}
	if !errors.Is(err, datadir.ErrCorrupt) {
		t.Errorf("Get returned %v", err)
	}
	s.wantFailure(datadir.ErrCorrupt)
}

func TestLostOrShortFileIsCorruption(t *testing.T) {
	disk, _ := closedState(t, 2)
	for _, pathPart := range []string{".sst", ".blob", feedFilePrefix} {
		path := findFile(t, disk, pathPart)
		lost, short := cloneState(t, disk), cloneState(t, disk)
		check(t, lost.Remove(path))
		contents := crashfs.ReadFile(t, disk, path)
		crashfs.WriteFile(t, short, path, contents[:len(contents)/2])
		for _, damaged := range []vfs.FS{lost, short} {
			s, err := tryOpen(t, damaged)
			if err == nil && pathPart != ".sst" {
				_, err = s.tryDump()
			}
			if !errors.Is(err, datadir.ErrCorrupt) {
				t.Errorf("%s: got %v", path, err)
			}
		}
	}
}
