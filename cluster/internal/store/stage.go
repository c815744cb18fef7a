package store

import (
	"fmt"
	"io"
	"strconv"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// stagedTableBytes of rows go in one table, whose index and filter are in
	// memory until it ends.
	stagedTableBytes = 64 << 20
	// stagedSyncBytes paces write-back, so that a table's last sync does not hold
	// up the log's.
	stagedSyncBytes = 1 << 20
	bottomLevel     = 6
)

// Staged is a dump that lies beside the state as tables, ready to be installed.
// It belongs to one goroutine at a time.
type Staged struct {
	store   *Store
	dir     string
	summary Summary
	tables  []string
	spent   bool

	writer      *sstable.Writer // The last of tables, while it is open.
	writerBytes int
}

// Stage checks a dump and writes it to disk, and reads nothing past its trailer.
// The state is not touched. An error from r, or in its bytes, does not fail the store.
func (s *Store) Stage(r io.Reader, check RowCheck) (*Staged, error) {
	staged, err := s.newStaged()
	if err != nil {
		return nil, err
	}
	staged.summary, err = readDump(r, check, func(rows []*messages.DumpRow) error {
		return s.use(func() error { return staged.add(rows) })
	})
	if err == nil {
		err = s.use(staged.endTable)
	}
	if err != nil {
		staged.Discard()
		return nil, err
	}
	return staged, nil
}

func (s *Store) stagingDir() string { return s.fs.PathJoin(s.dir, "staging") }

func (s *Store) newStaged() (*Staged, error) {
	dir := s.fs.PathJoin(s.stagingDir(), strconv.FormatUint(s.stagings.Add(1), 10))
	if err := s.use(func() error { return s.fs.MkdirAll(dir, 0o700) }); err != nil {
		return nil, err
	}
	return &Staged{store: s, dir: dir}, nil
}

// Summary describes the dump that was staged.
func (st *Staged) Summary() Summary { return st.summary }

// Discard removes the tables. It does nothing after Install or another Discard.
func (st *Staged) Discard() {
	if st.spent {
		return
	}
	st.spent = true
	// Whatever cannot be removed now goes at the next Open.
	_ = st.endTable()
	_ = st.store.fs.RemoveAll(st.dir)
}

func (st *Staged) add(rows []*messages.DumpRow) error {
	if st.writer == nil {
		if err := st.beginTable(); err != nil {
			return err
		}
	}
	for _, row := range rows {
		if err := st.writer.Set(row.Key, row.Value); err != nil {
			return err
		}
		st.writerBytes += len(row.Key) + len(row.Value)
	}
	if st.writerBytes >= stagedTableBytes {
		return st.endTable()
	}
	return nil
}

func (st *Staged) beginTable() error {
	s := st.store
	path := s.fs.PathJoin(st.dir, fmt.Sprintf("%06d.sst", len(st.tables)))
	file, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: stagedSyncBytes})
	options := s.options.MakeWriterOptions(bottomLevel, s.db.TableFormat())
	st.writer, st.writerBytes = sstable.NewWriter(objstorageprovider.NewFileWritable(file), options), 0
	st.tables = append(st.tables, path)
	return nil
}

// endTable completes and syncs the open table, if there is one.
func (st *Staged) endTable() error {
	writer := st.writer
	if writer == nil {
		return nil
	}
	st.writer = nil
	return writer.Close()
}
