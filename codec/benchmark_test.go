package codec_test

import (
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// eachBatch runs a benchmark for each kind of data and size of frame.
func eachBatch(b *testing.B, run func(b *testing.B, records []*messages.Record)) {
	for _, name := range slices.Concat(dataFiles, []string{"random"}) {
		b.Run(name, func(b *testing.B) {
			records := dataset(b, name)
			for _, n := range []int{1, 8, 100, 1000} {
				b.Run(fmt.Sprint(n), func(b *testing.B) { run(b, records[:n]) })
			}
		})
	}
}

// rival is another way to do what a benchmark measures.
type rival struct {
	name string
	run  func()
}

// race reports ours in ns/op, and as "x-NAME" how many times as fast it is as each
// rival. They take short turns and the medians count, so that a busy machine
// slows them alike.
func race(b *testing.B, bytes int, ours func(), rivals ...rival) {
	runners := append([]rival{{run: ours}}, rivals...)
	repeats := max(1, 200_000/bytes)
	turns := make([][]time.Duration, len(runners))
	for b.Loop() {
		for i, runner := range runners {
			runner.run() // Bring its data back into the cache.
			began := time.Now()
			for range repeats {
				runner.run()
			}
			turns[i] = append(turns[i], time.Since(began))
		}
	}
	nanoseconds := func(i int) float64 {
		slices.Sort(turns[i])
		return float64(turns[i][len(turns[i])/2]) / float64(repeats)
	}
	b.ReportMetric(nanoseconds(0), "ns/op")
	b.ReportMetric(float64(bytes)*1000/nanoseconds(0), "MB/s")
	for i, rival := range rivals {
		b.ReportMetric(nanoseconds(i+1)/nanoseconds(0), "x-"+rival.name)
	}
}

// binaryEnvelopes is the binary encoder under a name that makes a link send envelopes.
type binaryEnvelopes struct{ codec.Protobuf }

func (binaryEnvelopes) ContentType() string { return "application/x-envelopes" }

// BenchmarkFrame sets framing against envelopes of the same encoded records, which
// is a shipper's choice, and against one of records that are already structs. The
// floor is what no framing can avoid: one copy and one checksum.
func BenchmarkFrame(b *testing.B) {
	eachBatch(b, func(b *testing.B, records []*messages.Record) {
		c, f := must(codec.New(codec.Options{})), frameOf(records...)
		envelope := &messages.Envelope{Tree: f.Tree, Origin: f.Origin, Records: records}
		buffer := must(c.AppendFrame(nil, f))
		whole, table := slices.Clone(buffer), crc32.MakeTable(crc32.Castagnoli)
		race(b, len(whole), func() { buffer = must(c.AppendFrame(buffer[:0], f)) },
			rival{"binary-envelope", func() { buffer = must(c.Append(buffer[:0], binaryEnvelopes{}, f)) }},
			rival{"json-envelope", func() { buffer = must(c.Append(buffer[:0], codec.JSON{}, f)) }},
			rival{"envelope-of-structs", func() { buffer = must(codec.Protobuf{}.Append(buffer[:0], envelope)) }},
			rival{"floor", func() { crc32.Checksum(append(buffer[:0], whole...), table) }})
	})
}

// BenchmarkFrameZstd sets framing with zstd against zstd alone on the same tail.
func BenchmarkFrameZstd(b *testing.B) {
	eachBatch(b, func(b *testing.B, records []*messages.Record) {
		c, f := must(codec.New(codec.Options{MinCompressBytes: 1})), frameOf(records...)
		plain := must(c.AppendFrame(nil, f))
		tail := plain[32 : len(plain)-4]
		bare := must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false)))
		f.Compression = codec.CompressionZstd
		var buffer []byte
		race(b, len(tail), func() { buffer = must(c.AppendFrame(buffer[:0], f)) },
			rival{"bare-zstd", func() { buffer = bare.EncodeAll(tail, buffer[:0]) }})
	})
}

// BenchmarkFrameDictionary frames the half of a file that the dictionary has not
// seen, and reports the compression ratios with and without it.
func BenchmarkFrameDictionary(b *testing.B) {
	for _, name := range dataFiles {
		b.Run(name, func(b *testing.B) {
			c, id, unseen := trainedOnHalf(b, name)
			for _, n := range []int{1, 8, 100, 1000} {
				b.Run(fmt.Sprint(n), func(b *testing.B) {
					f := frameOf(unseen[:min(n, len(unseen))]...)
					f.Compression, f.DictionaryID = codec.CompressionZstdDictionary, id
					buffer := must(c.AppendFrame(nil, f))
					b.SetBytes(int64(header(buffer).InflatedBytes))
					b.ReportAllocs()
					for b.Loop() {
						buffer = must(c.AppendFrame(buffer[:0], f))
					}
					raw, plain, trained := tailSizes(b, c, id, unseen, n)
					b.ReportMetric(raw/plain, "plain-ratio")
					b.ReportMetric(raw/trained, "dictionary-ratio")
				})
			}
		})
	}
}

func BenchmarkDecodeFrame(b *testing.B) {
	for _, compression := range []codec.Compression{codec.CompressionNone, codec.CompressionZstd} {
		b.Run(compression.String(), func(b *testing.B) {
			eachBatch(b, func(b *testing.B, records []*messages.Record) {
				c, f := must(codec.New(codec.Options{})), frameOf(records...)
				f.Compression = compression
				data := must(c.AppendFrame(nil, f))
				b.SetBytes(int64(header(data).InflatedBytes))
				b.ReportAllocs()
				for b.Loop() {
					must(c.DecodeFrame(data, f))
				}
			})
		})
	}
}

func BenchmarkAppendRecord(b *testing.B) {
	r := put("user-00000000001", randomBytes(1, 256))
	var buffer []byte
	b.ReportAllocs()
	for b.Loop() {
		buffer = must(codec.AppendRecord(buffer[:0], r))
	}
}
