package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/objstorage"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/sstable/colblk"
)

// Any other read that meets damage fails the store. Those in this file only say so, since a
// damaged copy may still be the best that there is.

const (
	tableSuffix = ".sst"
	// examinedPageBytes are read at a time, with each row counted as examinedRowBytes more than it has.
	examinedPageBytes, examinedRowBytes = 32 << 10, 64
)

// Damage is a part of the store that cannot be read.
type Damage struct{ Cause error }

func (d Damage) Error() string { return d.Cause.Error() }
func (d Damage) Unwrap() error { return d.Cause }

// Pace is told of each piece that has been read, and may wait. Its error ends the reading.
type Pace func(bytes int) error

// CheckFiles reads each block of Pebble's tables and files of values, past Pebble's cache.
// It returns the first [Damage], or else why it could not finish.
func (s *Store) CheckFiles(pace Pace) error {
	names, err := s.liveFiles()
	for _, name := range names {
		if err == nil {
			err = s.checkFile(name, pace)
		}
	}
	return err
}

// checkReplaced is for a file that has gone, as a compaction's inputs do.
func (s *Store) checkReplaced(name string) error {
	live, err := s.liveFiles()
	if slices.Contains(live, name) {
		return Damage{fmt.Errorf("%s is missing", name)}
	}
	return err
}

func (s *Store) liveFiles() (names []string, err error) {
	err = s.use(func() error {
		levels, err := s.db.SSTables()
		for _, table := range slices.Concat(levels...) {
			names = append(names, table.BackingSSTNum.String()+tableSuffix)
		}
		for file := range s.db.DebugCurrentVersion().BlobFiles.All() {
			names = append(names, file.Physical.FileNum.String()+blobSuffix)
		}
		return err
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *Store) checkFile(name string, pace Pace) error {
	file, err := s.fs.Open(s.fs.PathJoin(s.dir, name))
	if errors.Is(err, os.ErrNotExist) {
		return s.checkReplaced(name)
	} else if err != nil {
		return s.damage(err)
	}
	defer file.Close()
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return s.damage(err)
	}
	blocksOf := s.blocksOfTable
	if strings.HasSuffix(name, blobSuffix) {
		blocksOf = blocksOfValues
	}
	blocks, err := blocksOf(keptOpen{readable})
	if err != nil {
		return s.damage(fmt.Errorf("the index of %s cannot be read", name))
	}
	var data []byte
	for _, b := range blocks {
		if b.Length == 0 {
			continue
		}
		size := int(b.Length) + block.TrailerLen
		data = slices.Grow(data[:0], size)[:size]
		if n, err := file.ReadAt(data, int64(b.Offset)); n < size {
			return s.damage(fmt.Errorf("%s cannot be read at byte %d: %w", name, b.Offset, err))
		} else if !isSoundBlock(data) {
			return s.damage(fmt.Errorf("%s is damaged at byte %d", name, b.Offset))
		}
		if err := pace(size); err != nil {
			return err
		}
	}
	return nil
}

// damage blames no file for a store that has been closed meanwhile.
func (s *Store) damage(cause error) error {
	if err := s.Err(); err != nil {
		return err
	}
	return Damage{cause}
}

// keptOpen lends a file to a reader that would close it.
type keptOpen struct{ objstorage.Readable }

func (keptOpen) Close() error { return nil }

// blocksOfTable checks the blocks that list the others.
func (s *Store) blocksOfTable(file objstorage.Readable) ([]block.Handle, error) {
	reader, err := sstable.NewReader(context.Background(), file, s.options.MakeReaderOptions())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	layout, err := reader.Layout()
	if err != nil {
		return nil, err
	}
	var blocks []block.Handle
	for _, data := range layout.Data {
		blocks = append(blocks, data.Handle)
	}
	for _, filter := range layout.Filter {
		blocks = append(blocks, filter.Handle)
	}
	others := []block.Handle{layout.RangeDel, layout.RangeKey, layout.ValueIndex, layout.Properties, layout.BlobReferenceIndex}
	return slices.Concat(blocks, layout.Index, layout.ValueBlock, others), nil
}

// blocksOfValues reads the index of a [blobFile], for which Pebble exports no decoder.
func blocksOfValues(file objstorage.Readable) ([]block.Handle, error) {
	const headerBytes, offsetsColumn = 4, 1
	ctx := context.Background()
	reader, err := blob.NewFileReader(ctx, file, blob.FileReaderOptions{})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	index, err := reader.ReadIndexBlock(ctx, block.NoReadEnv, nil)
	if err != nil {
		return nil, err
	}
	defer index.Release()
	columns := colblk.DecodeBlock(index.BlockData(), headerBytes)
	blocks := make([]block.Handle, columns.Rows())
	offsets := colblk.DecodeColumn(&columns, offsetsColumn, len(blocks)+1, colblk.DataTypeUint, colblk.DecodeUnsafeUints)
	for i := range blocks {
		blocks[i] = block.Handle{Offset: offsets.At(i), Length: offsets.At(i+1) - offsets.At(i) - block.TrailerLen}
	}
	return blocks, nil
}

// Examine lends visit each row of the dump, the feed's included. It returns the first [Damage], or else
// why it could not finish. Pebble itself fails the store at a damaged table, so [Store.CheckFiles] comes first.
func (d *Dump) Examine(pace Pace, visit func(key, row []byte)) error {
	s := d.rows.store
	spare := func(work func() error) error {
		var found error
		if err := s.use(func() error { found = work(); return nil }); err != nil || found == nil {
			return err
		}
		return s.damage(found)
	}
	for d.start(); !d.rows.exhausted; {
		read := 0
		err := d.rows.visitPage(spare, func(key, row []byte) (bool, error) {
			visit(key, row)
			read += len(key) + len(row) + examinedRowBytes
			return read < examinedPageBytes, nil
		})
		if err == nil {
			err = pace(read)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
