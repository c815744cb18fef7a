package state

import (
	"cmp"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// A put reads nothing, so it cannot say what it has replaced. Each of two sites works that out
// when the other's write arrives, and finds its own write under the key:
//
//   - If that one is earlier, and arrives for the first time, neither had seen the other.
//   - If it is later, the shipment says how far its sender had this site's writes by then.
//
// Where either is in doubt, as in a seed, a conflict is missed rather than made up.

// arrival is what is known of the delivery that is being merged. The zero value finds no conflict.
type arrival struct {
	// pairing is the sender's.
	pairing *messages.Pairing
	seeding bool
	// seen is what has yet to be passed of the delivery's.
	seen []*messages.Seen
}

func heardFrom(t *messages.StoredTree, origin uint64) *messages.Heard {
	if i := slices.IndexFunc(t.Heard, func(h *messages.Heard) bool { return h.Origin == origin }); i >= 0 {
		return t.Heard[i]
	}
	return nil
}

// heardAtLevel1 returns a time that nothing which arrived at level 1 is later than, since no count was kept then.
func heardAtLevel1(t *messages.StoredTree, clock uint64) uint64 {
	if len(t.Heard) == 0 && slices.ContainsFunc(t.Pairings, func(p *messages.Pairing) bool { return p.Cursor != nil }) {
		return clock
	}
	return t.HeardBefore
}

func latestHeard(t *messages.StoredTree, origin, clock uint64) uint64 {
	h := heardFrom(t, origin)
	return max(h.GetThrough(), h.GetSeeded(), heardAtLevel1(t, clock))
}

func (t *tree) hear(origin uint64) *messages.Heard {
	if h := heardFrom(t.StoredTree, origin); h != nil {
		return h
	}
	if len(t.Heard) >= maxOrigins {
		quietest := slices.MinFunc(t.Heard, func(a, b *messages.Heard) int { return cmp.Compare(a.Through, b.Through) })
		t.Heard = slices.DeleteFunc(t.Heard, func(h *messages.Heard) bool { return h == quietest })
	}
	t.Heard = append(t.Heard, &messages.Heard{Origin: origin})
	return t.Heard[len(t.Heard)-1]
}

func (a *applier) beginArrival(t *tree, p *messages.Pairing, d *messages.Delivery) {
	if a.arrival = (arrival{}); a.level == messages.FirstLevel || d.Mode != lww {
		return
	}
	t.HeardBefore = heardAtLevel1(t.StoredTree, a.meta.Clock)
	t.hear(p.PeerIncarnation)
	switch {
	case len(d.Seen) == 0:
		p.Seen = 0
	case d.BeginsSeed:
		p.Seen = 1
	case p.Seen == 0:
		// What it had before it began to say is not known.
		p.Seen = a.meta.Clock
	}
	a.arrival = arrival{pairing: p, seen: d.Seen, seeding: d.After.ScanKey != nil || (d.Before != nil && d.Before.ScanKey != nil)}
}

// reach comes before one of the delivery's records is merged.
func (v *arrival) reach(record int) {
	for ; len(v.seen) > 0 && int64(v.seen[0].Record) <= int64(record); v.seen = v.seen[1:] {
		v.pairing.Seen = max(v.pairing.Seen, v.seen[0].Through)
	}
}

// endArrival notes what has been heard only now, because the keys of one range delete share a time.
func (a *applier) endArrival(t *tree, records []messages.Record, clockBefore uint64) {
	v := &a.arrival
	if v.pairing == nil {
		return
	}
	v.reach(len(records))
	for i := range records {
		r := &records[i]
		if r.Prepared || r.Origin == a.meta.Incarnation() {
			continue
		}
		if h := t.hear(r.Origin); !v.seeding {
			h.Through = max(h.Through, r.Time)
		} else if r.Time > h.Through {
			h.Seeded, h.SeededSince = max(h.Seeded, r.Time), cmp.Or(h.SeededSince, clockBefore)
		}
	}
	for _, h := range t.Heard {
		if !v.seeding {
			h.Through, h.Seeded, h.SeededSince = max(h.Through, h.Seeded), 0, 0
		}
	}
	*v = arrival{}
}

// areConcurrent reports whether an arriving record and a key's row are two sites' writes, of which
// one is this site's and neither had seen the other.
func (a *applier) areConcurrent(t *tree, stored *messages.StoredValue, r *messages.Record, arrivalWins bool) bool {
	v, own := &a.arrival, a.meta.Incarnation()
	isWrite := r.Kind == messages.Record_PUT || (r.Kind == messages.Record_DELETE && stored.Buried == 0)
	// A seed also brings third sites' rows, which may have come there by a way that this site cannot know.
	if v.pairing == nil || stored.Writer != own || r.Origin == own || !isWrite || (v.seeding && r.Origin != v.pairing.PeerIncarnation) {
		return false
	}
	if arrivalWins {
		// A site that passes on a neighbour's write may have had it in a seed, without what it replaced.
		detoured := slices.ContainsFunc(t.Pairings, func(p *messages.Pairing) bool { return p != v.pairing && p.PeerIncarnation == r.Origin })
		return !detoured && v.pairing.Seen != 0 && stored.Time > v.pairing.Seen && !stored.Expired
	}
	h := heardFrom(t.StoredTree, r.Origin)
	return r.Time > max(h.GetThrough(), t.HeardBefore) && (r.Time > h.GetSeeded() || stored.Time <= h.GetSeededSince())
}
