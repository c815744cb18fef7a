package codec_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// zstdWorkingBytes is a new decoder with the largest window that is allowed.
const zstdWorkingBytes = 12 << 20

// decodes says whether decode succeeded. It must stay within a budget of memory,
// and fail only with one of the three classes.
func decodes(t *testing.T, budget int, decode func() error) bool {
	t.Helper()
	var err error
	if allocated := allocatedBy(func() { err = decode() }); allocated > budget {
		t.Fatalf("decoding took %d bytes, and may take %d", allocated, budget)
	}
	if err != nil && classes(err) != 1 {
		t.Fatalf("%q is of %d classes", err, classes(err))
	}
	return err == nil
}

func FuzzRecord(f *testing.F) {
	f.Add(unhex(goldenRecord))
	f.Add(unhex("08 01  2a 01 ff  48 03  51 0400000000000000  58 01  78 05"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r, again messages.Record
		if decodes(t, 1<<20+8*len(data), func() error { return codec.DecodeRecord(data, &r) }) {
			encoded := must(codec.AppendRecord(nil, &r))
			same(t, codec.DecodeRecord(encoded, &again), nil)
			same(t, bytes.Equal(must(codec.AppendRecord(nil, &again)), encoded), true)
		}
	})
}

// FuzzFrame gives each input a good checksum too, or few would get past it.
func FuzzFrame(f *testing.F) {
	const ceiling = 256 << 10
	c := fullCodec(codec.Options{MaxInflatedBytes: ceiling})
	f.Add(goldenV4[:len(goldenV4)-4])
	for _, compression := range []codec.Compression{0, 1, 2, tagS2} {
		data := must(c.AppendFrame(nil, with(profiles(4), func(f *codec.Frame) { f.Compression, f.DictionaryID = compression, 7 })))
		f.Add(data[:len(data)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var frame codec.Frame
		if decodes(t, 2*ceiling+zstdWorkingBytes, func() error { return c.Decode(withChecksum(body), nil, &frame) }) {
			frame.Compression = codec.CompressionNone
			again := decode(t, c, must(c.AppendFrame(nil, &frame)))
			same(t, slices.EqualFunc(again.Records, frame.Records, bytes.Equal), true)
		}
		if _, err := c.DecodeFrame(body, &frame); err != nil && classes(err) != 1 {
			t.Fatalf("%q is of %d classes", err, classes(err))
		}
	})
}

func FuzzProtobufEnvelope(f *testing.F) { fuzzEnvelope(f, codec.Protobuf{}) }
func FuzzJSONEnvelope(f *testing.F)     { fuzzEnvelope(f, codec.JSON{}) }

func fuzzEnvelope(f *testing.F, encoder codec.Encoder) {
	f.Add(must(encoder.Append(nil, envelopeOf())))
	f.Add(must(encoder.Append(nil, envelopeOf(put("k", []byte("v")), &messages.Record{Mode: set, Delta: []byte{1}, BatchId: 2, Prepared: true}))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var e *messages.Envelope
		if decodes(t, 1<<20+100*len(data), func() (err error) { e, err = encoder.Decode(data); return err }) {
			again := must(encoder.Decode(must(encoder.Append(nil, e))))
			same(t, again.Tree == e.Tree && again.Origin == e.Origin && len(again.Records) == len(e.Records), true)
		}
	})
}

// FuzzDictionary matters because an offer's bytes come from a peer.
func FuzzDictionary(f *testing.F) {
	trained, ok := must(codec.New(codec.Options{})).Train(profiles(40))
	if !ok {
		f.Fatal("training kept no dictionary")
	}
	f.Add(trained.Offer().Data)
	f.Add([]byte(`"plan":"standard"`))
	frame := with(profiles(2), func(f *codec.Frame) { f.Compression, f.DictionaryID = codec.CompressionZstdDictionary, 7 })
	f.Fuzz(func(t *testing.T, data []byte) {
		var d *codec.Dictionary
		if decodes(t, 1<<20+4*len(data), func() (err error) { d, err = codec.NewDictionary(7, data); return err }) {
			c := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{d}}))
			same(t, slices.EqualFunc(decode(t, c, must(c.AppendFrame(nil, frame))).Records, frame.Records, bytes.Equal), true)
		}
	})
}
