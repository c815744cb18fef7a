package store

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// pebbleFS is the file system as Pebble gets it. It mends two things in how
// Pebble syncs its directory.
type pebbleFS struct {
	vfs.FS
	halt func(error)
}

// Create syncs the directory before it makes a marker. Pebble syncs only
// afterwards, so a power loss could keep the marker and lose the manifest that it names.
func (f *pebbleFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(f.PathBase(name), "marker.manifest.") {
		if err := datadir.SyncDir(f.FS, f.PathDir(name)); err != nil {
			return nil, err
		}
	}
	return f.FS.Create(name, category)
}

// OpenDir returns a directory that halts if it cannot be synced. Given that
// error, Pebble may panic on a goroutine of its own.
func (f *pebbleFS) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &haltingDir{File: dir, halt: f.halt}, nil
}

type haltingDir struct {
	vfs.File
	halt func(error)
}

func (d *haltingDir) Sync() error {
	if err := d.File.Sync(); err != nil {
		d.halt(err)
	}
	return nil
}
