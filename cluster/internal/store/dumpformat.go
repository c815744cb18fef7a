package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	dumpMagic        = "HELIODMP"
	preambleBytes    = len(dumpMagic) + 4
	frameHeaderBytes = 12
	// pageBytes of rows end a frame. Readers hold writers to it, so it is part of the format.
	pageBytes = 256 << 10
	// maxFrameBytes is a page and then the largest row, with room to spare.
	maxFrameBytes = 32 << 20
	// dumpRowsField is the number of DumpPart.rows.
	dumpRowsField protowire.Number = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// frameWriter builds a dump's frames one at a time, in one buffer.
type frameWriter struct {
	w       io.Writer
	sum     hash.Hash
	written uint64
	frame   []byte // Room for the header, then the body so far.
}

func newFrameWriter(w io.Writer, format uint32) (*frameWriter, error) {
	f := &frameWriter{w: w, sum: sha256.New(), frame: make([]byte, frameHeaderBytes)}
	return f, f.write(binary.LittleEndian.AppendUint32([]byte(dumpMagic), format))
}

func (f *frameWriter) bodyBytes() int { return len(f.frame) - frameHeaderBytes }

// addRow extends the frame's DumpPart, with no copy of the row in between.
func (f *frameWriter) addRow(key, value []byte) error {
	row := messages.DumpRow{Key: key, Value: value}
	size := row.SizeVT()
	f.frame = protowire.AppendTag(f.frame, dumpRowsField, protowire.BytesType)
	f.frame = protowire.AppendVarint(f.frame, uint64(size))
	f.frame = slices.Grow(f.frame, size)[:len(f.frame)+size]
	_, err := row.MarshalToSizedBufferVT(f.frame[len(f.frame)-size:])
	return err
}

func (f *frameWriter) writePart(part *messages.DumpPart) error {
	body, err := part.MarshalVT()
	if err != nil {
		return err
	}
	f.frame = append(f.frame, body...)
	return f.endFrame()
}

func (f *frameWriter) endFrame() error {
	frame := f.frame
	f.frame = frame[:frameHeaderBytes]
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-frameHeaderBytes))
	binary.LittleEndian.PutUint32(frame[4:], crc32.Checksum(frame[:4], castagnoli))
	binary.LittleEndian.PutUint32(frame[8:], crc32.Checksum(frame[frameHeaderBytes:], castagnoli))
	return f.write(frame)
}

func (f *frameWriter) writeTrailer() error {
	return f.writePart(&messages.DumpPart{Checksum: f.sum.Sum(nil)})
}

func (f *frameWriter) write(data []byte) error {
	f.sum.Write(data)
	f.written += uint64(len(data))
	_, err := f.w.Write(data)
	return err
}

// frameReader checks and decodes a dump's frames. It never reads ahead.
type frameReader struct {
	r      io.Reader
	sum    hash.Hash
	format uint32
	read   int64
	// frameAt is where the latest frame began.
	frameAt int64
	body    []byte
}

func newFrameReader(r io.Reader) (*frameReader, error) {
	f := &frameReader{r: r, sum: sha256.New()}
	preamble := make([]byte, preambleBytes)
	err := f.fill(preamble)
	if n := min(int(f.read), len(dumpMagic)); string(preamble[:n]) != dumpMagic[:n] {
		return nil, errors.New("it is not a Heliograph backup")
	}
	if err != nil {
		return nil, err
	}
	switch f.format = binary.LittleEndian.Uint32(preamble[len(dumpMagic):]); {
	case f.format < messages.FirstLevel:
		return nil, errors.New("the backup is damaged: it has format 0, which no release writes")
	case f.format > messages.MaxLevel:
		return nil, fmt.Errorf("the backup has format %d, and this release reads up to %d; use a newer release", f.format, messages.MaxLevel)
	}
	f.sum.Write(preamble)
	return f, nil
}

// next returns the next part, whose rows last until the call after. A trailer is
// returned only if it matches all that came before.
func (f *frameReader) next() (*messages.DumpPart, error) {
	f.frameAt = f.read
	var header [frameHeaderBytes]byte
	if err := f.fill(header[:]); err != nil {
		return nil, err
	}
	// The length has its own checksum: on a socket, a wrong one would be a hang.
	length := binary.LittleEndian.Uint32(header[:])
	if binary.LittleEndian.Uint32(header[4:]) != crc32.Checksum(header[:4], castagnoli) || length > maxFrameBytes {
		return nil, f.damaged("has a wrong length")
	}
	f.body = slices.Grow(f.body[:0], int(length))[:length]
	if err := f.fill(f.body); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(header[8:]) != crc32.Checksum(f.body, castagnoli) {
		return nil, f.damaged("does not match its checksum")
	}
	part, err := f.decode()
	if err != nil {
		return nil, err
	}
	if len(part.Checksum) > 0 && !bytes.Equal(part.Checksum, f.sum.Sum(nil)) {
		return nil, f.damaged("has a checksum that the frames before it do not match")
	}
	f.sum.Write(header[:])
	f.sum.Write(f.body)
	return part, nil
}

func (f *frameReader) decode() (*messages.DumpPart, error) {
	// A writer ends a frame once it has a page, so only its last field may reach
	// further. That bounds what decoding can be made to allocate.
	for rest := f.body; len(rest) > 0; {
		_, _, n := protowire.ConsumeField(rest)
		if n < 0 || len(f.body)-len(rest) >= pageBytes {
			return nil, f.damaged("cannot be decoded")
		}
		rest = rest[n:]
	}
	part := new(messages.DumpPart)
	unmarshal := part.UnmarshalVTUnsafe
	if field, _, _ := protowire.ConsumeTag(f.body); field != dumpRowsField {
		unmarshal = part.UnmarshalVT // The meta and the checksum outlive the buffer.
		if len(f.body) > pageBytes {
			return nil, f.damaged("has a wrong length")
		}
	}
	if unmarshal(f.body) != nil {
		return nil, f.damaged("cannot be decoded")
	}
	return part, nil
}

func (f *frameReader) fill(buffer []byte) error {
	n, err := io.ReadFull(f.r, buffer)
	f.read += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the backup is truncated: it ends after %d bytes", f.read)
	}
	return err
}

func (f *frameReader) damaged(how string) error {
	return fmt.Errorf("the backup is damaged: the frame at byte %d %s", f.frameAt, how)
}
