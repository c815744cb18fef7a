package crashfs

import (
	"math/rand/v2"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// FS is a file system that can lose power.
type FS struct {
	vfs.FS
	disk *vfs.MemFS

	mu      sync.Mutex
	rng     *rand.Rand
	observe func(remains *vfs.MemFS)
}

// New returns an empty file system. The seed picks which unsynced data survives.
func New(seed uint64) *FS {
	f := &FS{disk: vfs.NewCrashableMem(), rng: rand.New(rand.NewPCG(seed, 0))}
	f.FS = errorfs.Wrap(f.disk, errorfs.InjectorFunc(f.before))
	return f
}

// Observe has observe called before each later change, once each with none, some
// and all of the unsynced data. Calls do not overlap. Nil ends them.
func (f *FS) Observe(observe func(remains *vfs.MemFS)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.observe = observe
}

// Crash returns what a power loss would leave now, if each unsynced block and
// name had the given chance to survive.
func (f *FS) Crash(unsyncedPercent int) *vfs.MemFS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crash(unsyncedPercent)
}

func (f *FS) crash(unsyncedPercent int) *vfs.MemFS {
	return f.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsyncedPercent, RNG: f.rng})
}

func (f *FS) before(op errorfs.Op) error {
	if op.Kind.ReadOrWrite() == errorfs.OpIsRead {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.observe != nil {
		for _, unsyncedPercent := range []int{0, 50, 100} {
			f.observe(f.crash(unsyncedPercent))
		}
	}
	return nil
}

// Link keeps out a concurrent crash, with which MemFS.Link can deadlock.
func (f *FS) Link(from, to string) error {
	_ = f.before(errorfs.Op{Kind: errorfs.OpLink})
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.disk.Link(from, to)
}
