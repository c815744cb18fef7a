package raftlog

import (
	"errors"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
)

// pageCache is a file system that treats a failed sync as Linux does. What was written
// stays readable, but no later sync takes it to the disk.
type pageCache struct {
	vfs.FS
	disk     vfs.FS
	failNext bool
	dirty    map[string][]write
}

type write struct {
	data   []byte
	offset int64
}

type cachedFile struct {
	vfs.File
	cache *pageCache
	path  string
}

func (c *pageCache) OpenReadWrite(path string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	file, err := c.FS.OpenReadWrite(path, category)
	return cachedFile{file, c, path}, err
}

func (c *pageCache) Rename(from, to string) error {
	return errors.Join(c.FS.Rename(from, to), c.disk.Rename(from, to))
}

func (f cachedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.cache.dirty[f.path] = append(f.cache.dirty[f.path], write{append([]byte(nil), data...), offset})
	return f.File.WriteAt(data, offset)
}

func (f cachedFile) SyncData() error {
	writes := f.cache.dirty[f.path]
	if delete(f.cache.dirty, f.path); f.cache.failNext {
		f.cache.failNext = false
		return syscall.EIO
	}
	stored, err := f.cache.disk.OpenReadWrite(f.path, vfs.WriteCategoryUnspecified)
	for i := 0; i < len(writes) && err == nil; i++ {
		_, err = stored.WriteAt(writes[i].data, writes[i].offset)
	}
	return errors.Join(err, stored.Close())
}

func TestAGroupWhoseSyncFailedIsWrittenAgain(t *testing.T) {
	cache := &pageCache{FS: vfs.NewMem(), disk: vfs.NewMem(), dirty: map[string][]write{}}
	check(t, cache.disk.MkdirAll("log", 0o700))
	l := mustOpen(t, cache, 1<<20)
	m := fill(t, l, 3, 10)
	cache.failNext = true
	if err := l.Append(nil, entry(4, 10), termOne); !errors.Is(err, syscall.EIO) {
		t.Fatal(err)
	}
	m.entries = append(m.entries, entry(4, 10)...)
	check(t, m.differsFrom(mustOpen(t, cache, 1<<20)))
	check(t, m.differsFrom(mustOpen(t, cache.disk, 1<<20)))
}

func TestASoundLogIsNotCalledTorn(t *testing.T) {
	for _, dataBytes := range []int{10, 300, 9000} {
		fs := vfs.NewMem()
		l := mustOpen(t, fs, 1<<20)
		for index := uint64(1); index < 40; index++ {
			check(t, l.Append(nil, entry(index, dataBytes), termOne))
			if mustOpen(t, clone(t, fs), 1<<20).WasTorn() {
				t.Fatalf("after entry %d of %d bytes", index, dataBytes)
			}
		}
	}
}

func TestInspectingChangesNothing(t *testing.T) {
	disk := crashfs.New(1)
	m := fill(t, mustOpen(t, disk, 1<<20), 3, 10)
	disk.Observe(func(*vfs.MemFS) { t.Error("a file is changed") })
	defer disk.Observe(nil)
	l, err := Inspect(disk, "log")
	check(t, err)
	check(t, m.differsFrom(l))
	if err := l.Append(nil, entry(4, 10), termOne); !errors.Is(err, errReadOnly) {
		t.Errorf("an append got %v", err)
	}
	disk.Observe(nil)
	check(t, l.Close())
}
