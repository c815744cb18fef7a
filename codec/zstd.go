package codec

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// An encoder keeps twice its window in memory, and each dictionary in use has
	// encoders of its own.
	sendWindowBytes = 1 << 20
	// The window that RFC 8878 asks every decoder to allow.
	maxWindowBytes = 8 << 20
)

// zstdFamily is zstd with one dictionary or none, at each speed. Encoders and
// decoders take megabytes, so they are pooled: those of a tree that has gone
// quiet are collected. With a concurrency of 1 they start no goroutine.
type zstdFamily struct {
	encoding []zstd.EOption
	decoding []zstd.DOption
	speeds   [zstd.SpeedBestCompression + 1]zstdCompressor
	decoders sync.Pool // of *zstdDecoder
}

type zstdCompressor struct {
	family   *zstdFamily
	speed    zstd.EncoderLevel
	encoders sync.Pool // of *zstd.Encoder
}

type zstdDecoder struct {
	*zstd.Decoder
	block  bytes.Reader
	excess [1]byte
}

// newZstd takes the options that name a dictionary, or nil for none.
func newZstd(encoding zstd.EOption, decoding zstd.DOption) *zstdFamily {
	// The frame's checksum covers the block. Only zstd's own, of the content, can
	// show that a block was inflated with the wrong dictionary.
	z := &zstdFamily{
		encoding: []zstd.EOption{zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(sendWindowBytes), zstd.WithEncoderCRC(encoding != nil)},
		decoding: []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderLowmem(true)},
	}
	if encoding != nil {
		z.encoding, z.decoding = append(z.encoding, encoding), append(z.decoding, decoding)
	}
	for speed := range z.speeds {
		z.speeds[speed].family, z.speeds[speed].speed = z, zstd.EncoderLevel(speed)
	}
	return z
}

func (z *zstdFamily) at(level int) *zstdCompressor {
	return &z.speeds[zstd.EncoderLevelFromZstd(level)]
}

func (z *zstdCompressor) Compress(dst, src []byte) ([]byte, error) {
	encoder, ok := z.encoders.Get().(*zstd.Encoder)
	if !ok {
		var err error
		encoder, err = zstd.NewWriter(nil, append([]zstd.EOption{zstd.WithEncoderLevel(z.speed)}, z.family.encoding...)...)
		if err != nil {
			return dst, err
		}
	}
	dst = encoder.EncodeAll(src, dst)
	z.encoders.Put(encoder)
	return dst, nil
}

// Decompress streams, because DecodeAll finds that a block is too long only after
// it has grown the whole output to hold it.
func (z *zstdCompressor) Decompress(dst, block []byte) (int, error) {
	d, ok := z.family.decoders.Get().(*zstdDecoder)
	if !ok {
		decoder, err := zstd.NewReader(nil, z.family.decoding...)
		if err != nil {
			return 0, err
		}
		d = &zstdDecoder{Decoder: decoder}
	}
	defer z.family.decoders.Put(d)
	d.block.Reset(block)
	defer d.block.Reset(nil)
	if err := d.Reset(&d.block); err != nil {
		return 0, err
	}
	// Not io.ReadFull, which drops an error that comes with the last byte.
	var n int
	var err error
	for n < len(dst) && err == nil {
		var read int
		read, err = d.Read(dst[n:])
		n += read
	}
	if err == nil {
		var excess int
		if excess, err = d.Read(d.excess[:]); excess > 0 {
			return n, errors.New("it gives more")
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}
