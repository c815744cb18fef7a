package cluster_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// disk is a node's disk, which can stall, fill or fail.
type disk struct {
	stall sync.RWMutex
	// freeBytes, if not 0, is reported as the free space of 1 GiB.
	freeBytes atomic.Uint64
	// totalBytes, if not 0, is the size of a disk that holds only the node's directory.
	totalBytes atomic.Uint64
	overfilled atomic.Bool
	// manifestStall holds up only the syncs of Pebble's manifest, until it is closed.
	manifestStall   atomic.Pointer[chan struct{}]
	manifestStalled atomic.Bool
	failing         atomic.Bool
	// refusedOpens is how many more find the process out of descriptors.
	refusedOpens atomic.Int64
}

type faultyFS struct {
	vfs.FS
	disk *disk
}

func (d *disk) over(fs vfs.FS) vfs.FS {
	return faultyFS{disk: d, FS: errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			d.stall.RLock()
			defer d.stall.RUnlock()
			if resume := d.manifestStall.Load(); resume != nil && strings.Contains(op.Path, "MANIFEST") {
				d.manifestStalled.Store(true)
				<-*resume
			}
		}
		if (op.Kind == errorfs.OpCreate || op.Kind == errorfs.OpOpen || op.Kind == errorfs.OpOpenDir) && d.refusedOpens.Add(-1) >= 0 {
			return syscall.EMFILE
		}
		if d.failing.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose {
			return syscall.EIO
		}
		return nil
	}))}
}

func (f faultyFS) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if free := f.disk.freeBytes.Load(); free != 0 {
		return vfs.DiskUsage{AvailBytes: free, TotalBytes: 1 << 30, UsedBytes: 1<<30 - free}, nil
	}
	if total := f.disk.totalBytes.Load(); total != 0 {
		used := bytesUnder(strings.TrimSuffix(strings.TrimSuffix(path, "log"), "state"))
		if used >= total {
			f.disk.overfilled.Store(true)
		}
		return vfs.DiskUsage{AvailBytes: total - min(total, used), TotalBytes: total, UsedBytes: used}, nil
	}
	return f.FS.GetDiskUsage(path)
}

// bytesUnder passes over files that go while it counts.
func bytesUnder(dir string) (bytes uint64) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			bytes += uint64(info.Size())
		}
	}
	return bytes
}
