package store

import (
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// revocableFS is a file system that can be taken away from its users. An abandoned
// Pebble, or a Stage that outlives Close, must not create or remove files in a
// directory that another Store has opened since.
type revocableFS struct {
	vfs.FS
	revoked atomic.Bool
	lock    atomic.Pointer[releaser]
}

// releaser is a lock that both Pebble and revoke may close.
type releaser struct{ release func() error }

func (r *releaser) Close() error { return r.release() }

// revoke refuses all further changes of names, and releases Pebble's lock.
func (f *revocableFS) revoke() {
	f.revoked.Store(true)
	if lock := f.lock.Load(); lock != nil {
		_ = lock.Close() // Pebble has already reported any error, or has been abandoned.
	}
}

func (f *revocableFS) unlessRevoked(change func() error) error {
	if f.revoked.Load() {
		return ErrClosed
	}
	return change()
}

func (f *revocableFS) Lock(name string) (io.Closer, error) {
	held, err := f.FS.Lock(name)
	if err != nil {
		return nil, err
	}
	lock := &releaser{sync.OnceValue(held.Close)}
	f.lock.Store(lock)
	return lock, nil
}

func (f *revocableFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if f.revoked.Load() {
		return nil, ErrClosed
	}
	return f.FS.Create(name, category)
}

func (f *revocableFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	if f.revoked.Load() {
		return nil, ErrClosed
	}
	return f.FS.OpenReadWrite(name, category, options...)
}

func (f *revocableFS) MkdirAll(dir string, perm os.FileMode) error {
	return f.unlessRevoked(func() error { return f.FS.MkdirAll(dir, perm) })
}

func (f *revocableFS) Link(from, to string) error {
	return f.unlessRevoked(func() error { return f.FS.Link(from, to) })
}

func (f *revocableFS) Rename(from, to string) error {
	return f.unlessRevoked(func() error { return f.FS.Rename(from, to) })
}

func (f *revocableFS) Remove(name string) error {
	return f.unlessRevoked(func() error { return f.FS.Remove(name) })
}

func (f *revocableFS) RemoveAll(name string) error {
	return f.unlessRevoked(func() error { return f.FS.RemoveAll(name) })
}

func (f *revocableFS) Unwrap() vfs.FS { return f.FS }
