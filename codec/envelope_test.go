package codec_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

var encoders = []codec.Encoder{codec.Protobuf{}, codec.JSON{}}

func unhex(parts ...string) []byte {
	return must(hex.DecodeString(strings.ReplaceAll(strings.Join(parts, ""), " ", "")))
}

// goldenRecord is put("ada", "hi").
const goldenRecord = "12 03 616461  1a 02 6869  31 00002a36fe9c9717  39 8877665544332211"

func envelopeOf(records ...*messages.Record) *messages.Envelope {
	return &messages.Envelope{Tree: "users", Origin: "east", Records: records}
}

func TestGoldenEnvelopes(t *testing.T) {
	e := envelopeOf(put("ada", []byte("hi")), &messages.Record{
		Kind: messages.Record_DELETE, Key: []byte("b"), Value: []byte{}, ValueHash: make([]byte, 32), Delta: []byte{0xff},
		Time: 1, Origin: 2, Deadline: 3, Mode: register, BatchId: 4, Prepared: true,
	})
	for encoder, golden := range map[codec.Encoder][]byte{
		codec.Protobuf{}: unhex("08 01  10 01  1a 05 7573657273  22 04 65617374  2a 1b", goldenRecord,
			"2a 54  08 01  12 01 62  1a 00  22 20", strings.Repeat("00", 32), "2a 01 ff  31 0100000000000000  39 0200000000000000",
			"41 0300000000000000  48 03  51 0400000000000000  58 01"),
		codec.JSON{}: []byte(`{"version":1,"minor_version":1,"tree":"users","origin":"east","records":[` +
			`{"key":"YWRh","value":"aGk=","time":"1700000000000000000","origin":"1234605616436508552"},` +
			`{"kind":1,"key":"Yg==","value":"","value_hash":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=","delta":"/w==",` +
			`"time":"1","origin":"2","deadline":"3","mode":3,"batch_id":"4","prepared":true}]}`),
	} {
		same(t, must(encoder.Append(nil, e)), golden)
		same(t, must(encoder.Decode(golden)).Records, e.Records)
	}
}

func TestEnvelopeRules(t *testing.T) {
	for _, encoder := range encoders {
		run := func(name string, test func(t *testing.T)) { t.Run(encoder.ContentType()+"/"+name, test) }
		versioned := func(version uint32) []byte {
			return must(encoder.Append(nil, &messages.Envelope{Version: version, MinorVersion: 99, Tree: "t", Origin: "o"}))
		}
		run("version 0 is stamped", func(t *testing.T) {
			e := envelopeOf()
			got := must(encoder.Decode(must(encoder.Append(nil, e))))
			same(t, []uint32{got.Version, got.MinorVersion, encoder.Version(), e.Version}, []uint32{1, 1, 1, 0})
		})
		run("an equal version is accepted, whatever its minor", func(t *testing.T) {
			same(t, must(encoder.Decode(versioned(1))).MinorVersion, uint32(99))
		})
		run("a newer version goes out as given, and is refused", func(t *testing.T) {
			data := versioned(42)
			_, err := encoder.Decode(data)
			refused(t, err, codec.ErrUnsupported, "version 42")
			_, err = encoder.Decode(data[:len(data)-1])
			refused(t, err, codec.ErrUnsupported, "version 42")
		})
		run("empty names are refused", func(t *testing.T) {
			for says, e := range map[string]*messages.Envelope{"tree's": {Origin: "o"}, "origin's": {Tree: "t"}, "empty": nil} {
				out, err := encoder.Append([]byte("prefix"), e)
				refused(t, err, codec.ErrMalformed, says)
				same(t, string(out), "prefix")
			}
		})
		run("a bad record is refused", func(t *testing.T) {
			_, err := encoder.Append(nil, envelopeOf(put("a", []byte{}), put("b", nil)))
			refused(t, err, codec.ErrMalformed, "record 1")
		})
		run("a keep-alive decodes to an empty list", func(t *testing.T) {
			same(t, must(encoder.Decode(versioned(0))).Records, []*messages.Record{})
		})
		run("nothing is refused", func(t *testing.T) {
			_, err := encoder.Decode(nil)
			refused(t, err, codec.ErrMalformed, "0 bytes")
		})
		run("malformed bytes are refused with the cause", func(t *testing.T) {
			data := versioned(1)
			_, err := encoder.Decode(data[:len(data)-2])
			refused(t, err, codec.ErrMalformed)
			if !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, proto.Error) {
				t.Errorf("%v has lost its cause", err)
			}
		})
		run("a batch is at most 4 MiB", func(t *testing.T) {
			_, err := encoder.Append(nil, envelopeOf(put("k", make([]byte, codec.MaxBatchBytes))))
			refused(t, err, codec.ErrTooLarge, "4194304")
		})
	}
}

func TestEnvelopesFromOtherWriters(t *testing.T) {
	binary, text := codec.Protobuf{}, codec.JSON{}
	// Version 0, and a field of a later release.
	same(t, must(binary.Decode(unhex("1a 01 74  22 01 6f  78 05"))).Tree, "t")
	same(t, must(text.Decode([]byte(`{"tree":"t","origin":"o","later":[1]}`))).Tree, "t")

	_, err := binary.Decode(unhex("08 01  22 01 6f"))
	refused(t, err, codec.ErrMalformed, "tree's name")
	_, err = binary.Decode(unhex("08 01  1a 01 74  22 01 6f  2a 02 0809"))
	refused(t, err, codec.ErrUnsupported, "byte 8", "record 0", "kind 9")
	_, err = binary.Decode(unhex("08 01  1a 01 74  22 7f 6f"))
	refused(t, err, codec.ErrMalformed, "byte 5")
	_, err = text.Decode([]byte(`{"tree":"t","origin":"o","records":[{"kind":9}]}`))
	refused(t, err, codec.ErrUnsupported, "kind 9")
}

func TestAFloodOfTinyRecordsIsRefusedBeforeTheyAreAllocated(t *testing.T) {
	const records = 300_000
	for encoder, data := range map[codec.Encoder][]byte{
		codec.Protobuf{}: slices.Concat(unhex("1a 01 74  22 01 6f"), bytes.Repeat(unhex("2a 02 0801"), records)),
		codec.JSON{}:     []byte(`{"tree":"t","origin":"o","records":[{"kind":1}` + strings.Repeat(`,{"kind":1}`, records-1) + `]}`),
	} {
		var err error
		if allocated := allocatedBy(func() { _, err = encoder.Decode(data) }); allocated > len(data) {
			t.Errorf("%s took %d bytes", encoder.ContentType(), allocated)
		}
		refused(t, err, codec.ErrTooLarge, "300000")
	}
}

func TestBinaryEnvelopeIsSmallerThanJSON(t *testing.T) {
	e := envelopeOf(dataset(t, "random")[:100]...)
	binary, text := must(codec.Protobuf{}.Append(nil, e)), must(codec.JSON{}.Append(nil, e))
	if len(binary) > len(text)*3/4 {
		t.Errorf("binary has %d bytes, and JSON %d", len(binary), len(text))
	}
}

// tagged is a host's encoder that only serializes, and knows none of the rules.
type tagged struct{ tag string }

var errNoTag = errors.New("no tag")

func (tagged) ContentType() string { return "application/x-tagged" }
func (tagged) Version() uint32     { return 3 }

func (e tagged) Append(dst []byte, envelope *messages.Envelope) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(append(dst, e.tag...), envelope)
}

func (e tagged) Decode(data []byte) (*messages.Envelope, error) {
	data, ok := bytes.CutPrefix(data, []byte(e.tag))
	if !ok {
		return nil, errNoTag
	}
	envelope := &messages.Envelope{}
	return envelope, proto.Unmarshal(data, envelope)
}

func TestEncoderFor(t *testing.T) {
	own := tagged{"tag"}
	for contentType, want := range map[string]codec.Encoder{
		"": codec.Protobuf{}, "application/x-heliograph+protobuf": codec.Protobuf{},
		"application/x-heliograph+json": codec.JSON{}, "application/x-tagged": own,
	} {
		if got := must(codec.EncoderFor(contentType, nil, own)); got != want {
			t.Errorf("%q gives %T", contentType, got)
		}
	}
	_, err := codec.EncoderFor("text/html", own)
	refused(t, err, codec.ErrUnsupported, `"text/html"`)
}

func TestALinkSendsEnvelopesUnlessItsEncoderIsTheDefaultAndTakesBoth(t *testing.T) {
	c := must(codec.New(codec.Options{}))
	f := frameOf(&messages.Record{Key: []byte("k"), Delta: []byte("d"), Mode: set})
	f.Mode = set
	frame := must(c.AppendFrame(nil, f))
	for encoder, sendsFrames := range map[codec.Encoder]bool{nil: true, codec.Protobuf{}: true, codec.JSON{}: false, tagged{"tag"}: false} {
		sent := must(c.Append(nil, encoder, f))
		same(t, bytes.Equal(sent, frame), sendsFrames)
		for _, payload := range [][]byte{sent, frame} {
			var got codec.Frame
			same(t, c.Decode(payload, encoder, &got), nil)
			same(t, got.Version == 5, bytes.Equal(payload, frame))
			got.Version = 0
			same(t, &got, f)
		}
	}
	var got codec.Frame
	same(t, c.Decode(must(codec.Protobuf{}.Append(nil, envelopeOf())), nil, &got), nil)
	same(t, &got, frameOf())
}

func TestAHostsEncoderIsHeldToTheRules(t *testing.T) {
	c, own := must(codec.New(codec.Options{MaxInflatedBytes: 1000})), tagged{"tag"}
	same(t, must(own.Decode(must(c.Append(nil, own, frameOf())))).Version, uint32(3))
	_, err := c.Append(nil, own, &codec.Frame{Tree: "t"})
	refused(t, err, codec.ErrMalformed, "origin's name")
	_, err = c.Append(nil, tagged{"HLGF"}, frameOf(put("k", make([]byte, 32))))
	refused(t, err, codec.ErrMalformed, "taken for a frame")

	var f codec.Frame
	receive := func(e *messages.Envelope) error { return c.Decode(must(own.Append(nil, e)), own, &f) }
	same(t, receive(&messages.Envelope{Version: 2, Tree: "t", Origin: "o"}), nil)
	refused(t, receive(&messages.Envelope{Version: 4}), codec.ErrUnsupported, "version 4")
	refused(t, receive(envelopeOf(put("k", nil))), codec.ErrMalformed, "record 0")
	refused(t, receive(envelopeOf(put("k", []byte{}), &messages.Record{Mode: set})), codec.ErrMalformed, "mode 2")
	refused(t, receive(envelopeOf(put("k", make([]byte, 1000)))), codec.ErrTooLarge, "1000")
	refused(t, c.Decode(nil, own, &f), codec.ErrMalformed, "0 bytes")
	err = c.Decode([]byte("junk"), own, &f)
	refused(t, err, codec.ErrMalformed)
	refused(t, err, errNoTag)
}
