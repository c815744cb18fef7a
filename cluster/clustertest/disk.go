package clustertest

import (
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	dataDir = "/data"
	logDir  = dataDir + "/log/"
)

var errPowerLost = errors.New("clustertest killed the node")

// disk is a file system in memory that can lose power, once.
//
// After that the node goes on writing to a copy that nobody will read, so that it
// can stop with no goroutine left behind. Only the syncs of its log fail, or it
// could still acknowledge a write to a caller in this process.
type disk struct {
	*vfs.MemFS
	// power is shared by what must come wholly before or after the loss.
	power sync.RWMutex
	lost  bool
}

// losePower returns a disk that has only what was synced to this one.
func (d *disk) losePower() *disk {
	d.power.Lock()
	defer d.power.Unlock()
	d.lost = true
	return &disk{MemFS: d.CrashClone(vfs.CrashCloneCfg{})}
}

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.MemFS.Create(name, category)
	return d.guard(name, file), err
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := d.MemFS.OpenReadWrite(name, category, options...)
	return d.guard(name, file), err
}

// MemFS can deadlock if a CrashClone overlaps one of the next three.

func (d *disk) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	d.power.RLock()
	defer d.power.RUnlock()
	file, err := d.MemFS.ReuseForWrite(from, to, category)
	return d.guard(to, file), err
}

func (d *disk) Link(from, to string) error {
	d.power.RLock()
	defer d.power.RUnlock()
	return d.MemFS.Link(from, to)
}

func (d *disk) Lock(name string) (io.Closer, error) {
	d.power.RLock()
	defer d.power.RUnlock()
	return d.MemFS.Lock(name)
}

func (d *disk) guard(name string, file vfs.File) vfs.File {
	if file == nil || !strings.HasPrefix(name, logDir) {
		return file
	}
	return logFile{File: file, disk: d}
}

type logFile struct {
	vfs.File
	disk *disk
}

func (f logFile) SyncData() error { return f.Sync() }

func (f logFile) Sync() error {
	f.disk.power.RLock()
	defer f.disk.power.RUnlock()
	if f.disk.lost {
		return errPowerLost
	}
	return f.File.Sync()
}
