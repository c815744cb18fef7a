package rpcwire

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// MaxRequestBytes has room for the largest batch with its conditions.
	MaxRequestBytes = 5 << 20
	// MaxFrameBytes has room for the largest answer, a merged read.
	MaxFrameBytes = 8 << 20

	lengthBytes = 4
)

// Message is a generated protobuf message.
type Message interface {
	SizeVT() int
	MarshalVT() ([]byte, error)
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// Frame encodes a message with its length.
func Frame(message Message) ([]byte, error) {
	size := message.SizeVT()
	frame := make([]byte, lengthBytes+size)
	binary.BigEndian.PutUint32(frame, uint32(size))
	_, err := message.MarshalToSizedBufferVT(frame[lengthBytes:])
	return frame, err
}

// ReadFrame reads the next frame into message.
func ReadFrame(r io.Reader, message Message) error {
	var length [lengthBytes]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > MaxFrameBytes {
		return fmt.Errorf("a frame of %d bytes is beyond the limit of %d", size, MaxFrameBytes)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(r, encoded); err != nil {
		return err
	}
	return message.UnmarshalVT(encoded)
}
