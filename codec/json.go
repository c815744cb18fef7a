package codec

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/heliograph-kv/heliograph/messages"
)

// ContentTypeJSON names [JSON].
const ContentTypeJSON = "application/x-heliograph+json"

// JSON is an [Encoder] for debugging: an envelope in protobuf's JSON form, on one
// line. It has the same rules as [Protobuf], and is larger and much slower.
type JSON struct{}

// ContentType returns [ContentTypeJSON].
func (JSON) ContentType() string { return ContentTypeJSON }

// Version returns [EnvelopeVersion].
func (JSON) Version() uint32 { return EnvelopeVersion }

// Append is as [Protobuf.Append].
func (JSON) Append(dst []byte, e *messages.Envelope) ([]byte, error) {
	e, err := asSent(e)
	if err != nil {
		return dst, err
	}
	// Kinds go as numbers: a reader that skips unknown fields skips unknown names
	// too, and would take a new kind for a put.
	text, err := protojson.MarshalOptions{UseProtoNames: true, UseEnumNumbers: true}.Marshal(e)
	out := bytes.NewBuffer(dst)
	if err == nil {
		err = json.Compact(out, text) // protojson varies its spaces from build to build.
	}
	if err != nil {
		return dst, refuse(ErrMalformed, "%w", err)
	}
	return out.Bytes(), nil
}

// Decode is as [Protobuf.Decode].
func (JSON) Decode(data []byte) (*messages.Envelope, error) {
	if len(data) == 0 {
		return nil, emptyPayload()
	}
	// Each record opens a brace, and base64 has none. The names may have some.
	if objects := bytes.Count(data, []byte("{")) - 1; objects > maxEnvelopeRecords+2*maxNameBytes {
		return nil, checkRecordCount(objects)
	}
	e := &messages.Envelope{}
	err := protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, e)
	if err != nil {
		err = refuse(ErrMalformed, "%w", err)
	}
	return decoded(e, err)
}
