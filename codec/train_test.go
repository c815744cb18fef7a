package codec_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// trainedOnHalf returns a codec that holds a dictionary trained on every other
// record of a file, and the records that it has not seen. The codec compresses
// even short tails, which gives plain zstd its best chance.
func trainedOnHalf(t testing.TB, name string) (c *codec.Codec, id uint32, unseen []*messages.Record) {
	var seen []*messages.Record
	for pair := range slices.Chunk(dataset(t, name), 2) {
		seen, unseen = append(seen, pair[0]), append(unseen, pair[1:]...)
	}
	d, ok := must(codec.New(codec.Options{})).Train(frameOf(seen...))
	if !ok {
		t.Fatal("training kept no dictionary")
	}
	return must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{d}, MinCompressBytes: 1})), d.ID(), unseen
}

// tailSizes sums the tails of frames of n records: raw, with zstd, and with the dictionary.
func tailSizes(t testing.TB, c *codec.Codec, id uint32, records []*messages.Record, n int) (raw, plain, trained float64) {
	for batch := range slices.Chunk(records, n) {
		f := frameOf(batch...)
		size := func(compression codec.Compression) float64 {
			f.Compression, f.DictionaryID = compression, id
			data := must(c.AppendFrame(nil, f))
			if !slices.EqualFunc(decode(t, c, data).Records, f.Records, bytes.Equal) {
				t.Fatalf("%v changed the records", compression)
			}
			return float64(header(data).TailBytes)
		}
		raw += size(codec.CompressionNone)
		plain += size(codec.CompressionZstd)
		trained += size(codec.CompressionZstdDictionary)
	}
	return raw, plain, trained
}

func TestTrainedDictionaryOnUnseenRecords(t *testing.T) {
	skipUnderRace(t)
	for _, name := range dataFiles {
		t.Run(name, func(t *testing.T) {
			c, id, unseen := trainedOnHalf(t, name)
			for _, row := range []struct {
				records int
				atMost  float64
			}{{1, 0.60}, {8, 0.90}, {100, 1.02}} {
				raw, plain, trained := tailSizes(t, c, id, unseen[:800], row.records)
				t.Logf("%d records: ratio %.1f, and %.1f with the dictionary: %.0f%% of the size", row.records, raw/plain, raw/trained, 100*trained/plain)
				if trained > plain*row.atMost {
					t.Errorf("want at most %.0f%%", 100*row.atMost)
				}
			}
		})
	}
}

func profiles(n int) *codec.Frame {
	var records []*messages.Record
	for i := range n {
		records = append(records, put(fmt.Sprint("user", i), fmt.Appendf(nil,
			`{"name":"user %d","plan":"standard","newsletter":%t,"address":{"street":"%d Station Road","country":"New Zealand"}}`, i*7919, i%3 == 0, i)))
	}
	return frameOf(records...)
}

func TestTrainingKeepsOnlyWhatPays(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	// What the even records share is of no use to the odd ones, on which it is tried.
	misleading := profiles(200)
	for i := 1; i < 200; i += 2 {
		misleading.Records[i] = randomBytes(byte(i), 1000)
	}
	for name, sample := range map[string]*codec.Frame{
		"no records":      frameOf(),
		"too few":         profiles(15),
		"random values":   frameOf(dataset(t, "random")[:200]...),
		"only on its own": misleading,
	} {
		if _, ok := c.Train(sample); ok {
			t.Errorf("%s: a dictionary was kept", name)
		}
	}
}

func TestOffer(t *testing.T) {
	trained, ok := must(codec.New(codec.Options{})).Train(profiles(200))
	if !ok {
		t.Fatal("training kept no dictionary")
	}
	offer := trained.Offer()
	fingerprint := fnv1a(offer.Data)
	same(t, offer.Fingerprint, fingerprint)
	same(t, offer.Id, (uint32(fingerprint>>32)^uint32(fingerprint))|0x80000000)
	if len(offer.Data) > 33<<10 {
		t.Errorf("the dictionary has %d bytes", len(offer.Data))
	}

	sender := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{trained}}))
	receiver := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{must(codec.AcceptOffer(offer))}}))
	f := profiles(1)
	f.Version, f.DictionaryID = 5, trained.ID()
	f.Compression = codec.NegotiateDictionary(trained, receiver.Acknowledge(nil, nil)).Compression()
	same(t, f.Compression, codec.CompressionZstdDictionary)
	same(t, decode(t, receiver, must(sender.AppendFrame(nil, f))), f)

	offer.Id = 7
	_, err := codec.AcceptOffer(offer)
	refused(t, err, codec.ErrMalformed, "id 7")
	offer = trained.Offer()
	offer.Data[len(offer.Data)-1]++
	_, err = codec.AcceptOffer(offer)
	refused(t, err, codec.ErrMalformed, "fingerprint")
	_, err = codec.AcceptOffer(nil)
	refused(t, err, codec.ErrMalformed)
}

// Users choose the samples, so the dullest of them must not break the trainer.
func TestTrainingOnOddSamples(t *testing.T) {
	skipUnderRace(t)
	c := must(codec.New(codec.Options{}))
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), 0, 40), 1, 4).Draw(t, "pieces")
		record := rapid.Custom(func(t *rapid.T) []byte {
			return bytes.Repeat(slices.Concat(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3).Draw(t, "parts")...), rapid.IntRange(1, 4).Draw(t, "repeats"))
		})
		f := with(frameOf(), func(f *codec.Frame) { f.Records = rapid.SliceOfN(record, 16, 24).Draw(t, "records") })
		if d, ok := c.Train(f); ok {
			c := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{d}}))
			f.Compression, f.DictionaryID = codec.CompressionZstdDictionary, d.ID()
			if !slices.EqualFunc(decode(t, c, must(c.AppendFrame(nil, f))).Records, f.Records, bytes.Equal) {
				t.Fatal("the records changed")
			}
		}
	})
}
