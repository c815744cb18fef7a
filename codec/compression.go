package codec

import (
	"encoding/binary"
	"fmt"
)

// Compression is the tag that says how a frame's tail is compressed.
type Compression uint8

// The tags between CompressionZstdDictionary and FirstHostCompression are reserved.
const (
	// CompressionNone is a tail as it is.
	CompressionNone Compression = 0
	// CompressionZstd is plain zstd.
	CompressionZstd Compression = 1
	// CompressionZstdDictionary is zstd with the [Dictionary] that the frame names.
	CompressionZstdDictionary Compression = 2
	// FirstHostCompression is the lowest tag for [Options.Compressors].
	FirstHostCompression Compression = 0x80

	// DefaultCompression is what a link uses unless it is told otherwise.
	DefaultCompression = CompressionZstd
)

// String names the compression, for people to read.
func (c Compression) String() string {
	switch c {
	case CompressionNone:
		return "none"
	case CompressionZstd:
		return "zstd"
	case CompressionZstdDictionary:
		return "zstd with a dictionary"
	}
	return fmt.Sprintf("tag %d", uint8(c))
}

// Compressor is a host's own compression. It must be safe for concurrent use, and
// keep none of the slices that it is given.
type Compressor interface {
	// Compress appends the compressed form of src to dst.
	Compress(dst, src []byte) ([]byte, error)
	// Decompress inflates block into dst, and returns how many bytes it wrote. The
	// block comes from a peer: if it holds more than len(dst) bytes, Decompress
	// must fail without inflating the rest.
	Decompress(dst, block []byte) (int, error)
}

// compressor returns nil for CompressionNone.
func (c *Codec) compressor(tag Compression, dictionaryID uint32) (Compressor, error) {
	switch tag {
	case CompressionNone:
		return nil, nil
	case CompressionZstd:
		return c.zstd, nil
	case CompressionZstdDictionary:
		if dictionaryID == 0 {
			return nil, refuse(ErrMalformed, "compression tag %d with dictionary id 0", tag)
		}
		dictionary := c.options.Dictionaries.Lookup(dictionaryID)
		if dictionary == nil {
			return nil, refuse(ErrUnsupported, "%w %d", ErrUnknownDictionary, dictionaryID)
		}
		return dictionary.zstd.at(c.options.ZstdLevel), nil
	}
	if compressor, ok := c.options.Compressors[tag]; ok {
		return compressor, nil
	}
	return nil, refuse(ErrUnsupported, "compression tag %d", tag)
}

func (c *Codec) threshold(tag Compression) int {
	if tag == CompressionZstdDictionary {
		return c.options.MinDictionaryCompressBytes
	}
	return c.options.MinCompressBytes
}

// shrink overwrites the start of tail with its compressed form if that is
// shorter, and returns the size that the tail has then. Working in this direction
// copies only the small result, and nothing when compression does not pay.
func (c *Codec) shrink(tail []byte, compressor Compressor) (int, error) {
	scratch := c.blocks.Get().(*[]byte)
	defer c.blocks.Put(scratch)
	block, err := compressor.Compress((*scratch)[:0], tail)
	if err != nil {
		return 0, err
	}
	*scratch = block
	size := 2*lengthBytes + len(block)
	if size >= len(tail) {
		return len(tail), nil
	}
	binary.LittleEndian.PutUint32(tail, uint32(len(tail)))
	putItem(tail[lengthBytes:], block)
	return size, nil
}
