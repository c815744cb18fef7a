package store

import (
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

const (
	feedFilePrefix = "feed-"
	// The files are synced after this many bytes, well before a flush needs it. One large
	// sync would keep the disk from the log's.
	syncEveryBytes = 512 << 10
)

// feedFiles are the files that hold the feed's large rows, one for each generation.
// They are safe on any goroutine.
type feedFiles struct {
	fs  *revocableFS
	dir string
	// syncDue is signalled when they should be synced.
	syncDue chan struct{}

	// syncMu is held to sync, before the others. It guards syncFailure, which is kept
	// because a second sync may succeed with the data lost.
	syncMu      sync.Mutex
	syncFailure error

	// namesMu is held, before mu, to make or remove a file. Removing one is slow, and
	// must not hold up the writes to another.
	namesMu sync.Mutex

	mu    sync.Mutex
	files map[uint64]*feedFile
	// namesUnsynced is set while a power loss could forget one of the files.
	namesUnsynced bool
	unsyncedBytes int
}

type feedFile struct {
	vfs.File
	generation uint64

	// The rest is guarded by feedFiles.mu.
	bytes    uint64
	unsynced bool
	// A file is removed once it is dropped and has no users.
	users   int
	dropped bool
}

func (f *feedFile) unused() bool { return f.dropped && f.users == 0 }

func (f *feedFiles) path(generation uint64) string {
	return f.fs.PathJoin(f.dir, feedFilePrefix+strconv.FormatUint(generation, 10))
}

// open opens the files that the directory has.
func (f *feedFiles) open() error {
	names, err := f.fs.List(f.dir)
	for _, name := range names {
		number, ours := strings.CutPrefix(name, feedFilePrefix)
		if generation, numberErr := strconv.ParseUint(number, 10, 64); ours && numberErr == nil && err == nil {
			var file *feedFile
			if file, err = f.holdOrMake(generation); err == nil {
				err = f.release(file)
			}
		}
	}
	return err
}

// holdOrMake returns a generation's file, which stays until it is released.
func (f *feedFiles) holdOrMake(generation uint64) (*feedFile, error) {
	f.mu.Lock()
	file := f.files[generation]
	if file != nil {
		file.users, file.dropped = file.users+1, false
	}
	f.mu.Unlock()
	if file != nil {
		return file, nil
	}

	f.namesMu.Lock()
	defer f.namesMu.Unlock()
	opened, err := f.fs.OpenReadWrite(f.path(generation), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	file = &feedFile{File: opened, generation: generation, bytes: uint64(info.Size()), users: 1}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files[generation], f.namesUnsynced = file, true
	return file, nil
}

// length returns the size of a generation's file, or 0 if it has none.
func (f *feedFiles) length(generation uint64) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if file := f.files[generation]; file != nil {
		return file.bytes
	}
	return 0
}

// write puts bytes in a generation's file, and does not sync. It belongs to one goroutine.
func (f *feedFiles) write(generation, offset uint64, data []byte) error {
	file, err := f.holdOrMake(generation)
	if err != nil {
		return err
	}
	err = f.fs.unlessRevoked(func() error {
		_, err := file.WriteAt(data, int64(offset))
		return err
	})

	f.mu.Lock()
	file.bytes, file.unsynced = max(file.bytes, offset+uint64(len(data))), true
	if f.unsyncedBytes += len(data); f.unsyncedBytes >= syncEveryBytes {
		wake.Signal(f.syncDue)
	}
	f.mu.Unlock()
	return errors.Join(err, f.release(file))
}

// sync puts on disk all that has been written.
func (f *feedFiles) sync() error {
	f.syncMu.Lock()
	defer f.syncMu.Unlock()
	f.mu.Lock()
	err, names := f.syncFailure, f.namesUnsynced
	f.namesUnsynced, f.unsyncedBytes = false, 0
	var unsynced []*feedFile
	for _, file := range f.files {
		if file.unsynced {
			file.users, file.unsynced, unsynced = file.users+1, false, append(unsynced, file)
		}
	}
	f.mu.Unlock()

	for _, file := range unsynced {
		err = errors.Join(err, file.SyncData())
	}
	if names && err == nil {
		err = datadir.SyncDir(f.fs, f.dir)
	}
	f.syncFailure = err
	return errors.Join(err, f.release(unsynced...))
}

// hold returns the files, which stay until they are released.
func (f *feedFiles) hold() []*feedFile {
	f.mu.Lock()
	defer f.mu.Unlock()
	held := make([]*feedFile, 0, len(f.files))
	for _, file := range f.files {
		if !file.dropped {
			file.users, held = file.users+1, append(held, file)
		}
	}
	return held
}

func (f *feedFiles) release(held ...*feedFile) error {
	freed := false
	f.mu.Lock()
	for _, file := range held {
		file.users--
		freed = freed || file.unused()
	}
	f.mu.Unlock()
	if !freed {
		return nil
	}
	return f.removeUnused()
}

// keepOnly drops the files of all generations but first <= generation < end.
func (f *feedFiles) keepOnly(first, end uint64) error {
	f.mu.Lock()
	for generation, file := range f.files {
		file.dropped = file.dropped || generation < first || generation >= end
	}
	f.mu.Unlock()
	return f.removeUnused()
}

func (f *feedFiles) removeUnused() (err error) {
	f.namesMu.Lock()
	defer f.namesMu.Unlock()
	var unused []*feedFile
	f.mu.Lock()
	for generation, file := range f.files {
		if file.unused() {
			delete(f.files, generation)
			unused = append(unused, file)
		}
	}
	f.mu.Unlock()
	for _, file := range unused {
		err = errors.Join(err, file.Close(), f.fs.Remove(f.path(file.generation)))
	}
	return err
}

func (f *feedFiles) diskBytes() (all, dropped uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.files {
		if all += file.bytes; file.dropped {
			dropped += file.bytes
		}
	}
	return all, dropped
}

// close closes the files, which nobody may be using.
func (f *feedFiles) close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.files {
		err = errors.Join(err, file.Close())
	}
	clear(f.files)
	return err
}
