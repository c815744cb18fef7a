package codec

import (
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// The version of the envelope, which is independent of the frame's.
const (
	// EnvelopeVersion is what the built-in encoders write, and the newest that they read.
	EnvelopeVersion = 1
	// EnvelopeMinorVersion is for logs only.
	EnvelopeMinorVersion = 1
)

// maxEnvelopeRecords bounds the memory of a decoded envelope, in which two bytes
// can become a whole Record. A timestamp alone takes 18 bytes, so a batch of real
// records meets MaxBatchBytes first.
const maxEnvelopeRecords = MaxBatchBytes / 16

// Encoder writes and reads envelopes in one content type. It must be safe for
// concurrent use. A host's own need only serialize: [Codec.Append] and
// [Codec.Decode] apply the envelope's rules around it, and frames work as ever.
type Encoder interface {
	// ContentType is the name that a link gives in its hello.
	ContentType() string
	// Version is the envelope version that it writes, and the newest that it reads.
	Version() uint32
	// Append appends the encoding of e to dst, and changes neither e nor the bytes
	// already there.
	Append(dst []byte, e *messages.Envelope) ([]byte, error)
	// Decode returns the envelope in data, which the result does not point into.
	Decode(data []byte) (*messages.Envelope, error)
}

// EncoderFor returns the encoder with that content type, from among the host's
// own and then the built-in ones. An empty content type means [Protobuf].
func EncoderFor(contentType string, own ...Encoder) (Encoder, error) {
	for _, encoder := range own {
		if encoder != nil && encoder.ContentType() == contentType {
			return encoder, nil
		}
	}
	switch contentType {
	case ContentTypeProtobuf, "":
		return Protobuf{}, nil
	case ContentTypeJSON:
		return JSON{}, nil
	}
	return nil, refuse(ErrUnsupported, "content type %.200q", contentType)
}

// asSent checks e, and returns a copy that is stamped and has lost the values
// that their deltas replace.
func asSent(e *messages.Envelope) (*messages.Envelope, error) {
	if err := checkContents(e); err != nil {
		return nil, err
	}
	sent := &messages.Envelope{Version: e.Version, MinorVersion: e.MinorVersion, Tree: e.Tree, Origin: e.Origin, Records: e.Records}
	if sent.Version == 0 {
		sent.Version, sent.MinorVersion = EnvelopeVersion, EnvelopeMinorVersion
	}
	var size int64
	shared := true
	for i, r := range e.Records {
		if dropsValue(r) {
			if shared {
				sent.Records, shared = slices.Clone(e.Records), false
			}
			sent.Records[i] = withoutValue(r)
		}
		size += int64(sent.Records[i].SizeVT())
	}
	return sent, checkBatchBytes(size)
}

// envelope returns f's records as an envelope that points into them.
func (f *Frame) envelope(version uint32) (*messages.Envelope, error) {
	if err := checkRecordCount(len(f.Records)); err != nil {
		return nil, err
	}
	e := &messages.Envelope{
		Version: version, MinorVersion: EnvelopeMinorVersion, Tree: f.Tree, Origin: f.Origin,
		Records: make([]*messages.Record, len(f.Records)),
	}
	records := make([]messages.Record, len(f.Records))
	for i := range records {
		if err := f.Record(i, &records[i]); err != nil {
			return nil, err
		}
		e.Records[i] = &records[i]
	}
	return asSent(e)
}

// decoded finishes a built-in Decode, given as much as was parsed. The version
// outranks a failure to parse, since a newer envelope may have another shape.
func decoded(e *messages.Envelope, parseErr error) (*messages.Envelope, error) {
	if parseErr != nil && e.Version <= EnvelopeVersion {
		return nil, parseErr
	}
	if err := checkDecoded(e, EnvelopeVersion); err != nil {
		return nil, err
	}
	if e.Records == nil {
		e.Records = []*messages.Record{}
	}
	return e, nil
}

func checkDecoded(e *messages.Envelope, newest uint32) error {
	if e.GetVersion() > newest {
		return refuse(ErrUnsupported, "envelope version %d; this end reads up to %d", e.Version, newest)
	}
	return checkContents(e)
}

func checkContents(e *messages.Envelope) error {
	if err := checkNames(e.GetTree(), e.GetOrigin()); err != nil {
		return err
	}
	for i, r := range e.Records {
		if err := checkRecord(r); err != nil {
			return fmt.Errorf("record %d: %w", i, err)
		}
	}
	return checkRecordCount(len(e.Records))
}

func checkRecordCount(records int) error {
	if records > maxEnvelopeRecords {
		return refuse(ErrTooLarge, "%d records; an envelope holds %d", records, maxEnvelopeRecords)
	}
	return nil
}

func emptyPayload() error { return refuse(ErrMalformed, "a payload of 0 bytes") }
