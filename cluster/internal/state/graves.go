package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A linked tree keeps a tombstone for each delete, and lists it as a grave under
// its position in the feed. It goes once it is old, and every linked site has
// marked that position: that site then has the delete, and has sent all that it
// wrote before, so no older put is on its way.

// grave is a tombstone whose group has yet to end.
type grave struct {
	suffix []byte
	buried uint64
}

// bury notes a tombstone made by the record just published, and returns its position.
func (a *applier) bury(t *tree, suffix []byte) uint64 {
	a.graves = append(a.graves, grave{suffix, t.Head})
	return t.Head
}

// digGraves lists a group's tombstones under its last position, which for an
// atomic batch is the commit.
func (a *applier) digGraves(t *tree) error {
	for _, g := range a.graves {
		if t.Graves++; t.Graves == 1 {
			t.OldestGrave, t.OldestGraveTime = t.Head, a.entry.Stamp
		}
		a.key = append(binary.BigEndian.AppendUint64(gravePrefix(t.name), t.Head), g.suffix...)
		if err := a.batch.SetMessage(a.key, &messages.StoredGrave{Buried: g.buried, Time: a.entry.Stamp}); err != nil {
			return err
		}
	}
	clear(a.graves)
	a.graves = a.graves[:0]
	return nil
}

// noteOutlived follows a put from another site that has lost to a tombstone here. That site may
// have collected its own, and then been given the put again by a merge with old data.
func (a *applier) noteOutlived(suffix []byte) {
	if a.level > messages.FirstLevel {
		a.outlived = append(a.outlived, suffix)
	}
}

// restateTombstones ships those tombstones again, or else the sites would differ for good.
func (a *applier) restateTombstones(t *tree) (err error) {
	if len(a.outlived) == 0 {
		return nil
	}
	g := a.beginGroup(t, false)
	g.restated = true
	for _, suffix := range a.outlived {
		err = errors.Join(err, modeOf(t.Mode).restate(a, g, suffix))
	}
	a.outlived = nil
	return errors.Join(err, a.endGroup(g))
}

// collectable returns the position that all of a tree's links have marked, and
// the latest removal of one. A removed link holds tombstones for one more age, so
// that it can be added again within that time.
func (a *applier) collectable(t *tree) (through, unlinked uint64) {
	through = math.MaxUint64
	for _, link := range a.links {
		if link.Covers(t.name) {
			through = min(through, markedBy(t.StoredTree, link.Site, a.meta.Incarnation()))
		}
	}
	for _, p := range t.Pairings {
		unlinked = max(unlinked, p.Unlinked)
	}
	return through, unlinked
}

func markedBy(t *messages.StoredTree, site string, incarnation uint64) uint64 {
	if p := pairingOf(t, site); p.GetOwnIncarnation() == incarnation {
		return p.GetMarked()
	}
	return 0
}

// noteCollectable makes sure that the primary calls for chores when the tree's
// oldest grave comes of age.
func (a *applier) noteCollectable(t *tree) {
	if t.Graves == 0 {
		return
	}
	through, unlinked := a.collectable(t)
	if since := max(t.OldestGraveTime, unlinked, 1); t.OldestGrave <= through && (a.meta.OldestCollectable == 0 || since < a.meta.OldestCollectable) {
		a.meta.OldestCollectable = since
	}
}

func (a *applier) ofAge(since uint64) bool { return since+a.entry.TombstoneAge <= a.entry.Stamp }

func (a *applier) collectTombstones() error {
	if a.meta.OldestCollectable == 0 || !a.ofAge(a.meta.OldestCollectable) {
		return nil
	}
	a.meta.OldestCollectable = 0
	work := budget{rows: maxCollectRows, bytes: maxCollectBytes}
	for _, t := range a.sorted() {
		if t.Graves > 0 && !work.spent() {
			if err := a.collectFrom(t, &work); err != nil {
				return err
			}
		}
		a.noteCollectable(t)
	}
	return a.collectConflicts()
}

func (a *applier) collectFrom(t *tree, work *budget) error {
	through, unlinked := a.collectable(t)
	if t.OldestGrave > through || !a.ofAge(max(t.OldestGraveTime, unlinked)) {
		return nil
	}
	a.touch(t)
	for _, p := range t.Pairings {
		p.Lapsed = p.Lapsed || p.Unlinked != 0
	}
	prefix := gravePrefix(t.name)
	rows := store.Prefixed(prefix)
	rows.Lower = binary.BigEndian.AppendUint64(bytes.Clone(prefix), t.OldestGrave)
	return a.batch.Each(rows, func(listing, row []byte) (bool, error) {
		var grave messages.StoredGrave
		if err := grave.UnmarshalVT(row); err != nil || len(listing) < 8 {
			return false, store.Malformed(errors.Join(errors.New("a grave"), err))
		}
		t.OldestGrave, t.OldestGraveTime = binary.BigEndian.Uint64(listing), grave.Time
		if t.OldestGrave > through || !a.ofAge(grave.Time) || work.spent() {
			return false, nil
		}
		work.spend(len(listing))
		t.Graves--
		if err := modeOf(t.Mode).exhume(a, t, listing[8:], grave.Buried); err != nil {
			return false, err
		}
		return true, a.batch.Delete(append(bytes.Clone(prefix), listing...))
	})
}
