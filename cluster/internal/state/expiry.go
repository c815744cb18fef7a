package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A key with a TTL is listed under its deadline. It expires only if its row still has that
// deadline, so a listing that a later write has left behind does no harm.

// listing is a decoded key of the space of expiries.
type listing struct {
	row      []byte
	deadline uint64
	tree     string
	key      []byte
	// pause is how long an overdue key of a received tree was last put off, or 0.
	pause uint64
}

func appendListing(dst []byte, deadline uint64, tree string, key []byte) []byte {
	return append(appendName(appendNumberedPrefix(dst, spaceExpiry, deadline), tree), key...)
}

// listingsFrom returns the least key of the listings of a deadline.
func listingsFrom(deadline uint64) []byte { return appendNumberedPrefix(nil, spaceExpiry, deadline) }

func deadlineOf(row []byte) uint64 { return binary.BigEndian.Uint64(row[1:]) }

// eachListing visits those from a key on, and before another unless that is nil. Starting
// at the next that is due skips what Pebble keeps of those done so far.
func (a *applier) eachListing(from, before []byte, visit func(listing) (more bool, err error)) error {
	rows := store.Span{Lower: from, Upper: before}
	if before == nil {
		rows.Upper = []byte{spaceExpiry + 1}
	}
	return a.batch.Each(rows, func(row, value []byte) (bool, error) {
		row = bytes.Clone(row)
		name, key, ok := cutName(row[min(9, len(row)):])
		if !ok {
			return false, store.Malformed(errors.New("an expiry has no tree"))
		}
		pause, _ := binary.Uvarint(value)
		return visit(listing{row, deadlineOf(row), name, key, pause})
	})
}

func (a *applier) scheduleExpiry(t *tree, key []byte, deadline uint64, valueBytes int) error {
	a.key = appendListing(a.key[:0], deadline, t.name, key)
	if a.level == messages.FirstLevel {
		a.meta.Expiry = nil
	} else {
		a.noteListing(t, listing{row: a.key, deadline: deadline, tree: t.name, key: key}, valueBytes)
	}
	if a.meta.NextExpiry == 0 || deadline < a.meta.NextExpiry {
		a.meta.NextExpiry = deadline
	}
	return a.batch.Set(a.key, nil)
}

// unlist removes the listing of a deadline that no longer holds, unless it will soon be due.
func (a *applier) unlist(t *tree, key []byte, deadline uint64) error {
	if deadline <= a.entry.Stamp+nearNanos {
		return nil
	}
	return a.batch.Delete(appendListing(nil, deadline, t.name, key))
}

// expire removes some of the keys whose deadline the entry's stamp has passed.
func (a *applier) expire() error {
	if a.meta.NextExpiry == 0 || a.meta.NextExpiry > a.entry.Stamp {
		return nil
	}
	if a.level > messages.FirstLevel {
		return a.expireFairly()
	}
	from, work := listingsFrom(a.meta.NextExpiry), budget{rows: maxExpiryRows, bytes: maxExpiryBytes}
	a.meta.NextExpiry, a.meta.Expiry = 0, nil
	return a.eachListing(from, nil, func(l listing) (bool, error) {
		if l.deadline > a.entry.Stamp || work.spent() {
			a.meta.NextExpiry = l.deadline
			return false, nil
		}
		valueBytes, err := a.expireListed(l)
		work.spend(len(l.row) - 1 + valueBytes/readDiscount)
		return true, err
	})
}

func (a *applier) expireListed(l listing) (valueBytes int, err error) {
	t := a.trees[l.tree]
	if t != nil && t.Mode == counter {
		return 0, errors.Join(a.expireShare(t, l), a.batch.Delete(l.row))
	}
	stored, err := a.inspectValue(l.tree, l.key, func(value []byte) { valueBytes = len(value) })
	deadline := stored.GetDeadline()
	switch due := deadline == l.deadline || (a.level > messages.FirstLevel && deadline != 0 && deadline < l.deadline); {
	case err != nil || !due:
	case a.isReceived(l.tree) && !stored.Doomed:
		err = a.awaitExpiry(l)
	default:
		err = a.expireValue(t, l.key, stored, valueBytes)
	}
	return valueBytes, errors.Join(err, a.batch.Delete(l.row))
}

func (a *applier) expireValue(t *tree, key []byte, stored *messages.StoredValue, valueBytes int) error {
	g := a.beginGroup(t, false)
	r := a.newRecord(g, key)
	r.Kind, r.Time, r.Origin, r.Touched = messages.Record_EXPIRE, stored.Time, stored.Writer, stored.Touched
	// The site that put it may have to store it again, as doomed.
	if t.Linked && a.level > messages.FirstLevel && stored.Writer != g.origin {
		r.ValueBytes = uint32(valueBytes)
	}
	if err := errors.Join(a.detach(t, key, stored.Lease), a.storeValue(g, r, 0)); err != nil {
		return err
	}
	return a.endGroup(g)
}

// expireShare removes this site's share of a counter, as a delete.
func (a *applier) expireShare(t *tree, l listing) error {
	stored, err := a.readCells(t.name, counter, l.key)
	if err != nil || stored.Deadline != l.deadline {
		return err
	}
	row, g := newEdit(l.key, stored), a.beginGroup(t, false)
	row.cutExpiringShare()
	return errors.Join(a.storeCells(g, row, a.newRecord(g, nil)), a.endGroup(g))
}
