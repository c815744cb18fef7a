package codec_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// goldenFrame has its tree's name at byte 32, its origin's at 41, its record at 49
// and its checksum at 80.
func goldenFrame(version, packed, checksum string) []byte {
	return unhex("484c4746", version, "010000  3ccc3f1e60981521  2c01000000000000  00000000", packed,
		"05000000 7573657273  04000000 65617374  1b000000", goldenRecord, checksum)
}

var goldenV5, goldenV4 = goldenFrame("05", "0100 00 00", "ea992445"), goldenFrame("04", "010000 00", "d2a7ac28")

func TestGoldenFrames(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	for _, row := range []struct {
		version uint32
		mode    messages.Mode
		golden  []byte
	}{{5, lww, goldenV5}, {5, set, goldenFrame("05", "0100 02 00", "89033183")}, {4, lww, goldenV4}} {
		f := frameOf(put("ada", []byte("hi")))
		f.Version, f.Mode, f.Position, f.BatchCount = row.version, row.mode, 300, 1
		same(t, must(c.AppendFrame(nil, f)), row.golden)
		same(t, decode(t, c, row.golden), f)
		same(t, header(row.golden), codec.Header{
			Version: row.version, RecordCount: 1, OriginHash: fnv1a([]byte("east")), Position: 300,
			BatchCount: 1, Mode: row.mode, TailBytes: 48, InflatedBytes: 48,
		})
	}
}

func TestNotAFrameIsNoError(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	for _, data := range [][]byte{nil, goldenV5[:31], patched(goldenV5, 3, 'X')} {
		f := frameOf(put("k", []byte{}))
		if ok, err := c.DecodeFrame(data, f); ok || err != nil || len(f.Records) != 1 {
			t.Errorf("%x gives %v, %v", data, ok, err)
		}
		refused(t, codec.DownStamp(data, 4), codec.ErrMalformed, "not a frame")
	}
}

func TestBrokenFrames(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	flipped := bytes.Clone(goldenV5)
	flipped[60] ^= 1
	junk := zstdFrame(goldenV5, 48, []byte("junk"))
	for name, row := range map[string]struct {
		data  []byte
		class error
		says  string
	}{
		"version 6":          {patched(goldenV5, 4, 6), codec.ErrUnsupported, "byte 4: unsupported: wire version 6"},
		"version 3":          {patched(goldenV5, 4, 3), codec.ErrUnsupported, "wire version 3"},
		"version 6, cut":     {patched(goldenV5, 4, 6)[:32], codec.ErrUnsupported, "wire version 6"},
		"header alone":       {goldenV5[:32], codec.ErrMalformed, "byte 32"},
		"no tail":            {withChecksum(goldenV5[:32]), codec.ErrMalformed, "tail of 0 bytes"},
		"cut in a record":    {goldenV5[:70], codec.ErrMalformed, "byte 49: malformed: record 0 of 1 claims 27 bytes, and 13 remain"},
		"bad checksum":       {flipped, codec.ErrMalformed, "byte 80: malformed: the checksum is 452499ea"},
		"count cannot fit":   {patched(goldenV5, 5, 0xff, 0xff, 0xff), codec.ErrMalformed, "16777215 records"},
		"count too high":     {patched(goldenV5, 5, 2), codec.ErrMalformed, "byte 80: malformed: the tail ends before the length of record 1"},
		"count too low":      {patched(goldenV5, 5, 0), codec.ErrMalformed, "byte 49: malformed: 31 bytes are left over"},
		"another origin":     {patched(goldenV5, 45, 'w', 'e'), codec.ErrMalformed, `byte 8: malformed: the origin's hash is 211598601e3fcc3c, but "west"`},
		"later mode":         {patched(goldenV5, 30, 4), codec.ErrUnsupported, "byte 30: unsupported: mode 4"},
		"reserved tag":       {patched(goldenV5, 31, 3), codec.ErrUnsupported, "tag 3"},
		"unregistered tag":   {patched(goldenV5, 31, 0x80), codec.ErrUnsupported, "tag 128"},
		"dictionary 0":       {patched(goldenV5, 31, 2), codec.ErrMalformed, "dictionary id 0"},
		"name cannot fit":    {patched(goldenV5, 32, 0xff, 0xff, 0xff, 0xff), codec.ErrMalformed, "byte 32: malformed: the tree's name claims 4294967295"},
		"name is not text":   {patched(goldenV5, 36, 0xff), codec.ErrMalformed, "UTF-8"},
		"empty name":         {withChecksum(slices.Concat(goldenV5[:32], uint32Bytes(0), goldenV5[41:80])), codec.ErrMalformed, "empty"},
		"long name":          {withChecksum(slices.Concat(goldenV5[:32], uint32Bytes(4097), make([]byte, 4097), goldenV5[41:80])), codec.ErrTooLarge, "4097"},
		"record cannot fit":  {patched(goldenV5, 49, 28), codec.ErrMalformed, "claims 28"},
		"block is not zstd":  {junk, codec.ErrMalformed, "byte 40"},
		"block cannot fit":   {patched(junk, 36, 5), codec.ErrMalformed, "byte 36: malformed: the compressed block claims 5"},
		"bytes after block":  {patched(junk, 36, 3), codec.ErrMalformed, "left over"},
		"no block lengths":   {withChecksum(junk[:34]), codec.ErrMalformed, "byte 32"},
		"header before tail": {patched(junk, 30, 9), codec.ErrUnsupported, "mode 9"},
		"count before block": {patched(junk, 5, 11), codec.ErrMalformed, "11 records"},
	} {
		t.Run(name, func(t *testing.T) {
			f := frameOf(put("stale", []byte{}))
			ok, err := c.DecodeFrame(row.data, f)
			refused(t, err, row.class, row.says)
			if ok || len(f.Records) > 0 {
				t.Errorf("got %v and %d records", ok, len(f.Records))
			}
			refused(t, c.Decode(row.data, nil, f), row.class, row.says)
		})
	}
}

func TestWhatMayBeFramed(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	half := make([]byte, codec.MaxBatchBytes/2)
	for name, row := range map[string]struct {
		frame codec.Frame
		class error
		says  string
	}{
		"no records":        {frame: codec.Frame{Version: 5}},
		"a full batch":      {frame: codec.Frame{Version: 5, Records: [][]byte{half, half}}},
		"a 3-byte count":    {frame: codec.Frame{Version: 5, Records: slices.Repeat([][]byte{{}}, 0x010203)}},
		"most batches in 5": {frame: codec.Frame{Version: 5, BatchCount: 1<<16 - 1, Mode: register}},
		"most batches in 4": {frame: codec.Frame{Version: 4, BatchCount: 1<<24 - 1}},
		"one byte over":     {codec.Frame{Records: [][]byte{half, half, {0}}}, codec.ErrTooLarge, "4194305"},
		"batches over in 5": {codec.Frame{BatchCount: 1 << 16}, codec.ErrTooLarge, "65536"},
		"batches over in 4": {codec.Frame{Version: 4, BatchCount: 1 << 24}, codec.ErrTooLarge, "16777216"},
		"negative batches":  {codec.Frame{BatchCount: -1}, codec.ErrMalformed, "-1"},
		"version 3":         {codec.Frame{Version: 3}, codec.ErrUnsupported, "version 3"},
		"version 261":       {codec.Frame{Version: 261}, codec.ErrUnsupported, "version 261"},
		"CRDT in 4":         {codec.Frame{Version: 4, Mode: counter}, codec.ErrUnsupported, "mode 1"},
		"compressed in 4":   {codec.Frame{Version: 4, Compression: codec.CompressionZstd}, codec.ErrUnsupported, "tag 1"},
		"later mode":        {codec.Frame{Mode: 4}, codec.ErrUnsupported, "mode 4"},
		"unknown tag":       {codec.Frame{Compression: 0x81}, codec.ErrUnsupported, "tag 129"},
		"no dictionary":     {codec.Frame{Compression: codec.CompressionZstdDictionary, DictionaryID: 7}, codec.ErrUnknownDictionary, "7"},
	} {
		t.Run(name, func(t *testing.T) {
			row.frame.Tree, row.frame.Origin = "t", "o"
			out, err := c.AppendFrame([]byte("prefix"), &row.frame)
			if row.class != nil {
				refused(t, err, row.class, row.says)
				same(t, string(out), "prefix")
				return
			}
			same(t, err, nil)
			got := decode(t, c, out[len("prefix"):])
			same(t, slices.EqualFunc(got.Records, row.frame.Records, bytes.Equal), true)
			got.Records, row.frame.Records = nil, nil
			same(t, *got, row.frame)
		})
	}
	_, err := c.AppendFrame(nil, &codec.Frame{Origin: "o"})
	refused(t, err, codec.ErrMalformed, "tree's name")
	_, err = c.AppendFrame(nil, &codec.Frame{Tree: "t", Origin: strings.Repeat("o", 4097)})
	refused(t, err, codec.ErrTooLarge, "4097")
}

func TestTheHeadersModeWins(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	// Alone, the first would be an lww put with no value.
	f := &codec.Frame{Tree: "t", Origin: "o", Mode: set, Records: [][]byte{unhex("2a 01 64"), unhex("2a 01 64  48 01")}}
	got := decode(t, c, must(c.AppendFrame(nil, f)))
	var r messages.Record
	for i := range got.Records {
		same(t, got.Record(i, &r), nil)
		same(t, &r, &messages.Record{Delta: []byte("d"), Mode: set})
	}
	got.Mode = lww
	refused(t, got.Record(1, &r), codec.ErrMalformed, "record 1", "neither")
	refused(t, got.Record(2, &r), codec.ErrMalformed, "record 2")
}

func TestAnUncompressedFrameDecodesToSlicesOfItself(t *testing.T) {
	data := bytes.Clone(goldenV5)
	record := decode(t, must(codec.New(codec.Options{})), data).Records[0]
	if &record[0] != &data[53] || cap(record) != len(record) {
		t.Error("the record is not just its own bytes of the input")
	}
}

func TestFramesAllocateNothing(t *testing.T) {
	c := must(codec.New(codec.Options{Dictionaries: codec.Dictionaries{rawDictionary(7)}}))
	for _, n := range []int{1, 8, 100, 1000} {
		for _, f := range []*codec.Frame{profiles(n), frameOf(dataset(t, "random")[:n]...)} {
			var buffer []byte
			for _, f.Compression = range []codec.Compression{codec.CompressionZstdDictionary, codec.CompressionZstd, codec.CompressionNone} {
				f.DictionaryID = 7
				allocatesNothing(t, fmt.Sprintf("%d records, %v", n, f.Compression), func() { buffer = must(c.AppendFrame(buffer[:0], f)) })
			}
			var got codec.Frame
			allocatesNothing(t, "decoding", func() { must(c.DecodeFrame(buffer, &got)) })
		}
	}
}

// readVersion4 knows only the published layout, and uses nothing of package codec's but
// the struct to fill.
func readVersion4(t fataler, data []byte) *codec.Frame {
	t.Helper()
	le := binary.LittleEndian
	body := data[:len(data)-4]
	same(t, string(body[:4]), "HLGF")
	same(t, le.Uint32(data[len(body):]), crc32.Checksum(body, crc32.MakeTable(0x82f63b78)))
	tail := body[32:]
	next := func() []byte {
		item := tail[4 : 4+le.Uint32(tail)]
		tail = tail[4+len(item):]
		return item
	}
	f := &codec.Frame{
		Version: uint32(body[4]), Position: le.Uint64(body[16:]), DictionaryID: le.Uint32(body[24:]),
		BatchCount: int(body[28]) | int(body[29])<<8 | int(body[30])<<16, Compression: codec.Compression(body[31]),
		Tree: string(next()), Origin: string(next()), Records: [][]byte{},
	}
	for range int(body[5]) | int(body[6])<<8 | int(body[7])<<16 {
		f.Records = append(f.Records, next())
	}
	same(t, le.Uint64(body[8:]), fnv1a([]byte(f.Origin)))
	same(t, len(tail), 0)
	return f
}

func TestDownStamp(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	data := bytes.Clone(goldenV5)
	for _, step := range []struct {
		version uint32
		want    []byte
	}{{6, goldenV5}, {5, goldenV5}, {4, goldenV4}, {5, goldenV4}} {
		same(t, codec.DownStamp(data, step.version), nil)
		same(t, data, step.want)
	}

	compressed := must(c.AppendFrame(nil, with(profiles(20), func(f *codec.Frame) { f.Compression = codec.CompressionZstd })))
	for says, frame := range map[string][]byte{"mode 3": patched(goldenV5, 30, 3), "tag 1": compressed} {
		before := bytes.Clone(frame)
		refused(t, codec.DownStamp(frame, 4), codec.ErrUnsupported, says)
		same(t, frame, before)
	}
	refused(t, codec.DownStamp(data, 3), codec.ErrUnsupported, "version 3")
	damaged := bytes.Clone(goldenV5)
	damaged[60]++
	refused(t, codec.DownStamp(damaged, 4), codec.ErrMalformed, "checksum")
}

func TestACodecHeldAtVersion4SendsAcceptsAndAdvertisesNoMore(t *testing.T) {
	c := must(codec.New(codec.Options{Versions: codec.VersionPolicy{Current: 4}}))
	same(t, header(must(c.AppendFrame(nil, frameOf()))).Version, uint32(4))
	_, err := c.AppendFrame(nil, with(frameOf(), func(f *codec.Frame) { f.Version = 5 }))
	refused(t, err, codec.ErrUnsupported, "version 5")
	same(t, decode(t, c, goldenV4).Tree, "users")
	_, err = c.DecodeFrame(goldenV5, &codec.Frame{})
	refused(t, err, codec.ErrUnsupported, "version 5")
	same(t, c.Acknowledge(nil, nil).GetWireVersion(), uint32(4))
}
