package codec_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// A failure prints its seed, which -rapid.seed plays again.

var someBytes = rapid.Custom(func(t *rapid.T) []byte {
	return append([]byte{}, bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "piece"), rapid.IntRange(1, 20).Draw(t, "repeats"))...)
})

// drawFrame returns a frame, and the records that should come out of it.
func drawFrame(t *rapid.T, maxMode messages.Mode) (*codec.Frame, []*messages.Record) {
	mode := messages.Mode(rapid.Int32Range(0, int32(maxMode)).Draw(t, "mode"))
	records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *messages.Record {
		return &messages.Record{
			Kind: messages.Record_Kind(rapid.Int32Range(0, 3).Draw(t, "kind")), Mode: mode,
			Key: someBytes.Draw(t, "key"), Value: someBytes.Draw(t, "value"), Delta: someBytes.Draw(t, "delta"),
			Time: rapid.Uint64().Draw(t, "time"), Origin: rapid.Uint64().Draw(t, "origin"), Deadline: rapid.Uint64().Draw(t, "deadline"),
			BatchId: rapid.Uint64().Draw(t, "batch"), Prepared: rapid.Bool().Draw(t, "prepared"),
		}
	}), 0, 6).Draw(t, "records")
	f := frameOf(records...)
	f.Tree, f.Origin = rapid.StringN(1, 10, -1).Draw(t, "tree"), rapid.StringN(1, 10, -1).Draw(t, "site")
	f.Mode, f.Position, f.BatchCount = mode, rapid.Uint64().Draw(t, "position"), int(rapid.Uint16().Draw(t, "batches"))
	for _, r := range records {
		if r.Kind == messages.Record_PUT && mode != lww && len(r.Delta) > 0 && !r.Prepared {
			r.Value = nil
		}
	}
	return f, records
}

func drawCompression(t *rapid.T, f *codec.Frame) {
	f.Compression, f.DictionaryID = rapid.SampledFrom([]codec.Compression{0, 1, 2, tagS2}).Draw(t, "compression"), 7
}

func TestRoundTripAfterAPrefix(t *testing.T) {
	c := fullCodec(codec.Options{MinCompressBytes: 1})
	var got codec.Frame
	rapid.Check(t, func(t *rapid.T) {
		f, records := drawFrame(t, register)
		drawCompression(t, f)
		prefix, room := someBytes.Draw(t, "prefix"), rapid.IntRange(0, 5000).Draw(t, "room")
		after := func(encode func(dst []byte) ([]byte, error)) []byte {
			dst := slices.Concat(prefix, bytes.Repeat([]byte{0xaa}, room))[:len(prefix)]
			out := must(encode(dst))
			if !bytes.Equal(dst, prefix) || !bytes.HasPrefix(out, prefix) {
				t.Fatal("the prefix changed")
			}
			return out[len(prefix):]
		}
		var r messages.Record
		for _, want := range records {
			same(t, codec.DecodeRecord(after(func(dst []byte) ([]byte, error) { return codec.AppendRecord(dst, want) }), &r), nil)
			same(t, &r, want)
		}
		for _, encoder := range []codec.Encoder{codec.JSON{}, binaryEnvelopes{}, codec.Protobuf{}} {
			same(t, c.Decode(after(func(dst []byte) ([]byte, error) { return c.Append(dst, encoder, f) }), encoder, &got), nil)
			same(t, []any{got.Tree, got.Origin, len(got.Records)}, []any{f.Tree, f.Origin, len(records)})
			for i, want := range records {
				same(t, got.Record(i, &r), nil)
				same(t, &r, want)
			}
		}
		same(t, []any{got.Version, got.Position, got.Mode, got.BatchCount}, []any{uint32(5), f.Position, f.Mode, f.BatchCount})
	})
}

func TestAVersion4ReaderRecoversEveryFieldOfADownStampedFrame(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	rapid.Check(t, func(t *rapid.T) {
		f, _ := drawFrame(t, lww)
		newer := must(c.AppendFrame(nil, f))
		older := bytes.Clone(newer)
		same(t, codec.DownStamp(older, 4), nil)
		f.Version = 4
		same(t, readVersion4(t, older), f)
		same(t, decode(t, c, older), f)
		same(t, older, must(c.AppendFrame(nil, f)))
		same(t, older[5:len(older)-4], newer[5:len(newer)-4])
	})
}

func TestNoFrameDecodesCutShortOrWithABitFlipped(t *testing.T) {
	c := fullCodec(codec.Options{MinCompressBytes: 1})
	rapid.Check(t, func(t *rapid.T) {
		f, _ := drawFrame(t, register)
		if drawCompression(t, f); f.Mode == lww && f.Compression == codec.CompressionNone {
			f.Version = rapid.Uint32Range(4, 5).Draw(t, "version")
		}
		data := must(c.AppendFrame(nil, f))
		var got codec.Frame
		for size := range data {
			if ok, err := c.DecodeFrame(data[:size], &got); ok || (err == nil) != (size < 32) {
				t.Fatalf("cut to %d bytes: %v, %v", size, ok, err)
			}
		}
		for bit := range 8 * len(data) {
			data[bit/8] ^= 1 << (bit % 8)
			if ok, err := c.DecodeFrame(data, &got); ok || (err == nil) != (bit < 32) {
				t.Fatalf("with bit %d flipped: %v, %v", bit, ok, err)
			}
			data[bit/8] ^= 1 << (bit % 8)
		}
	})
}
