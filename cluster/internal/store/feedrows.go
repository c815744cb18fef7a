package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// FeedSpace is the first byte of the keys of the feed's rows.
const FeedSpace byte = 0x20

const (
	// A smaller row stays in Pebble, where it costs less than a call to the system.
	minFiledBytes = 2 << 10
	// MaxKeptBufferBytes keeps one huge entry from pinning its memory for good.
	MaxKeptBufferBytes = 4 << 20

	// referenceMark begins a reference. No protobuf message begins with it.
	referenceMark  byte = 0
	referenceBytes      = 1 + 8 + 8 + 4 + 4
)

// reference stands in Pebble for a row that is in a feed file, as one S2 block.
type reference struct {
	generation, offset uint64
	bytes, checksum    uint32
}

func isReference(key, row []byte) bool {
	return key[0] == FeedSpace && len(row) > 0 && row[0] == referenceMark
}

func (r reference) encode() (row [referenceBytes]byte) {
	binary.LittleEndian.PutUint64(row[1:], r.generation)
	binary.LittleEndian.PutUint64(row[9:], r.offset)
	binary.LittleEndian.PutUint32(row[17:], r.bytes)
	binary.LittleEndian.PutUint32(row[21:], r.checksum)
	return row
}

func decodeReference(row [referenceBytes]byte) reference {
	order := binary.LittleEndian
	return reference{order.Uint64(row[1:]), order.Uint64(row[9:]), order.Uint32(row[17:]), order.Uint32(row[21:])}
}

// SetFeedRow is SetMessage for a row of the feed, which is never changed and goes when
// StateMeta.feed_generation passes its generation. It returns the row's weight, which is
// the same on every node. The caller gives the weight of the generation's earlier rows.
func (b *Batch) SetFeedRow(generation, earlier uint64, key []byte, row Message) (weight uint64, err error) {
	size := row.SizeVT()
	// Release 1 weighed a row by what it added to Pebble's batch.
	weight = uint64(1 + protowire.SizeBytes(len(key)) + protowire.SizeBytes(size))
	if b.feed == nil || size < b.feed.minBytes {
		return weight, b.SetMessage(key, row)
	}
	ref, err := b.feed.add(generation, earlier, row, size)
	if err != nil {
		return 0, err
	}
	encoded := ref.encode()
	return weight, b.Set(key, encoded[:])
}

// feedWriter gathers a batch's rows, so that they reach their file in one call.
type feedWriter struct {
	files              *feedFiles
	minBytes           int
	generation, offset uint64
	plain, buffer      []byte
}

// add compresses a row for the end of its file.
//
// A crash leaves rows there that nothing refers to. But no row takes more room than its
// weight, so all that lies past the weight of the earlier rows may be overwritten. A file
// thus never outgrows its generation's weight, however often entries are applied again.
func (w *feedWriter) add(generation, earlier uint64, row Message, size int) (reference, error) {
	if len(w.buffer) == 0 || generation != w.generation {
		if err := w.flush(); err != nil {
			return reference{}, err
		}
		w.generation, w.offset = generation, min(w.files.length(generation), earlier)
	}
	w.plain = slices.Grow(w.plain[:0], size)[:size]
	if _, err := row.MarshalToSizedBufferVT(w.plain); err != nil {
		return reference{}, err
	}
	start := len(w.buffer)
	w.buffer = slices.Grow(w.buffer, s2.MaxEncodedLen(size))
	packed := s2.Encode(w.buffer[start:cap(w.buffer)], w.plain)
	w.buffer = w.buffer[:start+len(packed)]
	return reference{generation, w.offset + uint64(start), uint32(len(packed)), crc32.Checksum(packed, castagnoli)}, nil
}

func (w *feedWriter) flush() error {
	if len(w.buffer) == 0 {
		return nil
	}
	err := w.files.write(w.generation, w.offset, w.buffer)
	if w.buffer = w.buffer[:0]; cap(w.buffer)+cap(w.plain) > MaxKeptBufferBytes {
		w.buffer, w.plain = nil, nil
	}
	return err
}

// feedReader follows references into the files that were there when it was made. One
// that is nil is for rows that have none.
type feedReader struct {
	files         *feedFiles
	held          []*feedFile
	packed, plain []byte
}

// newFeedReader must be called within [View.Hold], along with the capture of the rows, so
// that no file comes or goes in between.
func (s *Store) newFeedReader() *feedReader {
	return &feedReader{files: s.feedFiles, held: s.feedFiles.hold()}
}

// rowAt returns the row that an iterator is at. The bytes last until either is used again.
func (r *feedReader) rowAt(iterator *pebble.Iterator) ([]byte, error) {
	row, err := iterator.ValueAndErr()
	if err != nil || r == nil || !isReference(iterator.Key(), row) {
		return row, err
	}
	if len(row) != referenceBytes {
		return nil, Malformed(errors.New("a reference to the feed has the wrong length"))
	}
	ref := decodeReference([referenceBytes]byte(row))
	i := slices.IndexFunc(r.held, func(file *feedFile) bool { return file.generation == ref.generation })
	if i < 0 {
		return nil, fmt.Errorf("%w: %s is missing", datadir.ErrCorrupt, r.files.path(ref.generation))
	}
	r.packed = slices.Grow(r.packed[:0], int(ref.bytes))[:ref.bytes]
	n, err := r.held[i].ReadAt(r.packed, int64(ref.offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if n < len(r.packed) || crc32.Checksum(r.packed, castagnoli) != ref.checksum {
		return nil, fmt.Errorf("%w: %s is damaged at byte %d", datadir.ErrCorrupt, r.files.path(ref.generation), ref.offset)
	}
	r.plain, err = s2.Decode(r.plain, r.packed)
	return r.plain, Malformed(err)
}

// dropBuffers comes before a wait for a reader, which may be long.
func (r *feedReader) dropBuffers() {
	if r != nil {
		r.packed, r.plain = nil, nil
	}
}

func (r *feedReader) close() error {
	if r == nil {
		return nil
	}
	return r.files.release(r.held...)
}
