package store

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// These are the ways in which Pebble moves values, on goroutines of its own. Each returns
// once it has freed the one file of values that the store began with, or the store has failed.
var valueMovers = map[string]func(s *subject){
	"a rewrite of a file that is mostly dead": func(s *subject) {
		short := rows{}
		for i := 1; i < 99; i++ {
			short[fmt.Sprintf("%05d", i)] = "short"
		}
		s.tryCompacting(short)
	},
	"a compaction of tables that refer to too many files": func(s *subject) {
		for i := range maxValueFiles + 1 {
			s.tryCompacting(rows{fmt.Sprint("00050-", i): strings.Repeat("v", minSeparatedBytes)})
		}
	},
}

func (s *subject) tryCompacting(changes rows) {
	if s.tryWrite(changes) == nil {
		_ = s.tryCompact()
	}
}

func openSeparatingAll(t *testing.T, fs vfs.FS) *subject {
	s, err := tryOpenWith(t, Options{FS: fs, SeparateAll: true})
	check(t, err)
	return s
}

// stateWithValues returns a disk with a state that has its values in one file, and its path.
func stateWithValues(t *testing.T) (disk vfs.FS, path string, values rows) {
	s := openSeparatingAll(t, vfs.NewMem())
	s.raise(2)
	values = noise(newRNG(t), 100, 1000)
	s.write(values)
	s.sync()
	path = findFile(t, s.disk, blobSuffix)
	s.write(nil) // Opening reads the meta, which this moves to another file.
	check(t, s.Close())
	return s.disk, path, values
}

func (s *subject) awaitRemovalOrFailure(disk vfs.FS, path string) {
	eventually.Holds(s.t, "the file of values goes, or the store fails", func() bool {
		_, err := disk.Stat(path)
		return err != nil || s.Err() != nil
	})
}

func TestDamageThatAMoveOfValuesFindsIsReported(t *testing.T) {
	sound, path, _ := stateWithValues(t)
	size := len(crashfs.ReadFile(t, sound, path))
	for title, move := range valueMovers {
		// The first and the last block of values, the index, and the footer.
		for _, offset := range []int{100, size - 500, size - 45, size - 1} {
			t.Run(fmt.Sprint(title, ", byte ", offset), func(t *testing.T) {
				disk := cloneState(t, sound)
				crashfs.FlipBit(t, disk, path, offset)
				s := openSeparatingAll(t, disk)
				move(s)
				s.awaitRemovalOrFailure(disk, path)
				s.wantFailure(datadir.ErrCorrupt)
			})
		}
	}
}

func TestAValueThatCannotBeReadIsNeverDecoded(t *testing.T) {
	disk, path, _ := stateWithValues(t)
	crashfs.FlipBit(t, disk, path, 100)
	s := open(t, disk)
	_ = s.Read(func(v View) error {
		_, err := v.Get(keyOf("00001"), func(row []byte) error {
			t.Errorf("a row of %d bytes was decoded", len(row))
			return nil
		})
		return err
	})
	s.wantFailure(datadir.ErrCorrupt)
}

func TestAReaderGetsItsErrorFromAFileThatIsBeingRewritten(t *testing.T) {
	disk, path, _ := stateWithValues(t)
	crashfs.FlipBit(t, disk, path, 100)
	var rewriting atomic.Bool
	resume := make(chan struct{})
	defer close(resume)
	s := openSeparatingAll(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && calledByRewrite() {
			rewriting.Store(true)
			<-resume
		}
		return nil
	})))
	go valueMovers["a rewrite of a file that is mostly dead"](s)
	eventually.Holds(t, "a rewrite begins", rewriting.Load)
	if _, err := s.tryValue("00000"); !errors.Is(err, datadir.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestDiskDiesWhileValuesMove(t *testing.T) {
	// Each step is a share of those so far. The race detector makes them slow.
	stepsPerDoubling := int64(8)
	if testing.Short() {
		stepsPerDoubling = 1
	}
	t.Parallel()
	sound, path, values := stateWithValues(t)
	for title, move := range valueMovers {
		t.Run(title, func(t *testing.T) {
			// Operations are counted from the first read of the file, which only a move makes.
			for diesAt, died := int64(1), true; died; diesAt += 1 + diesAt/stepsPerDoubling {
				disk := cloneState(t, sound)
				var operations atomic.Int64
				s := openSeparatingAll(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
					begun := operations.Load() > 0 || op.Kind == errorfs.OpFileReadAt && op.Path == path
					if begun && operations.Add(1) >= diesAt {
						return syscall.EIO
					}
					return nil
				})))
				s.closeGrace = shortCloseGrace
				move(s)
				if died = operations.Load() >= diesAt; !died {
					eventually.Holds(t, "the file of values goes, or the disk dies", func() bool {
						_, err := disk.Stat(path)
						died = operations.Load() >= diesAt
						return err != nil || died
					})
				}
				if err := errors.Join(s.Close(), s.failure); err != nil && !errors.Is(err, syscall.EIO) {
					t.Fatalf("operation %d: %v", diesAt, err)
				}
				recovered := open(t, disk)
				wantEqual(t, recovered.value("00099"), values["00099"])
				recovered.dump()
				check(t, recovered.Close())
			}
		})
	}
}
