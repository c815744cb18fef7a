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
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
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
	// These are the numbers of DumpPart.rows and DumpPart.packed.
	dumpRowsField, dumpPackedField protowire.Number = 2, 4

	// AgeMagic begins a file that age has encrypted.
	AgeMagic = "age-encryption.org/"
)

// ErrEncrypted refuses a backup that has to be decrypted first.
var ErrEncrypted = errors.New("it is encrypted, and no identity was given")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// frame is room for a header, and then the body so far.
type frame []byte

// frames spares each page an allocation, though no dump keeps a buffer while it waits for its reader.
var frames = sync.Pool{New: func() any { return new(frame) }}

func (f *frame) begin() { *f = append((*f)[:0], make([]byte, frameHeaderBytes)...) }

func (f *frame) bodyBytes() int { return len(*f) - frameHeaderBytes }

func (f *frame) add(message Message) error {
	size := message.SizeVT()
	*f = slices.Grow(*f, size)[:len(*f)+size]
	_, err := message.MarshalToSizedBufferVT((*f)[len(*f)-size:])
	return err
}

// addRow extends the frame's DumpPart, with no copy of the row in between.
func (f *frame) addRow(key, value []byte) error {
	row := messages.DumpRow{Key: key, Value: value}
	*f = protowire.AppendVarint(protowire.AppendTag(*f, dumpRowsField, protowire.BytesType), uint64(row.SizeVT()))
	return f.add(&row)
}

// sealed returns the frame with its header filled in, or nothing if it has no body.
func (f *frame) sealed() []byte {
	if f.bodyBytes() == 0 {
		return nil
	}
	binary.LittleEndian.PutUint32(*f, uint32(f.bodyBytes()))
	binary.LittleEndian.PutUint32((*f)[4:], crc32.Checksum((*f)[:4], castagnoli))
	binary.LittleEndian.PutUint32((*f)[8:], crc32.Checksum((*f)[frameHeaderBytes:], castagnoli))
	return *f
}

// frameWriter passes on a dump's frames, each as a page of a relay.
type frameWriter struct {
	w       io.Writer
	relay   model.Relay
	sum     hash.Hash
	written uint64
}

func newFrameWriter(w io.Writer, format uint32, relay model.Relay) (*frameWriter, error) {
	f, counted := &frameWriter{w: w, relay: relay, sum: sha256.New()}, false
	preamble := binary.LittleEndian.AppendUint32([]byte(dumpMagic), format)
	return f, relay(model.Mark, func() error { return f.write(preamble, &counted) })
}

// writeFrame calls fill again if the reader has lost the frame.
func (f *frameWriter) writeFrame(kind model.PageKind, fill func(next *frame, again bool) error) error {
	counted := false
	return f.relay(kind, func() error {
		next := frames.Get().(*frame)
		defer frames.Put(next)
		next.begin()
		if err := fill(next, counted); err != nil {
			return err
		}
		return f.write(next.sealed(), &counted)
	})
}

func (f *frameWriter) writePart(part *messages.DumpPart) error {
	return f.writeFrame(model.Mark, func(next *frame, _ bool) error { return next.add(part) })
}

func (f *frameWriter) writeTrailer() error {
	return f.writePart(&messages.DumpPart{Checksum: f.sum.Sum(nil)})
}

func (f *frameWriter) write(data []byte, counted *bool) (err error) {
	if !*counted {
		f.sum.Write(data)
		f.written, *counted = f.written+uint64(len(data)), true
	}
	if len(data) > 0 {
		_, err = f.w.Write(data)
	}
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
	// unpacked is the body of the latest frame that was compressed.
	unpacked []byte
}

func newFrameReader(r io.Reader) (*frameReader, error) {
	f := &frameReader{r: r, sum: sha256.New()}
	preamble := make([]byte, preambleBytes)
	err := f.fill(preamble)
	if string(preamble) == AgeMagic[:preambleBytes] {
		return nil, ErrEncrypted
	}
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
	body, err := f.unpack()
	if err != nil {
		return nil, err
	}
	part, err := f.decode(body)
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

func (f *frameReader) decode(body []byte) (*messages.DumpPart, error) {
	// A writer ends a frame once it has a page, so only its last field may reach
	// further. That bounds what decoding can be made to allocate.
	for rest := body; len(rest) > 0; {
		_, _, n := protowire.ConsumeField(rest)
		if n < 0 || len(body)-len(rest) >= pageBytes {
			return nil, f.damaged("cannot be decoded")
		}
		rest = rest[n:]
	}
	part := new(messages.DumpPart)
	unmarshal := part.UnmarshalVTUnsafe
	if field, _, _ := protowire.ConsumeTag(body); field != dumpRowsField {
		unmarshal = part.UnmarshalVT // The meta and the checksum outlive the buffer.
		if len(body) > pageBytes {
			return nil, f.damaged("has a wrong length")
		}
	}
	if unmarshal(body) != nil || len(part.Packed) > 0 {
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
