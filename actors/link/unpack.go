package link

import (
	"fmt"
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// What a peer sends is held to the limits that its own clients are.
const (
	maxKeyBytes   = 4 << 10
	maxValueBytes = 1 << 20
	// maxDeliveryBytes keeps an entry within what the transport carries.
	maxDeliveryBytes = 2 * codec.MaxBatchBytes
)

// unpack decodes a shipment, and checks all that can be checked before the log:
// what is committed must apply on every node.
func (r *Receiver) unpack(m *messages.LinkMessage) (*messages.Delivery, error) {
	shipment := m.GetShipment()
	var frame codec.Frame
	if err := r.Codec.Decode(shipment.Payload, r.encoder, &frame); err != nil {
		return nil, err
	}
	if frame.Tree != r.tree || frame.Origin != r.peer || shipment.After == nil || len(shipment.After.ScanKey) > 4*maxKeyBytes {
		return nil, fmt.Errorf("%w: a shipment for tree %q from %s names tree %q from %q, or has no cursor", codec.ErrMalformed, r.tree, r.peer, frame.Tree, frame.Origin)
	}
	var record messages.Record
	var latest uint64
	bytes := 0
	for i, encoded := range frame.Records {
		if err := frame.Record(i, &record); err != nil {
			return nil, err
		}
		if fault := faultIn(&record); fault != "" {
			return nil, fmt.Errorf("%w: record %d %s", codec.ErrMalformed, i, fault)
		}
		if bytes += len(encoded); bytes > maxDeliveryBytes {
			return nil, fmt.Errorf("%w: the records are over %d bytes", codec.ErrTooLarge, maxDeliveryBytes)
		}
		latest = max(latest, record.Time)
	}
	// Taking it would drag this site's clock along for good.
	if at := time.Unix(0, int64(latest)); at.Sub(r.now) > r.ClockBound {
		return nil, fmt.Errorf("%s waits for its clock to near %s, the time of a write from %s: one of the two clocks is, or was, more than %v off",
			r.Site, at.UTC().Format(time.RFC3339), r.peer, r.ClockBound)
	}
	return &messages.Delivery{
		Round: m.Round, BeginsSeed: m.BeginsSeed, Before: shipment.Before, After: shipment.After, Mark: shipment.Mark,
		Mode: frame.Mode, Records: frame.Records,
	}, nil
}

// faultIn says what is wrong with a record, or "".
func faultIn(r *messages.Record) string {
	switch {
	case r.Time == 0 || r.Time > math.MaxInt64 || r.Deadline > math.MaxInt64 || r.Origin == 0:
		return "has no valid timestamp"
	case (r.Prepared || r.Kind == messages.Record_COMMIT) && (r.BatchId == 0 || r.Prepared == (r.Kind == messages.Record_COMMIT)):
		return "is no valid part of a batch"
	case r.Kind == messages.Record_COMMIT:
		return ""
	case len(r.Key) == 0 || len(r.Key) > maxKeyBytes || len(r.Value) > maxValueBytes:
		return "has a key or a value beyond the limits"
	case r.Mode == messages.Mode_MODE_LWW:
		return ""
	}
	var delta messages.Delta
	if delta.UnmarshalVTUnsafe(r.Delta) != nil || len(delta.Cells) == 0 || len(delta.Member) > maxKeyBytes {
		return "has no valid delta"
	}
	for _, cell := range delta.Cells {
		if cell.PutTime == 0 || max(cell.PutTime, cell.CutTime) > r.Time || len(cell.Value) > maxValueBytes {
			return "has a cell that is later than itself, or too large"
		}
	}
	return ""
}
