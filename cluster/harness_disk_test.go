package cluster_test

import (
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
	failing   atomic.Bool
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
	return f.FS.GetDiskUsage(path)
}
