package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A lease's members are the keys and the waiters that go with it.
const keyMember, waiterMember, historyMember byte = 0, 1, 2

func memberKey(lease uint64, kind byte, tree string, rest []byte) []byte {
	return append(appendName(append(appendNumberedPrefix(nil, spaceLeaseMembers, lease), kind), tree), rest...)
}

func fitsLease(lease *messages.StoredLease) bool {
	return lease.Members <= maxLeaseMembers && lease.Bytes <= maxLeaseBytes
}

// checkLeases makes sure that the leases of a write's puts exist, and have room.
func (a *applier) checkLeases(write *messages.Write) (*messages.WriteException, error) {
	leases := map[uint64]*messages.StoredLease{}
	for i, op := range write.Ops {
		if op.Lease == 0 {
			continue
		}
		lease, err := leases[op.Lease], error(nil)
		if lease == nil {
			if lease, err = readLease(a.batch.Reader, op.Lease); lease == nil {
				return refusal(messages.Code_NO_SUCH_LEASE, i), err
			}
			leases[op.Lease] = lease
		}
		name, _ := write.TreeOf(op)
		stored, err := a.readValue(name, op.Key)
		if stored.GetLease() != op.Lease {
			lease.Members, lease.Bytes = lease.Members+1, lease.Bytes+uint64(len(op.Key))
		}
		if err != nil || !fitsLease(lease) {
			return refusal(messages.Code_LEASE_FULL, i), err
		}
	}
	return nil, nil
}

// countMember counts a member in or out, unless its lease is ending.
func (a *applier) countMember(id uint64, members, sizeBytes int) error {
	// To find that a row is deleted, Pebble steps over all its versions, and there is one for each member.
	if id == a.endingLease {
		return nil
	}
	lease, err := readLease(a.batch.Reader, id)
	if lease == nil {
		return err
	}
	lease.Members, lease.Bytes = lease.Members+uint64(members), lease.Bytes+uint64(members*sizeBytes)
	return a.batch.SetMessage(leaseKey(id), lease)
}

// attach has a key of a touched tree go with a lease.
func (a *applier) attach(t *tree, key []byte, lease uint64) error {
	t.Leased++
	return errors.Join(a.batch.Set(memberKey(lease, keyMember, t.name, key), nil), a.countMember(lease, 1, len(key)))
}

// detach undoes attach, if the lease is not 0.
func (a *applier) detach(t *tree, key []byte, lease uint64) error {
	if lease == 0 {
		return nil
	}
	a.touch(t)
	t.Leased--
	return errors.Join(a.batch.Delete(memberKey(lease, keyMember, t.name, key)), a.countMember(lease, -1, len(key)))
}

// removeMembers deletes a lease's keys, as one batch in each tree, and its waiters, in the trees that are chosen.
func (a *applier) removeMembers(lease uint64, chosen func(tree string) bool) error {
	var t *tree
	var keys [][]byte
	members := store.Prefixed(appendNumberedPrefix(nil, spaceLeaseMembers, lease))
	members.Upper = append(bytes.Clone(members.Lower), historyMember)
	err := a.batch.Each(members, func(member, row []byte) (bool, error) {
		name, rest, ok := cutName(bytes.Clone(member[min(1, len(member)):]))
		if !ok {
			return false, store.Malformed(errors.New("a lease's member has no tree"))
		}
		if !chosen(name) {
			return true, nil
		}
		if member[0] == waiterMember {
			key, value, ok := cutName(rest)
			if !ok || len(row) != 8 || a.trees[name] == nil {
				return false, store.Malformed(errors.New("a lease's waiter has no queue"))
			}
			return true, a.dequeue(a.trees[name], []byte(key), binary.BigEndian.Uint64(row), &messages.StoredWaiter{Value: value, Lease: lease})
		}
		// A tree that was discarded has left its members behind.
		stored, err := a.readValue(name, rest)
		if err != nil || stored.GetLease() != lease {
			return true, errors.Join(err, a.batch.Delete(memberKey(lease, keyMember, name, rest)))
		}
		if t != a.trees[name] {
			err = a.deleteTogether(t, keys)
			t, keys = a.trees[name], nil
		}
		keys = append(keys, rest)
		return true, err
	})
	return errors.Join(err, a.deleteTogether(t, keys))
}

func (a *applier) deleteTogether(t *tree, keys [][]byte) error {
	if len(keys) > 0 && a.isReceived(t.name) {
		return a.evictKeys(t, keys)
	}
	g := a.beginGroup(t, len(keys) > 1)
	for _, key := range keys {
		if err := a.storeDelete(g, key); err != nil {
			return err
		}
	}
	return a.endGroup(g)
}
