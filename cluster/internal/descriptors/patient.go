package descriptors

import (
	"errors"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const retryEvery, patience = 20 * time.Millisecond, time.Minute

// Patient is a file system that waits for a descriptor when the process has none left.
// That is most likely its host's doing, and passes. Meanwhile the disk looks stalled.
type Patient struct{ vfs.FS }

func retry[T any](open func() (T, error)) (T, error) {
	for began := time.Now(); ; time.Sleep(retryEvery) {
		opened, err := open()
		if short := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE); !short || time.Since(began) > patience {
			return opened, err
		}
	}
}

// Create implements [vfs.FS].
func (p Patient) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return retry(func() (vfs.File, error) { return p.FS.Create(name, category) })
}

// Open implements [vfs.FS].
func (p Patient) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return retry(func() (vfs.File, error) { return p.FS.Open(name, options...) })
}

// OpenReadWrite implements [vfs.FS].
func (p Patient) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return retry(func() (vfs.File, error) { return p.FS.OpenReadWrite(name, category, options...) })
}

// OpenDir implements [vfs.FS].
func (p Patient) OpenDir(name string) (vfs.File, error) {
	return retry(func() (vfs.File, error) { return p.FS.OpenDir(name) })
}

// List implements [vfs.FS].
func (p Patient) List(dir string) ([]string, error) {
	return retry(func() ([]string, error) { return p.FS.List(dir) })
}

// RemoveAll implements [vfs.FS].
func (p Patient) RemoveAll(name string) error {
	_, err := retry(func() (struct{}, error) { return struct{}{}, p.FS.RemoveAll(name) })
	return err
}

// Unwrap implements [vfs.FS].
func (p Patient) Unwrap() vfs.FS { return p.FS }
