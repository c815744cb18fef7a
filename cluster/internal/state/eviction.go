package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// No other site knows a lease. So when a one-way tree changes hands, its leased keys must end, or they
// would stay for good. The old writer ends them. If it is gone, the new one does: it has listed them
// under a lease that stands for all of the sender's.

// sendersLease is the id of no real lease, and has no row.
const sendersLease = model.ReservedLease

// leaseOnArrival returns the lease to store another site's put with.
func (a *applier) leaseOnArrival(t *tree, r *messages.Record) uint64 {
	if r.Leased && r.Kind == messages.Record_PUT && a.isReceived(t.name) {
		return sendersLease
	}
	return 0
}

func (a *applier) isOneWay(tree string) bool {
	return a.sources != nil && slices.ContainsFunc(a.links, func(link *messages.LinkSettings) bool { return link.CoversOneWay(tree) })
}

// evictOrphans ends the next of the keys whose leases were at a site that a tree was taken from.
func (a *applier) evictOrphans() error {
	if !a.meta.HasOrphans {
		return nil
	}
	a.meta.HasOrphans = false
	work := budget{rows: maxLeaseRows, bytes: maxRewrittenBytes}
	for _, t := range a.sorted() {
		if t.OrphansFrom == nil {
			continue
		}
		orphans := store.Prefixed(memberKey(sendersLease, keyMember, t.name, nil))
		orphans.Lower, t.OrphansFrom = memberKey(sendersLease, keyMember, t.name, t.OrphansFrom), nil
		a.touch(t)
		err := a.batch.Each(orphans, func(key, _ []byte) (bool, error) {
			if key = bytes.Clone(key); work.spent() {
				t.OrphansFrom, a.meta.HasOrphans = key, true
				return false, nil
			}
			valueBytes := 0
			stored, err := a.inspectValue(t.name, key, func(value []byte) { valueBytes = len(value) })
			if work.spend(len(key) + valueBytes); err != nil || stored.GetLease() != sendersLease {
				return true, errors.Join(err, a.batch.Delete(memberKey(sendersLease, keyMember, t.name, key)))
			}
			return true, a.expireValue(t, key, stored, 0)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// evict ends the next part of what leases hold in received trees.
func (a *applier) evict() error {
	clock := a.meta.Leases
	if clock.GetEvictFrom() == 0 {
		return nil
	}
	leases, rows := store.Prefixed([]byte{spaceLeases}), uint64(0)
	leases.Lower, clock.EvictFrom = leaseKey(clock.EvictFrom), 0
	return a.batch.Each(leases, func(key, row []byte) (bool, error) {
		var id uint64
		lease := new(messages.StoredLease)
		_, err := binary.Decode(key, binary.BigEndian, &id)
		if err = errors.Join(err, lease.UnmarshalVT(row)); err != nil || rows >= maxLeaseRows {
			clock.EvictFrom = id
			return false, store.Malformed(err)
		}
		rows += 1 + lease.Members
		return true, errors.Join(a.tick(), a.evictLease(id, lease))
	})
}

// evictLease ends a waiter's whole lease, which has its session ask again and be refused.
func (a *applier) evictLease(id uint64, lease *messages.StoredLease) error {
	var waits bool
	waiters := store.Prefixed(append(appendNumberedPrefix(nil, spaceLeaseMembers, id), waiterMember))
	err := a.batch.Each(waiters, func(member, _ []byte) (bool, error) {
		name, _, _ := cutName(member)
		waits = a.isReceived(name)
		return !waits, nil
	})
	if waits {
		return errors.Join(err, a.endLease(id, lease))
	}
	return errors.Join(err, a.removeMembers(id, a.isReceived))
}

// evictKeys ends puts under their own timestamps. A delete would also beat what the tree's
// new writer has put there since.
func (a *applier) evictKeys(t *tree, keys [][]byte) error {
	for _, key := range keys {
		stored, err := a.readValue(t.name, key)
		if err == nil {
			err = a.expireValue(t, key, stored, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
