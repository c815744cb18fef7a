package codec_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/codec"
)

// The codec has no Close, so it must start no goroutine.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func rawDictionary(id uint32) *codec.Dictionary {
	return must(codec.NewDictionary(id, slices.Concat(profiles(10).Records...)))
}

const tagS2 = codec.FirstHostCompression

// s2Compressor is a host's own.
type s2Compressor struct{}

func (s2Compressor) Compress(dst, src []byte) ([]byte, error) {
	return append(dst, s2.Encode(nil, src)...), nil
}

func (s2Compressor) Decompress(dst, block []byte) (int, error) {
	if size, err := s2.DecodedLen(block); err != nil || size > len(dst) {
		return 0, errors.New("the block does not fit")
	}
	inflated, err := s2.Decode(dst, block)
	return len(inflated), err
}

// fullCodec has every kind of compression.
func fullCodec(o codec.Options) *codec.Codec {
	o.Dictionaries = codec.Dictionaries{rawDictionary(7)}
	o.Compressors = map[codec.Compression]codec.Compressor{tagS2: s2Compressor{}}
	return must(codec.New(o))
}

// withTail returns a frame whose tail has that many bytes, most of them from filler.
func withTail(size int, filler []byte, compression codec.Compression) *codec.Frame {
	return &codec.Frame{Tree: "t", Origin: "o", Compression: compression, DictionaryID: 7, Records: [][]byte{filler[:size-14]}}
}

func TestWhenATailIsCompressed(t *testing.T) {
	const none, plain, dictionary = codec.CompressionNone, codec.CompressionZstd, codec.CompressionZstdDictionary
	same(t, []codec.Compression{none, plain, dictionary, codec.DefaultCompression, tagS2}, []codec.Compression{0, 1, 2, 1, 0x80})
	zeros, noise := make([]byte, 3<<20), randomBytes(1, 5000)
	for name, row := range map[string]struct {
		options codec.Options
		frame   *codec.Frame
		want    codec.Compression
	}{
		"not asked":                {frame: withTail(5000, zeros, none), want: none},
		"511 bytes":                {frame: withTail(511, zeros, plain), want: none},
		"512 bytes":                {frame: withTail(512, zeros, plain), want: plain},
		"many blocks and windows":  {frame: withTail(3<<20, zeros, plain), want: plain},
		"63 with a dictionary":     {frame: withTail(63, zeros, dictionary), want: none},
		"64 with a dictionary":     {frame: withTail(64, zeros, dictionary), want: dictionary},
		"large with a dictionary":  {frame: withTail(3<<20, zeros, dictionary), want: dictionary},
		"511 with the host's":      {frame: withTail(511, zeros, tagS2), want: none},
		"512 with the host's":      {frame: withTail(512, zeros, tagS2), want: tagS2},
		"no shrinking":             {frame: withTail(5000, noise, plain), want: none},
		"no shrinking, dictionary": {frame: withTail(5000, noise, dictionary), want: none},
		"lower threshold":          {codec.Options{MinCompressBytes: 100}, withTail(100, zeros, plain), plain},
		"higher for a dictionary":  {codec.Options{MinDictionaryCompressBytes: 1000}, withTail(999, zeros, dictionary), none},
	} {
		t.Run(name, func(t *testing.T) {
			c := fullCodec(row.options)
			data := must(c.AppendFrame(nil, row.frame))
			h := header(data)
			same(t, h.Compression, row.want)
			same(t, h.DictionaryID != 0, row.want == dictionary)
			same(t, h.InflatedBytes, len(row.frame.Records[0])+14)
			same(t, h.TailBytes < h.InflatedBytes, row.want != none)
			same(t, bytes.Equal(decode(t, c, data).Records[0], row.frame.Records[0]), true)
		})
	}
}

func TestACompressedTailIsTwoLengthsAndPlainZstd(t *testing.T) {
	c, f := fullCodec(codec.Options{}), profiles(20)
	plain := must(c.AppendFrame(nil, f))
	tail := plain[32 : len(plain)-4]
	f.Compression = codec.CompressionZstd
	data := must(c.AppendFrame(nil, f))
	block := data[40 : len(data)-4]
	same(t, data, zstdFrame(plain, len(tail), block))
	same(t, must(must(zstd.NewReader(nil)).DecodeAll(block, nil)), tail)
	same(t, decode(t, c, zstdFrame(plain, len(tail), streamed(tail))).Records, f.Records)
}

// streamed compresses as a pipe would: the block does not say how much it holds.
func streamed(data []byte) []byte {
	var block bytes.Buffer
	w := must(zstd.NewWriter(&block, zstd.WithEncoderConcurrency(1)))
	must(w.Write(data))
	must(0, errors.Join(w.Flush(), w.Close()))
	return block.Bytes()
}

func TestZstdLevel(t *testing.T) {
	skipUnderRace(t)
	f := with(frameOf(dataset(t, "artworks")[:200]...), func(f *codec.Frame) { f.DictionaryID = 7 })
	for _, f.Compression = range []codec.Compression{codec.CompressionZstd, codec.CompressionZstdDictionary} {
		fastest := must(fullCodec(codec.Options{ZstdLevel: 1}).AppendFrame(nil, f))
		best := must(fullCodec(codec.Options{ZstdLevel: 22}).AppendFrame(nil, f))
		if len(best) >= len(fastest) {
			t.Errorf("%v: level 22 gives %d bytes, and level 1 %d", f.Compression, len(best), len(fastest))
		}
		same(t, decode(t, fullCodec(codec.Options{}), best).Records, f.Records)
	}
}

func TestTheCeiling(t *testing.T) {
	c, zeros := fullCodec(codec.Options{MaxInflatedBytes: 5000}), make([]byte, 5001)
	for _, compression := range []codec.Compression{0, 1, 2, tagS2} {
		decode(t, c, must(c.AppendFrame(nil, withTail(5000, zeros, compression))))
		_, err := c.DecodeFrame(must(c.AppendFrame(nil, withTail(5001, zeros, compression))), &codec.Frame{})
		refused(t, err, codec.ErrTooLarge, "5001", "5000")
	}
	// Each empty record takes more memory than it takes of the tail.
	empties := with(frameOf(), func(f *codec.Frame) { f.Records = make([][]byte, 1000) })
	_, err := c.DecodeFrame(must(c.AppendFrame(nil, empties)), &codec.Frame{})
	refused(t, err, codec.ErrTooLarge, "1000 records")

	c = fullCodec(codec.Options{})
	claim := zstdFrame(goldenV5, 64<<20+1, []byte("junk"))
	if allocated := allocatedBy(func() { _, err = c.DecodeFrame(claim, &codec.Frame{}) }); allocated > 64<<10 {
		t.Errorf("refusing took %d bytes", allocated)
	}
	refused(t, err, codec.ErrTooLarge, "67108865", "67108864")
}

func TestABlockMustInflateToWhatItDeclares(t *testing.T) {
	c := fullCodec(codec.Options{})
	for _, compression := range []codec.Compression{1, 2, tagS2} {
		data := must(c.AppendFrame(nil, withTail(5000, make([]byte, 5000), compression)))
		for _, declared := range []int{4999, 5001} {
			_, err := c.DecodeFrame(patched(data, 32, uint32Bytes(declared)...), &codec.Frame{})
			refused(t, err, codec.ErrMalformed, fmt.Sprint(declared))
		}
		decode(t, c, data) // A refusal leaves no trace in the decoder.
	}
}

func TestALongBlockIsNotInflatedPastItsClaim(t *testing.T) {
	const ceiling = 16 << 20
	c := fullCodec(codec.Options{MaxInflatedBytes: ceiling})
	data := zstdFrame(goldenV5, ceiling, bytes.Repeat(streamed(make([]byte, 1<<20)), 1000))
	var err error
	if allocated := allocatedBy(func() { _, err = c.DecodeFrame(data, &codec.Frame{}) }); allocated > ceiling+zstdWorkingBytes {
		t.Errorf("refusing took %d bytes", allocated)
	}
	refused(t, err, codec.ErrMalformed, "gives more")
}

func TestAReceiverWithoutTheSameDictionaryAsksForTheFrameAgain(t *testing.T) {
	f := with(profiles(3), func(f *codec.Frame) { f.Compression, f.DictionaryID = codec.CompressionZstdDictionary, 7 })
	data := must(fullCodec(codec.Options{}).AppendFrame(nil, f))
	// With this one the block inflates to the right length, and to well-formed records.
	altered := bytes.ReplaceAll(rawDictionary(7).Offer().Data, []byte("standard"), []byte("platinum"))
	for class, held := range map[error]*codec.Dictionary{
		codec.ErrUnsupported: rawDictionary(8),
		codec.ErrMalformed:   must(codec.NewDictionary(7, altered)),
	} {
		_, err := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{held}})).DecodeFrame(data, &codec.Frame{})
		refused(t, err, class, "7")
		refused(t, err, codec.ErrUnknownDictionary)
	}
}

func TestNewDictionary(t *testing.T) {
	data := []byte("12345678")
	d := must(codec.NewDictionary(1, data))
	data[0]++
	same(t, []uint64{d.Fingerprint(), fnv1a(d.Offer().Data)}, slices.Repeat([]uint64{fnv1a([]byte("12345678"))}, 2))
	must(codec.NewDictionary(1, make([]byte, codec.MaxDictionaryBytes)))

	_, err := codec.NewDictionary(0, data)
	refused(t, err, codec.ErrMalformed, "id 0")
	_, err = codec.NewDictionary(1, data[:7])
	refused(t, err, codec.ErrMalformed, "7 bytes")
	_, err = codec.NewDictionary(1, make([]byte, codec.MaxDictionaryBytes+1))
	refused(t, err, codec.ErrTooLarge, "1048577")
	_, err = codec.NewDictionary(9, []byte("\x37\xa4\x30\xec and no tables"))
	refused(t, err, codec.ErrMalformed, "dictionary 9")
}

type failingCompressor struct{ s2Compressor }

func (failingCompressor) Compress([]byte, []byte) ([]byte, error) { return nil, errors.ErrUnsupported }

func TestAHostsCompressorMayFail(t *testing.T) {
	c := must(codec.New(codec.Options{Compressors: map[codec.Compression]codec.Compressor{0xff: failingCompressor{}}}))
	out, err := c.AppendFrame([]byte("prefix"), withTail(600, make([]byte, 600), 0xff))
	refused(t, err, errors.ErrUnsupported, "tag 255")
	same(t, string(out), "prefix")
}

func TestOptionsAreChecked(t *testing.T) {
	for says, options := range map[string]codec.Options{
		"ZstdLevel is 23":                  {ZstdLevel: 23},
		"MinCompressBytes is -1":           {MinCompressBytes: -1},
		"MinDictionaryCompressBytes is -2": {MinDictionaryCompressBytes: -2},
		"MaxInflatedBytes is -3":           {MaxInflatedBytes: -3},
		"tag 127 is reserved":              {Compressors: map[codec.Compression]codec.Compressor{0x7f: s2Compressor{}}},
		"tag 128 is nil":                   {Compressors: map[codec.Compression]codec.Compressor{0x80: nil}},
		"floor":                            {Versions: codec.VersionPolicy{Floor: 6}},
	} {
		_, err := codec.New(options)
		refused(t, err, codec.ErrMalformed, says)
	}
}

func TestOneCodecServesManyGoroutines(t *testing.T) {
	c := fullCodec(codec.Options{})
	var group sync.WaitGroup
	for i := range 6 {
		group.Go(func() {
			f := with(profiles(10+i), func(f *codec.Frame) { f.Compression, f.DictionaryID = codec.Compression(i%3), 7 })
			var got codec.Frame
			for range 20 {
				if err := c.Decode(must(c.AppendFrame(nil, f)), nil, &got); err != nil || !slices.EqualFunc(got.Records, f.Records, bytes.Equal) {
					t.Errorf("the records changed: %v", err)
				}
			}
		})
	}
	group.Wait()
}
