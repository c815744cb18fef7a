package codec

import (
	"crypto/sha256"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// AppendRecord appends the encoding of r to dst. It allocates nothing if dst has
// room, and does not change r. On an error it returns dst as it was.
//
// A nil Value is no value, so an empty one must be []byte{}. A put in an lww tree
// needs a value or its hash. A put in a CRDT tree that has a delta and is not
// prepared is encoded without its value.
func AppendRecord(dst []byte, r *messages.Record) ([]byte, error) {
	if err := checkRecord(r); err != nil {
		return dst, err
	}
	if dropsValue(r) {
		r = withoutValue(r)
	}
	size := r.SizeVT()
	out := slices.Grow(dst, size)[:len(dst)+size]
	if _, err := r.MarshalToSizedBufferVT(out[len(dst):]); err != nil {
		return dst, refuse(ErrMalformed, "%w", err)
	}
	return out, nil
}

// DecodeRecord replaces r with the record in data. The slices in r point into
// data, and nothing is allocated unless the record has fields of a later release.
// For a record in a frame use [Frame.Record], which applies the frame's mode.
func DecodeRecord(data []byte, r *messages.Record) error {
	if err := parseRecord(data, r); err != nil {
		return err
	}
	return checkRecord(r)
}

func parseRecord(data []byte, r *messages.Record) error {
	*r = messages.Record{}
	if err := r.UnmarshalVTUnsafe(data); err != nil {
		return refuse(ErrMalformed, "%w", err)
	}
	// An append to one of these must not run over the rest of data.
	r.Key, r.Value = slices.Clip(r.Key), slices.Clip(r.Value)
	r.ValueHash, r.Delta = slices.Clip(r.ValueHash), slices.Clip(r.Delta)
	return nil
}

func checkRecord(r *messages.Record) error {
	switch {
	case r == nil:
		return refuse(ErrMalformed, "a nil record")
	case r.Kind < messages.Record_PUT || r.Kind > messages.Record_TOUCH:
		return refuse(ErrUnsupported, "record kind %d", r.Kind)
	case len(r.ValueHash) != 0 && len(r.ValueHash) != sha256.Size:
		return refuse(ErrMalformed, "a value hash of %d bytes, not %d", len(r.ValueHash), sha256.Size)
	case r.Kind == messages.Record_PUT && r.Mode == messages.Mode_MODE_LWW && r.Value == nil && len(r.ValueHash) == 0:
		return refuse(ErrMalformed, "an lww put with neither a value nor its hash")
	}
	return checkMode(r.Mode)
}

func checkMode(mode messages.Mode) error {
	if mode < messages.Mode_MODE_LWW || mode > messages.Mode_MODE_REGISTER {
		return refuse(ErrUnsupported, "mode %d", mode)
	}
	return nil
}

func dropsValue(r *messages.Record) bool {
	return r.Kind == messages.Record_PUT && r.Mode != messages.Mode_MODE_LWW && len(r.Delta) > 0 && !r.Prepared && r.Value != nil
}

// withoutValue names each field because a message may not be copied whole. It is
// small enough to inline, which keeps the copy off the heap.
func withoutValue(r *messages.Record) *messages.Record {
	return &messages.Record{
		Kind: r.Kind, Key: r.Key, ValueHash: r.ValueHash, Delta: r.Delta, Time: r.Time, Origin: r.Origin,
		Deadline: r.Deadline, Mode: r.Mode, BatchId: r.BatchId, Prepared: r.Prepared, Touched: r.Touched, ValueBytes: r.ValueBytes, Leased: r.Leased,
	}
}
