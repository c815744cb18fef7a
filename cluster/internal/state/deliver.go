package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// deliver applies a shipment and moves its cursor, in one atomic write. Stored
// apart, a crash between the two would skip records or apply them twice.
func (a *applier) deliver(site, name string, d *messages.Delivery) (messages.Code, error) {
	t, own := a.trees[name], a.meta.Incarnation()
	if t == nil || !a.covers(site, name) {
		return messages.Code_WRONG_CURSOR, nil
	}
	p := pairingOf(t.StoredTree, site)
	if p == nil || p.Lapsed || p.Disputed || len(a.sourcesOf(name)) > 1 || p.Round != d.Round || p.OwnIncarnation != own || p.PeerIncarnation != d.After.GetIncarnation() || !a.startsAt(d, p.Cursor) {
		return messages.Code_WRONG_CURSOR, nil
	}
	records, code, err := a.checkDelivery(t, p, d)
	if code != messages.Code_OK || err != nil {
		return code, err
	}

	a.touch(t)
	headBefore, clockBefore := t.Head, a.meta.Clock
	a.beginArrival(t, p, d)
	if d.BeginsSeed {
		if err := a.discardPrepared(t, p); err != nil {
			return 0, err
		}
	}
	if len(records) > 0 {
		a.setMode(t, d.Mode)
	}
	if err := a.mergeRecords(t, p, records); err != nil {
		return 0, err
	}
	a.endArrival(t, records, clockBefore)
	a.noteDelivered(t, p, headBefore)
	p.Cursor = proto.CloneOf(d.After)
	if marked := d.Mark.GetCursor(); marked != nil && marked.Incarnation == own && marked.ScanKey == nil && marked.Position <= t.Head {
		p.Marked = max(p.Marked, marked.Position)
	}
	return messages.Code_OK, nil
}

// startsAt reports whether a delivery goes on from a cursor.
func (a *applier) startsAt(d *messages.Delivery, cursor *messages.Cursor) bool {
	if a.level == messages.FirstLevel {
		// Level 1 is stricter than the wire format. It tells an empty cursor from an
		// absent one, and compares fields that it does not know.
		return proto.Equal(cursor, d.Before)
	}
	return codec.CheckShipment(&messages.Shipment{Before: d.Before, After: d.After}, cursor) == nil
}

// restoreValue gives an elided put its value back, and reports whether the tree still held it.
func (a *applier) restoreValue(t *tree, r *messages.Record) (restored bool, err error) {
	err = codec.RestoreValue(r, func(key []byte) (value []byte, found bool, err error) {
		_, err = a.inspectValue(t.name, key, func(held []byte) { value, found = bytes.Clone(held), true })
		return value, found, err
	})
	if errors.Is(err, codec.ErrValueChanged) {
		return false, nil
	}
	return r.Value != nil, err
}

// checkDelivery decodes a delivery's records, with their elided values restored,
// or says why none of them may be applied.
func (a *applier) checkDelivery(t *tree, p *messages.Pairing, d *messages.Delivery) ([]messages.Record, messages.Code, error) {
	if len(d.Records) > 0 && isHistory(t.StoredTree) {
		return nil, messages.Code_WRONG_MODE, nil
	}
	if len(d.Records) > 0 && d.Mode != t.Mode {
		// Unlike a client, a peer may give a mode to any tree that has no rows.
		if empty, err := a.isEmpty(t); !empty || err != nil {
			return nil, messages.Code_WRONG_MODE, err
		}
	}
	records, prepared := make([]messages.Record, len(d.Records)), p.PreparedBytes
	if d.BeginsSeed {
		prepared = 0
	} else if p.Prepared > 0 && len(d.Records) > 0 && d.Mode != p.PreparedMode {
		return nil, messages.Code_INVALID, nil
	}
	for i := range records {
		r := &records[i]
		if codec.DecodeRecord(d.Records[i], r) != nil || (r.Kind == messages.Record_TOUCH && a.level == messages.FirstLevel) {
			return nil, messages.Code_INVALID, nil //nolint:nilerr // The fault is the peer's, not the disk's.
		}
		if r.Kind == messages.Record_PUT && d.Mode == lww && r.Value == nil {
			if restored, err := a.restoreValue(t, r); !restored {
				return nil, messages.Code_VALUE_CHANGED, err
			}
		}
		if r.Kind == messages.Record_COMMIT {
			prepared = 0
		} else if r.Prepared {
			prepared += uint64(r.SizeVT())
		}
		if prepared > maxPreparedBytes {
			return nil, messages.Code_TOO_LARGE, nil
		}
	}
	return records, messages.Code_OK, nil
}

func (a *applier) mergeRecords(t *tree, p *messages.Pairing, records []messages.Record) error {
	var prepared []*messages.Record
	for i := range records {
		r := &records[i]
		if r.Prepared {
			prepared = append(prepared, r)
			continue
		}
		a.arrival.reach(i)
		g, members := a.beginGroup(t, false), []*messages.Record{r}
		g.origin, g.sender = r.Origin, p.PeerIncarnation
		if r.Kind == messages.Record_COMMIT {
			earlier, err := a.takePrepared(t, p)
			if err != nil {
				return err
			}
			g.batchID, members, prepared = r.BatchId, slices.Concat(earlier, prepared), nil
		}
		// The clock passes every time that it sees, so a later write here wins.
		if err := a.advanceClock(max(a.meta.Clock, r.Time)); err != nil {
			return err
		}
		for _, member := range members {
			if a.level > messages.FirstLevel {
				if err := a.advanceClock(max(a.meta.Clock, member.Touched)); err != nil {
					return err
				}
			}
			if err := modeOf(t.Mode).merge(a, g, member); err != nil {
				return err
			}
		}
		if err := errors.Join(a.endGroup(g), a.restateTombstones(t)); err != nil {
			return err
		}
	}
	// A batch that goes on in the next shipment waits on disk, unseen.
	for _, r := range prepared {
		p.Prepared, p.PreparedBytes, p.PreparedMode = p.Prepared+1, p.PreparedBytes+uint64(r.SizeVT()), t.Mode
		if err := a.batch.SetMessage(binary.BigEndian.AppendUint64(preparedPrefix(t.name, p.Site), p.Prepared), r); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) takePrepared(t *tree, p *messages.Pairing) (records []*messages.Record, err error) {
	if p.Prepared == 0 {
		return nil, nil
	}
	err = a.batch.Each(store.Prefixed(preparedPrefix(t.name, p.Site)), func(_, row []byte) (bool, error) {
		records = append(records, new(messages.Record))
		return true, store.Malformed(codec.DecodeRecord(bytes.Clone(row), records[len(records)-1]))
	})
	if err != nil {
		return nil, err
	}
	return records, a.discardPrepared(t, p)
}

func (a *applier) discardPrepared(t *tree, p *messages.Pairing) error {
	// The rows go one by one, because a range deletion for each batch would slow every read.
	for p.PreparedBytes = 0; p.Prepared > 0; p.Prepared-- {
		if err := a.batch.Delete(binary.BigEndian.AppendUint64(preparedPrefix(t.name, p.Site), p.Prepared)); err != nil {
			return err
		}
	}
	return nil
}
