package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"os"
	"runtime/debug"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/blob"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

const blobSuffix = ".blob"

// blobFile is one of Pebble's files of separated values. Pebble 2.1 panics when it finds
// one damaged, perhaps on a goroutine of its own, which would end a process that is not
// ours. So this makes Pebble's checks first, and gives it an error that it takes for a
// failed read.
type blobFile struct {
	vfs.File
	fs    *pebbleFS
	path  string
	bytes int64
}

func (f *pebbleFS) openBlobFile(path string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := f.FS.Open(path, options...)
	if err != nil {
		return nil, disguiseDamage(path, err)
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err == nil {
		// It reads the footer, and holds nothing but the file.
		_, err = blob.NewFileReader(context.Background(), readable, blob.FileReaderOptions{})
	}
	if err != nil {
		return nil, errors.Join(disguiseDamage(path, err), file.Close())
	}
	return &blobFile{File: file, fs: f, path: path, bytes: readable.Size()}, nil
}

// ReadAt is asked for the footer, which ends the file, or for one whole block.
func (f *blobFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(data, offset)
	if err == nil && offset+int64(n) < f.bytes && !isSoundBlock(data) {
		err = fmt.Errorf("%w: %s is damaged at byte %d", datadir.ErrCorrupt, f.path, offset)
	}
	// A rewrite panics at any failed read, so it must never hear of one.
	if err != nil && calledByRewrite() {
		f.fs.halt(err)
	}
	return n, err
}

// isSoundBlock checks the masked CRC that ends a block. Pebble's own check goes on to search
// for the flipped bit, which takes many seconds in a large block.
func isSoundBlock(block []byte) bool {
	const maskRotation, maskDelta = 17, 0xa282ead8
	end := len(block) - crc32.Size
	return end >= 0 && binary.LittleEndian.Uint32(block[end:]) == bits.RotateLeft32(crc32.Checksum(block[:end], castagnoli), maskRotation)+maskDelta
}

// calledByRewrite reports whether this goroutine is Pebble's that copies the live values out
// of a file. Pebble's calls on a file do not say, and any other reader must get its error.
func calledByRewrite() bool { return bytes.Contains(debug.Stack(), []byte("runBlobFileRewriteLocked")) }

// checkBlobFilesExist finds what Pebble would panic at with no call to the file system.
// The database must be read-only, so that its files stand still.
func checkBlobFilesExist(db *pebble.DB, fs vfs.FS, dir string) error {
	for file := range db.DebugCurrentVersion().BlobFiles.All() {
		if _, err := fs.Stat(fs.PathJoin(dir, file.Physical.FileNum.String()+blobSuffix)); err != nil {
			return err
		}
	}
	return nil
}

// disguiseDamage keeps only the text of an error that Pebble would know for damage.
func disguiseDamage(path string, err error) error {
	if pebble.IsCorruptionError(err) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w: %s: %s", datadir.ErrCorrupt, path, err.Error())
	}
	return err
}
