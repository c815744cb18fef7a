package codec

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// sliceBytes is the memory that each element of Frame.Records takes. A record
// with a timestamp takes more than that of the tail.
const sliceBytes = 24

// DecodeFrame replaces f with the frame in data. It returns false, with no error
// and f untouched, if data is not a frame. After an error f holds no records, and
// the error says at which byte the frame breaks.
//
// The records of an uncompressed frame are slices of data. The array behind
// f.Records is reused, so decoding such frames into one f allocates nothing.
func (c *Codec) DecodeFrame(data []byte, f *Frame) (bool, error) {
	h, ok := ReadHeader(data)
	if !ok {
		return false, nil
	}
	clear(f.Records)
	f.Records = f.Records[:0]
	if err := verify(data, &h, c.options.Versions.Current); err != nil {
		return false, err
	}
	if err := checkMode(h.Mode); err != nil {
		return false, fmt.Errorf("byte 30: %w", err)
	}
	compressor, err := c.compressor(h.Compression, h.DictionaryID)
	if err != nil {
		return false, fmt.Errorf("bytes 24 to 31: %w", err)
	}
	tail := newTailReader(data)
	if compressor == nil {
		err = c.checkCeiling(&h, uint64(h.TailBytes))
	} else {
		tail, err = c.inflate(&h, tail, compressor)
	}
	if err == nil {
		err = f.setTail(&h, tail)
	}
	return err == nil, err
}

// verify checks the version, then the checksum: another version may have none.
func verify(frame []byte, h *Header, newest uint32) error {
	if err := checkVersion(h.Version, newest); err != nil {
		return fmt.Errorf("byte 4: %w", err)
	}
	end := len(frame) - checksumBytes
	if end < headerBytes {
		return fmt.Errorf("byte %d: %w", len(frame), refuse(ErrMalformed, "the frame ends before its tail"))
	}
	stored, computed := binary.LittleEndian.Uint32(frame[end:]), crc32.Checksum(frame[:end], castagnoli)
	if stored == computed {
		return nil
	}
	// A checksum cannot say where the damage is, but the lengths often can.
	tail := newTailReader(frame)
	var err error
	if h.Compression == CompressionNone {
		err = tail.checkLengths(h.RecordCount)
	} else {
		_, _, err = tail.block()
	}
	if err != nil {
		return fmt.Errorf("%w (the checksum fails too)", err)
	}
	return fmt.Errorf("byte %d: %w", end, refuse(ErrMalformed, "the checksum is %08x, but the bytes before it give %08x", stored, computed))
}

// checkCeiling runs before anything is allocated for a tail of the given size.
func (c *Codec) checkCeiling(h *Header, size uint64) error {
	ceiling := c.options.MaxInflatedBytes
	switch {
	case size > uint64(ceiling):
		return fmt.Errorf("byte %d: %w", headerBytes, refuse(ErrTooLarge, "a tail of %d bytes; the ceiling is %d", size, ceiling))
	case uint64(2+h.RecordCount)*lengthBytes > size:
		return fmt.Errorf("byte 5: %w", refuse(ErrMalformed, "%d records cannot fit in a tail of %d bytes", h.RecordCount, size))
	case h.RecordCount > ceiling/sliceBytes:
		return fmt.Errorf("byte 5: %w", refuse(ErrTooLarge, "%d records; the ceiling of %d bytes allows %d", h.RecordCount, ceiling, ceiling/sliceBytes))
	}
	return nil
}

func (c *Codec) inflate(h *Header, tail tailReader, compressor Compressor) (tailReader, error) {
	declared, block, err := tail.block()
	if err == nil {
		err = c.checkCeiling(h, uint64(declared))
	}
	if err != nil {
		return tail, err
	}
	inflated := make([]byte, declared)
	n, err := compressor.Decompress(inflated, block)
	switch {
	case err == nil && n == len(inflated):
		return tailReader{data: inflated, inflated: true}, nil
	case err == nil:
		err = fmt.Errorf("it gives %d", n)
	case h.Compression == CompressionZstdDictionary:
		err = fmt.Errorf("%w (%w: the sender may have other bytes under id %d)", err, ErrUnknownDictionary, h.DictionaryID)
	}
	return tail, tail.broken(headerBytes+2*lengthBytes, "the block does not inflate to the %d bytes declared: %w", declared, err)
}

func (f *Frame) setTail(h *Header, tail tailReader) error {
	if err := tail.checkLengths(h.RecordCount); err != nil {
		return err
	}
	if err := tail.name("tree", &f.Tree); err != nil {
		return err
	}
	if err := tail.name("origin", &f.Origin); err != nil {
		return err
	}
	if hash := fnv64(f.Origin); hash != h.OriginHash {
		return fmt.Errorf("byte 8: %w", refuse(ErrMalformed, "the origin's hash is %016x, but %q gives %016x", h.OriginHash, f.Origin, hash))
	}
	records := f.Records
	if records == nil || cap(records) < h.RecordCount {
		records = make([][]byte, 0, h.RecordCount)
	}
	for range h.RecordCount {
		record, _ := tail.item()
		records = append(records, record)
	}
	*f = Frame{
		Version: h.Version, Tree: f.Tree, Origin: f.Origin, Position: h.Position, Mode: h.Mode,
		BatchCount: h.BatchCount, Compression: h.Compression, DictionaryID: h.DictionaryID, Records: records,
	}
	return nil
}

// setEnvelope encodes the records again, so that a receiver meets one form.
func (f *Frame) setEnvelope(e *messages.Envelope) error {
	size := 0
	for _, r := range e.Records {
		size += r.SizeVT()
	}
	buffer := make([]byte, 0, size)
	decoded := Frame{Tree: e.Tree, Origin: e.Origin, Records: make([][]byte, len(e.Records))}
	for i, r := range e.Records {
		if i > 0 && r.Mode != decoded.Mode {
			return refuse(ErrMalformed, "record %d has mode %d, and those before it %d; a tree has one", i, r.Mode, decoded.Mode)
		}
		record, err := AppendRecord(buffer, r)
		if err != nil {
			return fmt.Errorf("record %d: %w", i, err)
		}
		decoded.Mode, decoded.Records[i], buffer = r.Mode, slices.Clip(record), record[len(record):]
	}
	*f = decoded
	return nil
}
