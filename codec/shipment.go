package codec

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/messages"
)

// CheckShipment refuses, with [ErrWrongCursor], a shipment that does not start at
// the receiver's cursor. A nil cursor is the same as an empty one: nothing
// received yet.
func CheckShipment(s *messages.Shipment, at *messages.Cursor) error {
	before, at := cmp.Or(s.GetBefore(), &messages.Cursor{}), cmp.Or(at, &messages.Cursor{})
	switch {
	case before.Incarnation != at.Incarnation:
		return refuse(ErrWrongCursor, "the shipment starts in incarnation %016x, and the receiver is in %016x", before.Incarnation, at.Incarnation)
	case before.Position != at.Position:
		return refuse(ErrWrongCursor, "the shipment starts at position %d, and the receiver is at %d", before.Position, at.Position)
	case before.Time != at.Time || before.Origin != at.Origin:
		return refuse(ErrWrongCursor, "the shipment has the timestamp (%d, %016x) at position %d, and the receiver (%d, %016x)",
			before.Time, before.Origin, at.Position, at.Time, at.Origin)
	case before.Stamp != at.Stamp:
		return refuse(ErrWrongCursor, "the shipment has the stamp %d at position %d, and the receiver %d", before.Stamp, at.Position, at.Stamp)
	case (before.ScanKey == nil) != (at.ScanKey == nil) || !bytes.Equal(before.ScanKey, at.ScanKey):
		return refuse(ErrWrongCursor, "at position %d the shipment and the receiver differ on how far a re-seed has come", at.Position)
	case s.GetAfter() == nil:
		return refuse(ErrMalformed, "the shipment from position %d has no cursor after it", at.Position)
	}
	return nil
}

// Acknowledge returns the answer to a shipment or a hello: accepted if refusal is
// nil, and otherwise why not. It gives the receiver's cursor, and advertises this
// codec's wire version and dictionaries as they are now. A loaded receiver adds
// BatchRecords and PauseMs.
func (c *Codec) Acknowledge(at *messages.Cursor, refusal error) *messages.Ack {
	ack := &messages.Ack{Status: statusOf(refusal), Cursor: at, WireVersion: new(c.options.Versions.Current)}
	if refusal != nil {
		ack.Reason = strings.ToValidUTF8(refusal.Error(), "?")
	}
	held := slices.Clone(c.options.Dictionaries.All())
	slices.SortStableFunc(held, func(a, b *Dictionary) int { return cmp.Compare(a.id, b.id) })
	for _, d := range slices.CompactFunc(held, func(a, b *Dictionary) bool { return a.id == b.id }) {
		ack.DictionaryIds = append(ack.DictionaryIds, d.id)
		ack.DictionaryFingerprints = append(ack.DictionaryFingerprints, &messages.DictionaryFingerprint{Id: d.id, Fingerprint: d.fingerprint})
	}
	return ack
}

func statusOf(refusal error) messages.Ack_Status {
	switch {
	case refusal == nil:
		return messages.Ack_ACCEPTED
	case errors.Is(refusal, ErrWrongCursor):
		return messages.Ack_WRONG_CURSOR
	case errors.Is(refusal, ErrUnknownDictionary):
		return messages.Ack_UNKNOWN_DICTIONARY
	case errors.Is(refusal, ErrValueChanged):
		return messages.Ack_VALUE_CHANGED
	case errors.Is(refusal, ErrMalformed):
		return messages.Ack_MALFORMED
	case errors.Is(refusal, ErrUnsupported):
		return messages.Ack_UNSUPPORTED
	case errors.Is(refusal, ErrTooLarge):
		return messages.Ack_TOO_LARGE
	}
	return messages.Ack_REFUSED
}
