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
	return a.batch.Each(rows, func(row, _ []byte) (bool, error) {
		row = bytes.Clone(row)
		name, key, ok := cutName(row[min(9, len(row)):])
		if !ok {
			return false, store.Malformed(errors.New("an expiry has no tree"))
		}
		return visit(listing{row, deadlineOf(row), name, key})
	})
}

func (a *applier) scheduleExpiry(t *tree, r *messages.Record) error {
	a.key = appendListing(a.key[:0], r.Deadline, t.name, r.Key)
	if a.level == messages.FirstLevel {
		a.meta.Expiry = nil
	} else {
		a.noteListing(t, listing{a.key, r.Deadline, t.name, r.Key}, len(r.Value))
	}
	if a.meta.NextExpiry == 0 || r.Deadline < a.meta.NextExpiry {
		a.meta.NextExpiry = r.Deadline
	}
	return a.batch.Set(a.key, nil)
}

// hasFarDeadlines reports whether writes to a tree, which may be nil, must unlist what they replace.
func (t *tree) hasFarDeadlines(now uint64) bool { return t != nil && t.FarDeadline > now+nearNanos }

// unlist removes the listing of a key that is about to be written. That takes a read, so
// a listing that will soon be due is left to go by itself.
func (a *applier) unlist(t *tree, key []byte) error {
	if a.level == messages.FirstLevel || !t.hasFarDeadlines(a.entry.Stamp) {
		return nil
	}
	stored, err := a.readValue(t.name, key)
	if err != nil || stored.GetDeadline() <= a.entry.Stamp+nearNanos {
		return err
	}
	return a.batch.Delete(appendListing(nil, stored.Deadline, t.name, key))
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
	stored, err := a.inspectValue(l.tree, l.key, func(value []byte) { valueBytes = len(value) })
	if err == nil && stored.GetDeadline() == l.deadline {
		g := a.beginGroup(a.trees[l.tree], false)
		r := a.newRecord(g, l.key)
		r.Kind, r.Time, r.Origin = messages.Record_EXPIRE, stored.Time, stored.Writer
		if err = a.storeValue(g, r); err == nil {
			err = a.endGroup(g)
		}
	}
	return valueBytes, errors.Join(err, a.batch.Delete(l.row))
}
