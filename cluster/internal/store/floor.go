package store

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// floor is an applied index that the state is known to have reached on disk. It
// is kept in a file's name.
//
// Pebble takes damage anywhere in its manifest for a torn tail: it opens an older
// state without a word, and deletes the tables that this does not use. The floor
// tells the two apart while the tables are still there.
type floor struct {
	marker *atomicfs.Marker
	index  uint64
	// suspended is true while the state is being replaced, perhaps by an earlier one.
	suspended bool
}

// openFloor reads the floor, and checks the state against it without changing anything.
func openFloor(dir string, options *pebble.Options) (*floor, error) {
	marker, value, err := atomicfs.LocateMarker(options.FS, dir, "applied")
	if err != nil {
		return nil, err
	}
	f := &floor{marker: marker}
	if value != "" {
		if f.index, err = strconv.ParseUint(value, 10, 64); err == nil {
			err = f.check(dir, options)
		}
	}
	if err != nil {
		return nil, errors.Join(err, marker.Close())
	}
	return f, nil
}

func (f *floor) check(dir string, options *pebble.Options) error {
	meta, err := peekMeta(dir, options)
	if err != nil {
		return err
	}
	if meta.Applied.Index < f.index {
		return fmt.Errorf("%w: entry %d was on disk, but the manifest now ends at entry %d",
			datadir.ErrCorrupt, f.index, meta.Applied.Index)
	}
	return nil
}

func (f *floor) set(index uint64) error {
	if f.suspended {
		index = 0
	}
	if index == f.index {
		return nil
	}
	f.index = index
	return errors.Join(f.marker.Move(strconv.FormatUint(index, 10)), f.marker.RemoveObsolete())
}
