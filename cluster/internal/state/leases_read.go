package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// describeLease returns nil if there is no such lease.
func describeLease(v store.View, clock *messages.LeaseClock, id uint64) (*messages.LeaseInfo, error) {
	lease, err := readLease(v.Reader, id)
	if lease == nil || clock == nil {
		return nil, err
	}
	return infoOf(lease, clock), nil
}

func infoOf(lease *messages.StoredLease, clock *messages.LeaseClock) *messages.LeaseInfo {
	end := restore(lease, clock)
	return &messages.LeaseInfo{Ttl: lease.Ttl, Remaining: end - min(end, clock.Now), Keys: lease.Members + lease.HistoryKeys, Owner: lease.Owner}
}

// eachLease passes on the leases that a query asks for, in the order of their ids, while more are wanted.
func eachLease(v store.View, query *messages.LeaseQuery, take func(id uint64, lease *messages.StoredLease) (more bool)) error {
	leases := store.Prefixed([]byte{spaceLeases})
	leases.Lower = append(leaseKey(query.After), 0)
	return v.Each(leases, func(id, row []byte) (bool, error) {
		lease := new(messages.StoredLease)
		if err := lease.UnmarshalVT(row); err != nil || len(id) != 8 || (query.Owner != "" && query.Owner != lease.Owner) {
			return true, store.Malformed(err)
		}
		return take(binary.BigEndian.Uint64(id), lease), nil
	})
}

// listLeases returns only the ids, and so needs no pages.
func listLeases(v store.View, query *messages.LeaseQuery) (ids []uint64, err error) {
	err = eachLease(v, query, func(id uint64, _ *messages.StoredLease) bool {
		ids = append(ids, id)
		return true
	})
	return ids, err
}

// describeLeases returns a page of leases.
func (s *State) describeLeases(v store.View, clock *messages.LeaseClock, query *messages.LeaseQuery) (page []*messages.ListedLease, err error) {
	err = eachLease(v, query, func(id uint64, lease *messages.StoredLease) bool {
		page = append(page, &messages.ListedLease{Id: id, Info: infoOf(lease, clock)})
		return len(page) < int(query.Limit)
	})
	for _, listed := range page {
		if err == nil {
			listed.Holds, err = s.holdsOf(v, listed.Id)
		}
	}
	return page, err
}

// holdsOf looks at only so many of a lease's members.
func (s *State) holdsOf(v store.View, lease uint64) (holds []*messages.LeaseHold, err error) {
	seen := 0
	err = v.Each(store.Prefixed(appendNumberedPrefix(nil, spaceLeaseMembers, lease)), func(member, _ []byte) (bool, error) {
		tree, key, ok := cutName(bytes.Clone(member[min(1, len(member)):]))
		if !ok {
			return false, store.Malformed(errors.New("a lease's member has no tree"))
		}
		hold, err := s.describeHold(v, lease, member[0], tree, key)
		if hold != nil {
			holds = append(holds, hold)
		}
		seen++
		return seen < model.MaxListedHolds, err
	})
	return holds, err
}

// describeHold returns nil for a member that a dropped or discarded tree has left behind.
func (s *State) describeHold(v store.View, lease uint64, kind byte, tree string, key []byte) (*messages.LeaseHold, error) {
	hold := &messages.LeaseHold{Tree: tree, Key: key}
	switch kind {
	case historyMember:
		var head messages.StoredHead
		if _, err := v.Get(headKey(nil, tree, key), head.UnmarshalVT); head.Lease != lease {
			return nil, err
		}
		return hold, nil
	case waiterMember:
		lock, _, _ := cutName(key)
		hold.Kind, hold.Key = messages.LeaseHold_WAIT, []byte(lock)
	default:
		found, _, err := s.get(v, &messages.ReadKey{Tree: tree, Key: key})
		if found.GetLease() != lease {
			return nil, err
		}
		if holder, isLock := model.HolderOf(found.Value); isLock {
			hold.Kind, hold.Holder = messages.LeaseHold_LOCK, holder
		}
	}
	queue := new(messages.StoredQueue)
	_, err := v.Get(queueKey(tree, hold.Key), queue.UnmarshalVT)
	hold.Waiters = queue.Waiters
	return hold, err
}
