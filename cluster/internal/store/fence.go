package store

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fencedFS is a file system that can be taken away from its users. An abandoned
// Pebble, or a Stage that outlives Close, must not create or remove files in a
// directory that another Store has opened since.
type fencedFS struct {
	vfs.FS
	fenced atomic.Bool
	lock   atomic.Pointer[releaser]
}

// releaser is a lock that both Pebble and the fence may close.
type releaser struct{ release func() error }

func (r *releaser) Close() error { return r.release() }

// fence refuses all further changes of names, and releases Pebble's lock.
func (f *fencedFS) fence() {
	f.fenced.Store(true)
	if lock := f.lock.Load(); lock != nil {
		_ = lock.Close() // Pebble has reported the error, or is past caring.
	}
}

func (f *fencedFS) unlessFenced(change func() error) error {
	if f.fenced.Load() {
		return ErrClosed
	}
	return change()
}

func (f *fencedFS) Lock(name string) (io.Closer, error) {
	held, err := f.FS.Lock(name)
	if err != nil {
		return nil, err
	}
	lock := &releaser{sync.OnceValue(held.Close)}
	f.lock.Store(lock)
	return lock, nil
}

func (f *fencedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.fenced.Load() {
		return nil, ErrClosed
	}
	return f.FS.Create(name, category)
}

func (f *fencedFS) MkdirAll(dir string, perm os.FileMode) error {
	return f.unlessFenced(func() error { return f.FS.MkdirAll(dir, perm) })
}

func (f *fencedFS) Link(from, to string) error {
	return f.unlessFenced(func() error { return f.FS.Link(from, to) })
}

func (f *fencedFS) Rename(from, to string) error {
	return f.unlessFenced(func() error { return f.FS.Rename(from, to) })
}

func (f *fencedFS) Remove(name string) error {
	return f.unlessFenced(func() error { return f.FS.Remove(name) })
}

func (f *fencedFS) RemoveAll(name string) error {
	return f.unlessFenced(func() error { return f.FS.RemoveAll(name) })
}

func (f *fencedFS) Unwrap() vfs.FS { return f.FS }
