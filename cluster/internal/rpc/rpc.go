// Package rpc is what the Go client and a node's API agree on. It is not for
// import.
//
// A request is an HTTP POST of one protobuf message to [Prefix] and a method's
// name. A reply with status 200 is a sequence of frames, each a 4-byte big-endian
// length and a message: first a ClientAnswer, and after it, for a scan, a backup
// or a watch that was not refused, StreamParts up to a last one. Any other reply
// that is an RFC 9457 problem means that the request changed nothing.
package rpc

import (
	"encoding/binary"
	"fmt"
	"io"
)

const (
	// Prefix begins the path of each method.
	Prefix = "/v1/rpc/"
	// ContentType is that of requests and replies.
	ContentType = "application/x-heliograph"
	// ProblemType is the content type of a refusal.
	ProblemType = "application/problem+json"

	// MaxRequestBytes has room for the largest batch with its conditions.
	MaxRequestBytes = 5 << 20
	// MaxFrameBytes has room for the largest answer, a merged read.
	MaxFrameBytes = 8 << 20

	lengthBytes = 4
)

// Method names a kind of request.
type Method string

// The methods, each with its request's message.
const (
	Hello    Method = "hello"    // none
	Status   Method = "status"   // none
	Write    Method = "write"    // Batch
	Read     Method = "read"     // ReadRequest
	Scan     Method = "scan"     // ScanRequest
	Trees    Method = "trees"    // none
	Backup   Method = "backup"   // none
	Failover Method = "failover" // Failover
	Member   Method = "member"   // MemberChange
	Watch    Method = "watch"    // WatchRequest
	Link     Method = "link"     // LinkChange
	Links    Method = "links"    // none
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
