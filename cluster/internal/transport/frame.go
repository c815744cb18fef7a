package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
)

const (
	headerBytes   = 12
	goodbyeLength = math.MaxUint32
)

var (
	errGoodbye = errors.New("the peer said goodbye")
	// errDamaged means that bytes were lost or changed on the way, which TCP's
	// weak checksum and a faulty proxy both allow.
	errDamaged = errors.New("damaged frame")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// encoder gathers the frames of one connection.
type encoder struct {
	buffer   []byte
	sequence uint32
}

// framed is a PeerMessage or a LinkMessage.
type framed interface {
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVTUnsafe([]byte) error
}

func (e *encoder) add(m framed, size int) error {
	start := len(e.buffer)
	end := start + headerBytes + size
	e.buffer = slices.Grow(e.buffer, end-start)[:end]
	body := e.buffer[start+headerBytes:]
	if _, err := m.MarshalToSizedBufferVT(body); err != nil {
		return fmt.Errorf("encode a message: %w", err)
	}
	e.putHeader(e.buffer[start:], uint32(size), crc32.Checksum(body, castagnoli))
	return nil
}

func (e *encoder) addGoodbye() {
	var header [headerBytes]byte
	e.putHeader(header[:], goodbyeLength, 0)
	e.buffer = append(e.buffer, header[:]...)
}

func (e *encoder) putHeader(header []byte, length, checksum uint32) {
	binary.BigEndian.PutUint32(header, e.sequence)
	binary.BigEndian.PutUint32(header[4:], length)
	binary.BigEndian.PutUint32(header[8:], checksum)
	e.sequence++
}

// reset empties the buffer, and lets go of one that a rare message has swollen.
func (e *encoder) reset() {
	e.buffer = e.buffer[:0]
	if cap(e.buffer) > maxMessageBytes/2 {
		e.buffer = nil
	}
}

// decoder reads the frames of one connection.
type decoder struct {
	reader   io.Reader
	header   [headerBytes]byte
	sequence uint32
}

// next decodes a frame into m, which keeps its bytes.
func (d *decoder) next(m framed) error {
	if _, err := io.ReadFull(d.reader, d.header[:]); err != nil {
		return err
	}
	sequence := binary.BigEndian.Uint32(d.header[:])
	length := binary.BigEndian.Uint32(d.header[4:])
	switch {
	case sequence != d.sequence:
		return fmt.Errorf("%w: number %d came in place of %d", errDamaged, sequence, d.sequence)
	case length == goodbyeLength:
		return errGoodbye
	case length > maxMessageBytes:
		return fmt.Errorf("%w: %d bytes, and the limit is %d", errDamaged, length, maxMessageBytes)
	}
	d.sequence++

	body := make([]byte, length)
	if _, err := io.ReadFull(d.reader, body); err != nil {
		return err
	}
	if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(d.header[8:]) {
		return fmt.Errorf("%w: wrong checksum", errDamaged)
	}
	if err := m.UnmarshalVTUnsafe(body); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}
