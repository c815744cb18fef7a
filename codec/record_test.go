package codec_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestValueIsDroppedExactlyWhenTheDeltaReplacesIt(t *testing.T) {
	dropped := 0
	for kind := range messages.Record_COMMIT + 1 {
		for _, mode := range []messages.Mode{lww, counter, set, register} {
			for _, delta := range [][]byte{nil, []byte("d")} {
				for _, prepared := range []bool{false, true} {
					r := &messages.Record{Kind: kind, Key: []byte("k"), Value: []byte("v"), Delta: delta, Mode: mode, Prepared: prepared}
					want := proto.CloneOf(r)
					if kind == messages.Record_PUT && mode != lww && delta != nil && !prepared {
						want.Value = nil
						dropped++
					}
					var got messages.Record
					same(t, codec.DecodeRecord(must(codec.AppendRecord(nil, r)), &got), nil)
					same(t, &got, want)
					for _, encoder := range encoders {
						e := &messages.Envelope{Tree: "t", Origin: "o", Records: []*messages.Record{r}}
						same(t, must(encoder.Decode(must(encoder.Append(nil, e)))).Records[0], want)
						same(t, e.Records[0].Value, []byte("v"))
					}
				}
			}
		}
	}
	same(t, dropped, 3)
}

// This fails when Record gains a field that dropping the value would lose.
func TestDroppingTheValueKeepsEveryOtherField(t *testing.T) {
	r := &messages.Record{
		Key: []byte("k"), Value: []byte("v"), ValueHash: make([]byte, 32), Delta: []byte("d"),
		Time: 1, Origin: 2, Deadline: 3, Mode: set, BatchId: 4, Touched: 5, ValueBytes: 6, Leased: true,
	}
	var got messages.Record
	same(t, codec.DecodeRecord(must(codec.AppendRecord(nil, r)), &got), nil)
	var absent []protoreflect.Name
	fields := got.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if !got.ProtoReflect().Has(fields.Get(i)) {
			absent = append(absent, fields.Get(i).Name())
		}
	}
	same(t, absent, []protoreflect.Name{"kind", "value", "prepared"})
}

func TestRecordRules(t *testing.T) {
	for name, row := range map[string]struct {
		record *messages.Record
		class  error
		says   string
	}{
		"empty value":       {record: &messages.Record{Value: []byte{}}},
		"hash alone":        {record: &messages.Record{ValueHash: make([]byte, 32)}},
		"delete":            {record: &messages.Record{Kind: messages.Record_DELETE}},
		"commit":            {record: &messages.Record{Kind: messages.Record_COMMIT, BatchId: 9}},
		"delta alone":       {record: &messages.Record{Mode: counter, Delta: []byte{1}}},
		"no value nor hash": {&messages.Record{Key: []byte("k")}, codec.ErrMalformed, "neither"},
		"lww delta alone":   {&messages.Record{Delta: []byte{1}}, codec.ErrMalformed, "neither"},
		"short hash":        {&messages.Record{ValueHash: make([]byte, 31)}, codec.ErrMalformed, "31"},
		"later kind":        {&messages.Record{Kind: 5}, codec.ErrUnsupported, "kind 5"},
		"later mode":        {&messages.Record{Mode: 4}, codec.ErrUnsupported, "mode 4"},
		"negative mode":     {&messages.Record{Mode: -1}, codec.ErrUnsupported, "mode -1"},
	} {
		t.Run(name, func(t *testing.T) {
			out, encodeErr := codec.AppendRecord([]byte("prefix"), row.record)
			var got messages.Record
			decodeErr := codec.DecodeRecord(must(proto.Marshal(row.record)), &got)
			if row.class != nil {
				refused(t, encodeErr, row.class, row.says)
				refused(t, decodeErr, row.class, row.says)
				same(t, string(out), "prefix")
				return
			}
			same(t, []error{encodeErr, decodeErr}, []error{nil, nil})
			same(t, out, append([]byte("prefix"), must(proto.Marshal(row.record))...))
			same(t, &got, row.record)
		})
	}
	_, err := codec.AppendRecord(nil, nil)
	refused(t, err, codec.ErrMalformed)
	refused(t, codec.DecodeRecord([]byte{0x12, 0x05, 'k'}, &messages.Record{}), codec.ErrMalformed)
}

func TestDecodeRecordSkipsUnknownFieldsAndForgetsTheLastRecord(t *testing.T) {
	data := slices.Concat([]byte{0xa2, 0x06, 2, 'h', 'i'}, must(codec.AppendRecord(nil, put("k", []byte("v")))))
	r := messages.Record{Prepared: true, Delta: []byte("old")}
	same(t, codec.DecodeRecord(data, &r), nil)
	same(t, fmt.Sprintf("%s %s %v %v", r.Key, r.Value, r.Prepared, r.Delta), "k v false []")
}

func TestDecodedRecordPointsIntoItsInputButCannotOverrunIt(t *testing.T) {
	data := must(codec.AppendRecord(nil, put("k", []byte("v"))))
	before := bytes.Clone(data)
	var r messages.Record
	same(t, codec.DecodeRecord(data, &r), nil)
	_, _ = append(r.Key, '!'), append(r.Value, '!')
	same(t, data, before)
	clear(data)
	same(t, r.Value, []byte{0})
}

func TestRecordsAllocateNothing(t *testing.T) {
	buffer := make([]byte, 0, 100)
	var decoded messages.Record
	for _, r := range []*messages.Record{put("k", []byte("v")), {Mode: set, Value: []byte("v"), Delta: []byte("d")}} {
		allocatesNothing(t, "encoding", func() { buffer = must(codec.AppendRecord(buffer[:0], r)) })
		allocatesNothing(t, "decoding", func() { _ = codec.DecodeRecord(buffer, &decoded) })
	}
}
