package codec

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heliograph-kv/heliograph/messages"
)

// ContentTypeProtobuf names [Protobuf].
const ContentTypeProtobuf = "application/x-heliograph+protobuf"

// Protobuf is the default [Encoder]: an envelope in protobuf's binary form.
type Protobuf struct{}

// ContentType returns [ContentTypeProtobuf].
func (Protobuf) ContentType() string { return ContentTypeProtobuf }

// Version returns [EnvelopeVersion].
func (Protobuf) Version() uint32 { return EnvelopeVersion }

// Append writes the current version in place of 0, and any other as given. It
// refuses an empty tree or origin, and treats records as [AppendRecord] does.
func (Protobuf) Append(dst []byte, e *messages.Envelope) ([]byte, error) {
	e, err := asSent(e)
	if err != nil {
		return dst, err
	}
	size := e.SizeVT()
	out := slices.Grow(dst, size)[:len(dst)+size]
	if _, err := e.MarshalToSizedBufferVT(out[len(dst):]); err != nil {
		return dst, refuse(ErrMalformed, "%w", err)
	}
	return out, nil
}

// Decode refuses an envelope that is empty, malformed or of a newer version.
func (Protobuf) Decode(data []byte) (*messages.Envelope, error) {
	if len(data) == 0 {
		return nil, emptyPayload()
	}
	version, records, err := survey(data)
	e := &messages.Envelope{Version: version}
	if err == nil {
		e.Records = make([]*messages.Record, 0, records)
		if err = e.UnmarshalVT(data); err != nil {
			err = refuse(ErrMalformed, "%w", err)
		}
	}
	return decoded(e, err)
}

// survey finds what the generated decoder cannot: how many records there are
// before any is allocated, and the byte at which a broken envelope breaks.
func survey(data []byte) (version uint32, records int, err error) {
	const versionField, recordsField = 1, 5
	var record messages.Record
	for at := 0; at < len(data); {
		field, wireType, tagBytes := protowire.ConsumeTag(data[at:])
		size := tagBytes
		if tagBytes > 0 {
			size = protowire.ConsumeFieldValue(field, wireType, data[at+tagBytes:])
		}
		if size < 0 {
			return version, 0, fmt.Errorf("byte %d: %w", at, refuse(ErrMalformed, "%w", protowire.ParseError(size)))
		}
		switch value := data[at+tagBytes:]; {
		case field == versionField && wireType == protowire.VarintType:
			number, _ := protowire.ConsumeVarint(value)
			version = uint32(number)
		case field == recordsField && wireType == protowire.BytesType:
			encoded, _ := protowire.ConsumeBytes(value)
			if err := DecodeRecord(encoded, &record); err != nil {
				return version, 0, fmt.Errorf("byte %d: record %d: %w", at, records, err)
			}
			records++
		}
		at += tagBytes + size
	}
	return version, records, checkRecordCount(records)
}
