package kv

import (
	"context"
	"fmt"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// MaxListedLeases is the most that [Leases.List] returns at once.
const MaxListedLeases = model.MaxListedLeases

// ListedLease is a lease, with up to five of the things that end with it.
type ListedLease struct {
	ID LeaseID
	LeaseInfo
	Holds []Hold
}

// Hold is a key that has a lease, or a lock that a lease holds or waits for.
type Hold struct {
	Kind      HoldKind
	Tree, Key string
	// Holder is the name that was given to [Locks.Acquire].
	Holder string
	// Waiters counts those who wait for the lock.
	Waiters int
}

// HoldKind says what a lease has to do with a key.
type HoldKind string

const (
	// HoldKey is a key that was put with the lease.
	HoldKey HoldKind = "key"
	// HoldLock is a lock that the lease holds.
	HoldLock HoldKind = "lock"
	// HoldWait is a lock that the lease waits for.
	HoldWait HoldKind = "wait"
)

// List returns up to limit leases in the order of their ids, from the one that follows after.
// The zero LeaseID comes before all.
func (l *Leases) List(ctx context.Context, after LeaseID, limit int, options ...GetOption) ([]ListedLease, error) {
	read := readOf(options)
	if limit < 1 || limit > MaxListedLeases {
		read.err = fmt.Errorf("%w: the limit must be from 1 to %d, not %d", ErrInvalid, MaxListedLeases, limit)
	}
	if read.err != nil {
		return nil, fmt.Errorf("list leases: %w", read.err)
	}
	found, err := l.site.Lookup(ctx, &messages.LookupRequest{Stale: read.stale, Leases: &messages.LeaseQuery{After: after.id, Limit: uint32(limit)}})
	if err != nil {
		return nil, fmt.Errorf("list leases: %w", err)
	}
	var leases []ListedLease
	for _, listed := range found.ListedLeases {
		lease := ListedLease{ID: LeaseID{listed.Id}, LeaseInfo: newLeaseInfo(listed.Info)}
		for _, h := range listed.Holds {
			lease.Holds = append(lease.Holds, Hold{HoldKind(strings.ToLower(h.Kind.String())), h.Tree, string(h.Key), string(h.Holder), int(h.Waiters)})
		}
		leases = append(leases, lease)
	}
	return leases, nil
}
