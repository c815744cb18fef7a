package codec

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/heliograph-kv/heliograph/messages"
)

// The versions of the frame.
const (
	// WireVersion is the newest, which is sent by default.
	WireVersion = 5
	// OldestWireVersion is the oldest that is spoken. It has no mode, and is
	// never sent compressed.
	OldestWireVersion = 4
)

const (
	magic         = "HLGF"
	headerBytes   = 32
	lengthBytes   = 4
	checksumBytes = 4
	maxUint24     = 1<<24 - 1
	maxUint16     = 1<<16 - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Header is the part of a frame that can be read without inflating it. A
// field with a namesake in [Frame] means the same.
type Header struct {
	Version     uint32
	RecordCount int
	// OriginHash is the FNV-1a 64 of the sending site's name.
	OriginHash   uint64
	Position     uint64
	DictionaryID uint32
	// BatchCount is how many atomic batches have a record in the frame.
	BatchCount  int
	Mode        messages.Mode
	Compression Compression
	// TailBytes is the tail's size as sent, and InflatedBytes its size before any
	// compression.
	TailBytes, InflatedBytes int
}

// ReadHeader returns what a frame says of itself, or false for what is not a
// frame. It verifies nothing: it is for showing a frame, and for counting what
// [Codec.AppendFrame] did.
func ReadHeader(data []byte) (Header, bool) {
	if !isFrame(data) {
		return Header{}, false
	}
	packed := binary.LittleEndian.Uint32(data[28:])
	h := Header{
		Version:      uint32(data[4]),
		RecordCount:  int(binary.LittleEndian.Uint32(data[4:]) >> 8),
		OriginHash:   binary.LittleEndian.Uint64(data[8:]),
		Position:     binary.LittleEndian.Uint64(data[16:]),
		DictionaryID: binary.LittleEndian.Uint32(data[24:]),
		BatchCount:   int(packed & maxUint16),
		Mode:         messages.Mode(data[30]),
		Compression:  Compression(data[31]),
		TailBytes:    max(len(data)-headerBytes-checksumBytes, 0),
	}
	if h.Version == OldestWireVersion {
		h.BatchCount, h.Mode = int(packed&maxUint24), messages.Mode_MODE_LWW
	}
	h.InflatedBytes = h.TailBytes
	if h.Compression != CompressionNone && h.TailBytes >= lengthBytes {
		h.InflatedBytes = int(min(binary.LittleEndian.Uint32(data[headerBytes:]), 1<<31-1))
	}
	return h, true
}

// put serves both versions, since in version 4 the mode is 0.
func (h *Header) put(frame []byte) {
	copy(frame, magic)
	binary.LittleEndian.PutUint32(frame[4:], h.Version|uint32(h.RecordCount)<<8)
	binary.LittleEndian.PutUint64(frame[8:], h.OriginHash)
	binary.LittleEndian.PutUint64(frame[16:], h.Position)
	binary.LittleEndian.PutUint32(frame[24:], h.DictionaryID)
	binary.LittleEndian.PutUint32(frame[28:], uint32(h.BatchCount)|uint32(h.Mode)<<16|uint32(h.Compression)<<24)
}

// checkStamp says whether a frame with this header may be sent.
func (h *Header) checkStamp(newest uint32) error {
	if err := checkVersion(h.Version, newest); err != nil {
		return err
	}
	maxBatches := maxUint16
	if h.Version == OldestWireVersion {
		maxBatches = maxUint24
		if h.Mode != messages.Mode_MODE_LWW {
			return refuse(ErrUnsupported, "mode %d in wire version %d, which has only lww", h.Mode, h.Version)
		}
		if h.Compression != CompressionNone {
			return refuse(ErrUnsupported, "compression tag %d in wire version %d; send it uncompressed", h.Compression, h.Version)
		}
	}
	switch {
	case h.BatchCount < 0:
		return refuse(ErrMalformed, "a batch count of %d", h.BatchCount)
	case h.BatchCount > maxBatches:
		return refuse(ErrTooLarge, "%d atomic batches; a frame of version %d holds %d", h.BatchCount, h.Version, maxBatches)
	case h.RecordCount > maxUint24:
		return refuse(ErrTooLarge, "%d records; a frame holds %d", h.RecordCount, maxUint24)
	}
	return checkMode(h.Mode)
}

func checkVersion(version, newest uint32) error {
	if version < OldestWireVersion || version > newest {
		return refuse(ErrUnsupported, "wire version %d; this end speaks %d to %d", version, OldestWireVersion, newest)
	}
	return nil
}

// DownStamp lowers an encoded frame to the given version, in place. Only the
// header and the checksum change, and nothing does if the frame is already at or
// below that version. A compressed or CRDT frame cannot be lowered to version 4.
func DownStamp(frame []byte, version uint32) error {
	h, ok := ReadHeader(frame)
	if !ok {
		return refuse(ErrMalformed, "these %d bytes are not a frame", len(frame))
	}
	// A new checksum must not vouch for old damage.
	if err := verify(frame, &h, WireVersion); err != nil {
		return err
	}
	if version >= h.Version {
		return nil
	}
	h.Version = version
	if err := h.checkStamp(WireVersion); err != nil {
		return err
	}
	h.put(frame)
	seal(frame)
	return nil
}

func isFrame(data []byte) bool {
	return len(data) >= headerBytes && string(data[:len(magic)]) == magic
}

// seal fills in the checksum, for which the frame already has room.
func seal(frame []byte) {
	end := len(frame) - checksumBytes
	binary.LittleEndian.PutUint32(frame[end:], crc32.Checksum(frame[:end], castagnoli))
}

// fnv64 is FNV-1a. Package hash/fnv would need a copy of a string.
func fnv64[T string | []byte](data T) uint64 {
	hash := uint64(0xcbf29ce484222325)
	for i := range len(data) {
		hash = (hash ^ uint64(data[i])) * 0x100000001b3
	}
	return hash
}
