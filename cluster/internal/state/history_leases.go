package state

import (
	"bytes"
	"errors"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// countHistoryMember has a key of a history tree join a lease or, with a change of -1, leave it.
func (a *applier) countHistoryMember(id uint64, tree string, key []byte, change int) (err error) {
	if id == 0 {
		return nil
	}
	if member := memberKey(id, historyMember, tree, key); change > 0 {
		err = a.batch.Set(member, nil)
	} else {
		err = a.batch.Delete(member)
	}
	if err != nil || id == a.endingLease {
		return err
	}
	lease, err := readLease(a.batch.Reader, id)
	if lease == nil {
		return err
	}
	lease.HistoryKeys, lease.HistoryCost = lease.HistoryKeys+uint64(change), lease.HistoryCost+uint64(change*(len(key)+keyCost))
	return a.batch.SetMessage(leaseKey(id), lease)
}

// removeHistoryMembers deletes an ending lease's keys, as one revision in each tree.
func (a *applier) removeHistoryMembers(lease uint64) error {
	var r revision
	a.forgetLastHead()
	prefix := append(appendNumberedPrefix(nil, spaceLeaseMembers, lease), historyMember)
	return a.batch.Each(store.Prefixed(prefix), func(member, _ []byte) (bool, error) {
		name, key, ok := cutName(bytes.Clone(member))
		if !ok {
			return false, store.Malformed(errors.New("a lease's member has no tree"))
		}
		// A tree that was dropped has left its members behind.
		head, err := a.readHead(name, key)
		if err != nil || head.GetLease() != lease {
			return true, errors.Join(err, a.batch.Delete(memberKey(lease, historyMember, name, key)))
		}
		if t := a.trees[name]; r.tree != t {
			r = a.beginRevision(t)
		}
		return true, r.delete(key, head)
	})
}

// historyKeysOf returns a lease's keys in one history tree.
func historyKeysOf(v store.View, lease uint64, tree string) (keys [][]byte, err error) {
	err = v.Each(store.Prefixed(memberKey(lease, historyMember, tree, nil)), func(key, _ []byte) (bool, error) {
		var head messages.StoredHead
		_, err := v.Get(headKey(nil, tree, key), head.UnmarshalVT)
		if head.Lease == lease {
			keys = append(keys, bytes.Clone(key))
		}
		return true, err
	})
	return keys, err
}

// withRevision adds to the outcome of an op on a lease the revision of the tree that its write names.
func (a *applier) withRevision(name string, outcome *messages.WriteException) *messages.WriteException {
	if outcome == nil {
		outcome = new(messages.WriteException)
	}
	outcome.Revision = revisionsOf(a.trees[name].stored()).Latest
	return outcome
}
