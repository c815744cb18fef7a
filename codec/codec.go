package codec

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"sync"
)

// Options configure a [Codec]. The zero value is a good default.
type Options struct {
	// Versions says which frame versions to send and accept.
	Versions VersionPolicy
	// ZstdLevel is from 1 to 22, as in the zstd command. Default 3. There are four
	// speeds, which begin at 1, 3, 6 and 10.
	ZstdLevel int
	// MinCompressBytes is the shortest tail worth compressing. Default 512; 1 tries
	// every tail.
	MinCompressBytes int
	// MinDictionaryCompressBytes is the same when a dictionary applies. Default 64.
	MinDictionaryCompressBytes int
	// MaxInflatedBytes is the ceiling on what a payload may decode to, and so on the
	// memory that a peer can make a decode take. Default 64 MiB. Unless it is well
	// above [MaxBatchBytes], it refuses full batches.
	MaxInflatedBytes int
	// Dictionaries supplies the zstd dictionaries. Nil is none.
	Dictionaries DictionaryProvider
	// Compressors are the host's own, by tags from [FirstHostCompression] up.
	// Both ends of a link must register them.
	Compressors map[Compression]Compressor
}

// Codec encodes and decodes payloads. One can serve all the links of a node. It
// holds only memory, and so needs no closing.
type Codec struct {
	options Options
	zstd    *zstdCompressor
	blocks  sync.Pool // of *[]byte, to compress into
}

// New checks the options, and returns a Codec that follows them.
func New(o Options) (*Codec, error) {
	if err := o.Versions.Validate(); err != nil {
		return nil, err
	}
	for _, setting := range []struct {
		name       string
		value, max int
	}{
		{"ZstdLevel", o.ZstdLevel, 22},
		{"MinCompressBytes", o.MinCompressBytes, math.MaxInt32},
		{"MinDictionaryCompressBytes", o.MinDictionaryCompressBytes, math.MaxInt32},
		{"MaxInflatedBytes", o.MaxInflatedBytes, math.MaxInt32},
	} {
		if setting.value < 0 || setting.value > setting.max {
			return nil, refuse(ErrMalformed, "%s is %d; give 1 to %d, or 0 for the default", setting.name, setting.value, setting.max)
		}
	}
	for tag, compressor := range o.Compressors {
		if tag < FirstHostCompression {
			return nil, refuse(ErrMalformed, "compression tag %d is reserved; give 128 to 255", tag)
		}
		if compressor == nil {
			return nil, refuse(ErrMalformed, "the compressor for tag %d is nil", tag)
		}
	}
	o.Versions = o.Versions.withDefaults()
	o.ZstdLevel = cmp.Or(o.ZstdLevel, 3)
	o.MinCompressBytes = cmp.Or(o.MinCompressBytes, 512)
	o.MinDictionaryCompressBytes = cmp.Or(o.MinDictionaryCompressBytes, 64)
	o.MaxInflatedBytes = cmp.Or(o.MaxInflatedBytes, 64<<20)
	o.Compressors = maps.Clone(o.Compressors)
	if o.Dictionaries == nil {
		o.Dictionaries = Dictionaries(nil)
	}
	c := &Codec{options: o, zstd: newZstd(nil, nil).at(o.ZstdLevel)}
	c.blocks.New = func() any { return new([]byte) }
	return c, nil
}

// Append appends what a link that uses the given encoder sends for f: a frame if
// that is [Protobuf] or nil, and otherwise an envelope. An envelope has f's tree,
// origin and records, each in f's mode, and is not compressed.
func (c *Codec) Append(dst []byte, encoder Encoder, f *Frame) ([]byte, error) {
	if encoder == nil || encoder.ContentType() == ContentTypeProtobuf {
		return c.AppendFrame(dst, f)
	}
	envelope, err := f.envelope(encoder.Version())
	if err != nil {
		return dst, err
	}
	out, err := encoder.Append(dst, envelope)
	if err != nil {
		return dst, fmt.Errorf("encode as %s: %w", encoder.ContentType(), classify(err))
	}
	if isFrame(out[len(dst):]) {
		return dst, refuse(ErrMalformed, "an envelope in %s begins with %q, so it would be taken for a frame", encoder.ContentType(), magic)
	}
	return out, nil
}

// Decode replaces f with a payload of either form. One that is not a frame is
// decoded as an envelope by encoder, or by [Protobuf] if that is nil. Then f gets
// only a tree, an origin, the records and their mode, and its Version is 0.
func (c *Codec) Decode(payload []byte, encoder Encoder, f *Frame) error {
	if ok, err := c.DecodeFrame(payload, f); ok || err != nil {
		return err
	}
	if encoder == nil {
		encoder = Protobuf{}
	}
	if len(payload) > c.options.MaxInflatedBytes {
		return refuse(ErrTooLarge, "an envelope of %d bytes; the ceiling is %d", len(payload), c.options.MaxInflatedBytes)
	}
	if len(payload) == 0 {
		return emptyPayload()
	}
	envelope, err := encoder.Decode(payload)
	if err != nil {
		return classify(err)
	}
	// A host's encoder is held to the same rules as ours.
	if err := checkDecoded(envelope, encoder.Version()); err != nil {
		return err
	}
	return f.setEnvelope(envelope)
}
