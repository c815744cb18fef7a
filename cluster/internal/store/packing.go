package store

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heliograph-kv/heliograph/messages"
)

// A backup is compressed frame by frame, so that a page can be made again for a slow reader.

// With a concurrency of 1, neither of these starts a goroutine. Their options are valid.
var (
	packers = sync.Pool{New: func() any {
		packer, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(4*pageBytes), zstd.WithEncoderCRC(false))
		return packer
	}}
	unpackers = sync.Pool{New: func() any {
		unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxFrameBytes))
		return unpacker
	}}
)

// pack compresses a frame of rows, if it has any.
func (f *frame) pack() error {
	if f.bodyBytes() == 0 {
		return nil
	}
	packer, packed := packers.Get().(*zstd.Encoder), frames.Get().(*frame)
	defer packers.Put(packer)
	defer frames.Put(packed)
	*packed = packer.EncodeAll((*f)[frameHeaderBytes:], (*packed)[:0])
	f.begin()
	return f.add(&messages.DumpPart{Packed: *packed})
}

// unpack returns the latest frame's body as it was before any compression.
func (f *frameReader) unpack() (body []byte, err error) {
	field, kind, tagBytes := protowire.ConsumeTag(f.body)
	if field != dumpPackedField {
		return f.body, nil
	}
	packed, n := protowire.ConsumeBytes(f.body[tagBytes:])
	if f.format == messages.FirstLevel || kind != protowire.BytesType || tagBytes+n != len(f.body) {
		return nil, f.damaged("cannot be decoded")
	}
	unpacker := unpackers.Get().(*zstd.Decoder)
	defer unpackers.Put(unpacker)
	if f.unpacked, err = unpacker.DecodeAll(packed, f.unpacked[:0]); err != nil {
		return nil, f.damaged("cannot be decompressed")
	}
	return f.unpacked, nil
}
