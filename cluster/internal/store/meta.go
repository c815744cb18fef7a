package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

// The first byte of each of the caller's keys lies between these two. The meta row
// sorts first, so that its table never overlaps staged ones.
const (
	metaByte byte = 0x01
	endByte  byte = 0xff
)

func metaKey() []byte { return []byte{metaByte} }

// endKey is above every row's key.
func endKey() []byte { return []byte{endByte} }

// readMeta returns the meta row, or that of an empty state. With durable set it
// ignores what has not been flushed.
func readMeta(reader pebble.Reader, durable bool) (*messages.StateMeta, error) {
	iter, err := reader.NewIter(&pebble.IterOptions{
		LowerBound:                metaKey(),
		UpperBound:                prefixEnd(metaKey()),
		OnlyReadGuaranteedDurable: durable,
	})
	if err != nil {
		return nil, err
	}
	meta := &messages.StateMeta{Applied: new(messages.EntryID)}
	if iter.First() {
		err = Malformed(meta.UnmarshalVT(iter.Value()))
	}
	return meta, errors.Join(iter.Close(), err)
}

// ReadMeta returns the meta of the rows in a directory, and changes no file.
func ReadMeta(fs vfs.FS, dir string) (*messages.StateMeta, error) {
	s := newStore(Options{FS: withoutOptionsFiles{fs}, Dir: dir}, nil)
	defer s.Close()
	err := s.useOrGiveUp(func() error {
		meta, err := peekMeta(dir, s.options)
		s.meta.Store(meta)
		return err
	})
	return s.Meta(), err
}

// peekMeta opens Pebble only to read, and checks that none of its files is missing.
func peekMeta(dir string, options *pebble.Options) (*messages.StateMeta, error) {
	options = options.Clone()
	options.ReadOnly = true
	db, err := openPebble(dir, options)
	if err != nil {
		return nil, err
	}
	meta, err := readMeta(db, false)
	return meta, errors.Join(checkBlobFilesExist(db, options.FS, dir), err, db.Close())
}
