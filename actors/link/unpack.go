package link

import (
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxDeliveryBytes keeps an entry within what the transport carries.
const maxDeliveryBytes = 2 * codec.MaxBatchBytes

// unpack decodes a shipment, and checks all that can be checked before the log:
// what is committed must apply on every node. Its weight is what it counts toward maxCommittingBytes.
func (r *Receiver) unpack(m *messages.LinkMessage) (_ *messages.Delivery, weight int, _ error) {
	shipment := m.GetShipment()
	var frame codec.Frame
	if err := r.Codec.Decode(shipment.Payload, r.encoder, &frame); err != nil {
		return nil, 0, err
	}
	if frame.Tree != r.tree || frame.Origin != r.peer || shipment.After == nil {
		return nil, 0, fmt.Errorf("%w: a shipment for tree %q from %s names tree %q from %q, or has no cursor", codec.ErrMalformed, r.tree, r.peer, frame.Tree, frame.Origin)
	}
	if err := r.Checks.ValidateCursor(shipment.After); err != nil {
		return nil, 0, fmt.Errorf("%w: the cursor %w", codec.ErrMalformed, err)
	}
	if len(m.Seen) > len(frame.Records)+1 {
		return nil, 0, fmt.Errorf("%w: a shipment of %d records says %d times what its sender had seen", codec.ErrMalformed, len(frame.Records), len(m.Seen))
	}
	var record messages.Record
	var latest uint64
	bytes := 0
	for i, encoded := range frame.Records {
		if err := frame.Record(i, &record); err != nil {
			return nil, 0, err
		}
		if err := r.Checks.ValidateRecord(&record); err != nil {
			return nil, 0, fmt.Errorf("%w: record %d %w", codec.ErrMalformed, i, err)
		}
		if bytes += len(encoded); bytes > maxDeliveryBytes {
			return nil, 0, fmt.Errorf("%w: the records are over %d bytes", codec.ErrTooLarge, maxDeliveryBytes)
		}
		latest = max(latest, record.Time, record.Touched)
		// A touch is small, but has its value stored again.
		weight += len(encoded) + int(record.ValueBytes)
	}
	// Taking it would drag this site's clock along for good.
	if at := time.Unix(0, int64(latest)); at.Sub(r.now) > r.ClockBound {
		return nil, 0, fmt.Errorf("%s waits for its clock to near %s, the time of a write from %s: one of the two clocks is, or was, more than %v off",
			r.Site, at.UTC().Format(time.RFC3339), r.peer, r.ClockBound)
	}
	// A part of a large row leaves the cursor where it was, so a shipment behind it would be
	// applied even if this one were refused.
	if len(frame.Records) > 0 && codec.CheckShipment(shipment, shipment.After) == nil {
		weight = max(weight, maxCommittingBytes)
	}
	return &messages.Delivery{
		Round: m.Round, BeginsSeed: m.BeginsSeed, Before: shipment.Before, After: shipment.After, Mark: shipment.Mark,
		Mode: frame.Mode, Records: frame.Records, Seen: m.Seen,
	}, weight, nil
}
