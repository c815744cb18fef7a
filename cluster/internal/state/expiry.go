package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// scheduleExpiry lists a key under its deadline. A later write does not unlist
// it, which would take a read. The key expires only if its row still has that deadline.
func (a *applier) scheduleExpiry(tree string, key []byte, deadline uint64) error {
	if a.meta.NextExpiry == 0 || deadline < a.meta.NextExpiry {
		a.meta.NextExpiry = deadline
	}
	a.key = append(appendName(appendNumberedPrefix(a.key[:0], spaceExpiry, deadline), tree), key...)
	return a.batch.Set(a.key, nil)
}

// expire removes some of the keys whose deadline the entry's stamp has passed.
func (a *applier) expire() error {
	if a.meta.NextExpiry == 0 || a.meta.NextExpiry > a.entry.Stamp {
		return nil
	}
	// Starting at the next deadline skips what Pebble keeps of the rows done so far.
	rows := store.Prefixed([]byte{spaceExpiry})
	rows.Lower, a.meta.NextExpiry = appendNumberedPrefix(nil, spaceExpiry, a.meta.NextExpiry), 0
	work := budget{rows: maxExpiryRows, bytes: maxExpiryBytes}
	return a.batch.Each(rows, func(listing, _ []byte) (bool, error) {
		name, key, ok := cutName(listing[min(8, len(listing)):])
		if !ok {
			return false, store.Malformed(errors.New("an expiry has no tree"))
		}
		deadline := binary.BigEndian.Uint64(listing)
		if deadline > a.entry.Stamp || work.spent() {
			a.meta.NextExpiry = deadline
			return false, nil
		}
		valueBytes, err := a.expireKey(name, bytes.Clone(key), deadline)
		if err != nil {
			return false, err
		}
		work.spend(len(listing) + valueBytes/readDiscount)
		return true, a.batch.Delete(append([]byte{spaceExpiry}, listing...))
	})
}

func (a *applier) expireKey(name string, key []byte, deadline uint64) (valueBytes int, err error) {
	stored, err := a.inspectValue(name, key, func(value []byte) { valueBytes = len(value) })
	if err != nil || stored.GetDeadline() != deadline {
		return valueBytes, err
	}
	g := a.beginGroup(a.trees[name], false)
	r := a.newRecord(g, key)
	r.Kind, r.Time, r.Origin = messages.Record_EXPIRE, stored.Time, stored.Writer
	if err := a.storeValue(g, r); err != nil {
		return valueBytes, err
	}
	return valueBytes, a.endGroup(g)
}
