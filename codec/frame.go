package codec

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/heliograph-kv/heliograph/messages"
)

// MaxBatchBytes bounds the sum of the encoded records that go into one frame or
// envelope. An atomic batch that is larger spans several.
const MaxBatchBytes = 4 << 20

// maxNameBytes is far above any real name. It keeps a tail's size bounded.
const maxNameBytes = 4096

// Frame is a run of one tree's records, on its way from one site to another.
type Frame struct {
	// Version is the wire version. To encode, 0 is the newest that the codec sends.
	Version uint32
	// Tree and Origin name the tree and the sending site. Neither may be empty.
	Tree, Origin string
	// Position is the place in the sender's feed that the frame reaches.
	Position uint64
	// Mode is the tree's. It replaces the mode of each record.
	Mode messages.Mode
	// BatchCount is how many atomic batches have a record here.
	BatchCount int
	// Compression is what to try, or what a decoded frame had. A tail that is
	// short, or does not shrink, is sent as it is.
	Compression Compression
	// DictionaryID counts only with [CompressionZstdDictionary].
	DictionaryID uint32
	// Records are as [AppendRecord] wrote them, in commit order. Framing and
	// decoding a frame never look inside one.
	Records [][]byte
}

// Record replaces r with record i, in the frame's mode. As with [DecodeRecord],
// r points into the encoded record. Its tree is f.Tree.
func (f *Frame) Record(i int, r *messages.Record) error {
	if i < 0 || i >= len(f.Records) {
		return refuse(ErrMalformed, "record %d of a frame that has %d", i, len(f.Records))
	}
	err := parseRecord(f.Records[i], r)
	if err == nil {
		r.Mode = f.Mode
		err = checkRecord(r)
	}
	if err != nil {
		return fmt.Errorf("record %d: %w", i, err)
	}
	return nil
}

// AppendFrame appends the encoding of f to dst. It allocates nothing if dst has
// room for the frame uncompressed, as a buffer that is reused soon has.
func (c *Codec) AppendFrame(dst []byte, f *Frame) ([]byte, error) {
	newest := c.options.Versions.Current
	h := Header{
		Version: cmp.Or(f.Version, newest), RecordCount: len(f.Records), OriginHash: fnv64(f.Origin),
		Position: f.Position, BatchCount: f.BatchCount, Mode: f.Mode, Compression: f.Compression,
	}
	if err := h.checkStamp(newest); err != nil {
		return dst, err
	}
	compressor, err := c.compressor(f.Compression, f.DictionaryID)
	if err != nil {
		return dst, err
	}
	tailBytes, err := f.tailBytes()
	if err != nil {
		return dst, err
	}

	out := slices.Grow(dst, headerBytes+tailBytes+checksumBytes)
	frame := out[len(dst) : len(dst)+headerBytes+tailBytes+checksumBytes]
	tail := frame[headerBytes : headerBytes+tailBytes]
	f.putTail(tail)

	h.Compression = CompressionNone
	if compressor != nil && tailBytes >= c.threshold(f.Compression) {
		shrunk, err := c.shrink(tail, compressor)
		if err != nil {
			return dst, fmt.Errorf("compress with tag %d: %w", f.Compression, classify(err))
		}
		if shrunk < tailBytes {
			frame = frame[:headerBytes+shrunk+checksumBytes]
			h.Compression = f.Compression
		}
	}
	if h.Compression == CompressionZstdDictionary {
		h.DictionaryID = f.DictionaryID
	}
	h.put(frame)
	seal(frame)
	return out[:len(dst)+len(frame)], nil
}

// tailBytes returns the size of the tail uncompressed, if f may be sent.
func (f *Frame) tailBytes() (int, error) {
	if err := checkNames(f.Tree, f.Origin); err != nil {
		return 0, err
	}
	var size int64
	for _, record := range f.Records {
		size += int64(len(record))
	}
	if err := checkBatchBytes(size); err != nil {
		return 0, err
	}
	return (2+len(f.Records))*lengthBytes + len(f.Tree) + len(f.Origin) + int(size), nil
}

func (f *Frame) putTail(tail []byte) {
	tail = putItem(tail, f.Tree)
	tail = putItem(tail, f.Origin)
	for _, record := range f.Records {
		tail = putItem(tail, record)
	}
}

func putItem[T string | []byte](tail []byte, item T) (rest []byte) {
	binary.LittleEndian.PutUint32(tail, uint32(len(item)))
	return tail[lengthBytes+copy(tail[lengthBytes:], item):]
}

func checkBatchBytes(size int64) error {
	if size > MaxBatchBytes {
		return refuse(ErrTooLarge, "%d bytes of records; a batch holds %d", size, MaxBatchBytes)
	}
	return nil
}

func checkNames(tree, origin string) error {
	return cmp.Or(checkName("tree", tree), checkName("origin", origin))
}

func checkName(of, name string) error {
	switch {
	case name == "":
		return refuse(ErrMalformed, "the %s's name is empty", of)
	case len(name) > maxNameBytes:
		return nameTooLong(of, len(name))
	case !utf8.ValidString(name):
		return refuse(ErrMalformed, "the %s's name is not UTF-8", of)
	}
	return nil
}

func nameTooLong(of string, size int) error {
	return refuse(ErrTooLarge, "the %s's name has %d bytes; the limit is %d", of, size, maxNameBytes)
}
