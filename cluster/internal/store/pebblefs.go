package store

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// pebbleFS is the file system as Pebble gets it. It mends how Pebble syncs its directory
// and meets damage, paces its writes, and keeps the feed's files ahead of the tables.
type pebbleFS struct {
	vfs.FS
	halt              func(error)
	feedFiles         *feedFiles
	pacer             *pacer
	roomForCompaction func() error
}

// These are how Pebble labels the files that it makes of a memtable, and of other files.
const (
	flushCategory      vfs.DiskWriteCategory = "pebble-memtable-flush"
	compactionCategory vfs.DiskWriteCategory = "pebble-compaction"
)

// Create syncs the directory before it makes a marker. Pebble syncs only
// afterwards, so a power loss could keep the marker and lose the manifest that it names.
//
// Before a flush it syncs the feed's files. The memtable takes no more rows by then, so
// nothing that reaches the disk can refer to bytes that have not.
func (f *pebbleFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(f.PathBase(name), "marker.manifest.") {
		if err := datadir.SyncDir(f.FS, f.PathDir(name)); err != nil {
			return nil, err
		}
	}
	if category == flushCategory {
		if err := f.feedFiles.sync(); err != nil {
			return nil, err
		}
	}
	// Between two tables is where a compaction can be given up cleanly.
	if category == compactionCategory && strings.HasSuffix(name, tableSuffix) {
		if err := f.roomForCompaction(); err != nil {
			return nil, err
		}
	}
	file, err := f.FS.Create(name, category)
	switch {
	case err != nil:
		return nil, err
	case strings.HasSuffix(name, blobSuffix):
		return &haltingFile{File: f.pacer.pace(file), halt: f.halt}, nil
	case strings.HasSuffix(name, tableSuffix):
		return f.pacer.pace(file), nil
	}
	return file, nil
}

// Open guards Pebble from a damaged [blobFile].
func (f *pebbleFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if strings.HasSuffix(name, blobSuffix) {
		return f.openBlobFile(name, options...)
	}
	return f.FS.Open(name, options...)
}

// OpenDir returns a directory that halts if it cannot be synced.
func (f *pebbleFS) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &haltingFile{File: dir, halt: f.halt}, nil
}

// haltingFile is a directory or a [blobFile] that never returns an error from a write or
// a sync. Given one, Pebble may panic on a goroutine of its own.
type haltingFile struct {
	vfs.File
	halt func(error)
}

func (f *haltingFile) haltAt(err error) error {
	if err != nil {
		f.halt(err)
	}
	return nil
}

func (f *haltingFile) Sync() error { return f.haltAt(f.File.Sync()) }

func (f *haltingFile) Write(data []byte) (int, error) {
	n, err := f.File.Write(data)
	return n, f.haltAt(err)
}

func (f *haltingFile) SyncTo(length int64) (bool, error) {
	whole, err := f.File.SyncTo(length)
	return whole, f.haltAt(err)
}

func (f *haltingFile) SyncData() error { return f.haltAt(f.File.SyncData()) }

func (f *haltingFile) Close() error { return f.haltAt(f.File.Close()) }
