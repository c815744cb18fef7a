package state

import (
	"cmp"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Lookup reads keys, a lease and conflicts as of one moment. It refuses a key in a tree of another mode,
// with a model.WrongMode, and too much to return, with model.ErrLargeRead.
func (s *State) Lookup(request *messages.LookupRequest) (*messages.Lookup, error) {
	if request.History != nil {
		page, err := s.ReadHistory(request.History)
		return &messages.Lookup{History: page}, err
	}
	found := &messages.Lookup{Entries: make([]*messages.KeyValue, len(request.Keys))}
	var refused error
	err := s.store.Read(func(v store.View) error {
		return v.Freeze(func(v store.View, meta *messages.StateMeta) (err error) {
			if refused, err = s.lookUpKeys(v, request.Keys, found.Entries); err == nil && request.Lease != 0 {
				found.Lease, err = describeLease(v, meta.Leases, request.Lease)
			}
			if err == nil && found.Lease != nil && request.LeaseTree != "" {
				found.LeaseKeys, err = historyKeysOf(v, request.Lease, request.LeaseTree)
			}
			if err == nil && request.Leases.GetLimit() > 0 {
				found.ListedLeases, err = s.describeLeases(v, meta.Leases, request.Leases)
			} else if err == nil && request.Leases != nil {
				found.Leases, err = listLeases(v, request.Leases)
			}
			if err == nil && request.Conflicts != nil {
				found.Conflicts, err = findConflicts(v.Reader, request.Conflicts)
			}
			return err
		})
	})
	if err = cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return found, nil
}

func (s *State) lookUpKeys(v store.View, keys []*messages.ReadKey, entries []*messages.KeyValue) (refused, err error) {
	var foundBytes uint64
	for i, key := range keys {
		entry, wrongMode, err := s.get(v, key)
		if err != nil || wrongMode != nil {
			return fmt.Errorf("key %d, in tree %q: %w", i, key.Tree, wrongMode), err
		}
		entries[i] = cmp.Or(entry, new(messages.KeyValue))
		entries[i].Key = nil
		if foundBytes += userBytes(entries[i]); foundBytes > model.MaxBatchBytes {
			return model.ErrLargeRead, nil
		}
	}
	return nil, nil
}
