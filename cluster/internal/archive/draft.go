package archive

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// draftPattern is for a draft that has to have a name.
const draftPattern = ".draft-*"

// draft is a file that is being written. On most of Linux's file systems it has no name until it
// is whole, so that no other program can see a part of it, and no crash can leave one.
type draft struct {
	*os.File
	dir     string
	unnamed bool
}

func newDraft(dir string) (*draft, error) {
	if file, err := createUnnamed(dir); err == nil {
		return &draft{file, dir, true}, nil
	}
	file, err := os.CreateTemp(dir, draftPattern)
	if err != nil {
		return nil, err
	}
	return &draft{file, dir, false}, nil
}

// publish names the file, durably.
func (d *draft) publish(p Place) error {
	err := d.Sync()
	if path := filepath.Join(d.dir, p.name()); err == nil && d.unnamed {
		err = giveName(d.File, path)
	} else if err == nil {
		err = errors.Join(d.Close(), os.Rename(d.Name(), path))
	}
	// An attempt whose last sync failed may have left the same file.
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return datadir.SyncDir(vfs.Default, d.dir)
}

// discard comes after publish too.
func (d *draft) discard() {
	if _ = d.Close(); !d.unnamed {
		_ = os.Remove(d.Name()) // The next start tries again.
	}
}

func removeDrafts(dir string) error {
	names, err := fs.Glob(os.DirFS(dir), draftPattern)
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}
