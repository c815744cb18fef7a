package state

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Leases run on a clock of their own, which only entries move. Renewals are in the same log,
// so no primary, however stale, can end a lease whose renewal has been acknowledged.
//
// A renewal changes the lease's row and nothing else. The lease stays listed under an earlier
// end, and is listed afresh when that comes.

func leaseKey(id uint64) []byte { return appendNumberedPrefix(nil, spaceLeases, id) }

func leaseEndKey(at, id uint64) []byte {
	return binary.BigEndian.AppendUint64(appendNumberedPrefix(nil, spaceLeaseEnds, at), id)
}

// readLease returns nil if there is no such lease.
func readLease(rows store.Reader, id uint64) (*messages.StoredLease, error) {
	lease := new(messages.StoredLease)
	if found, err := rows.Get(leaseKey(id), lease.UnmarshalVT); !found || err != nil {
		return nil, err
	}
	return lease, nil
}

// restore gives a lease its whole TTL from the first change of primary since it was renewed,
// and returns its end.
func restore(lease *messages.StoredLease, clock *messages.LeaseClock) (end uint64) {
	if i, _ := slices.BinarySearch(clock.TermStarts, lease.Renewed+1); i < len(clock.TermStarts) && !lease.Restored {
		lease.Renewed, lease.Restored = clock.TermStarts[i], true
	}
	return lease.Renewed + lease.Ttl
}

func (a *applier) tickLeases(term uint64) {
	clock := a.meta.Leases
	if a.term = term; clock == nil {
		return
	}
	if clock.Term != term {
		clock.Now, clock.Term = clock.Now+1, term
		clock.TermStarts = append(clock.TermStarts[max(0, len(clock.TermStarts)+1-keptTermStarts):], clock.Now)
	}
	clock.Now += a.entry.Elapsed
}

// checkOwner keeps a confined write from others' leases, and notes whose a new lease would be.
func (a *applier) checkOwner(write *messages.Write) (*messages.WriteException, error) {
	if a.owner = write.Owner; !write.Confined || a.level == messages.FirstLevel {
		return nil, nil
	}
	var checked uint64
	for i, op := range write.Ops {
		if op.Lease == 0 || op.Lease == checked {
			continue
		}
		checked = op.Lease
		if lease, err := readLease(a.batch.Reader, op.Lease); err != nil || (lease != nil && lease.Owner != write.Owner) {
			return &messages.WriteException{Code: messages.Code_FORBIDDEN, Op: uint32(i), Reason: model.ForeignLease}, err
		}
	}
	return nil, nil
}

func (a *applier) grant(_ string, op *messages.Op) (*messages.WriteException, error) {
	id := cmp.Or(op.Lease, messages.LeaseID(a.meta.Clock, a.meta.Incarnation()))
	taken, err := readLease(a.batch.Reader, id)
	if taken != nil && op.Lease != 0 {
		return refusal(messages.Code_LEASE_EXISTS, 0), err
	}
	if err != nil || taken != nil || a.meta.Leases.GetCount() >= maxLeases {
		return refusal(messages.Code_TOO_MANY_LEASES, 0), err
	}
	if a.meta.Leases == nil {
		// Starting at the time of day keeps the listings clear of those that have been deleted.
		a.meta.Leases = &messages.LeaseClock{Now: a.meta.Clock, Next: a.meta.Clock + lookAheadNanos, Term: a.term}
	}
	clock := a.meta.Leases
	clock.Count++
	return nil, a.listLease(id, &messages.StoredLease{Ttl: op.Ttl, Renewed: clock.Now, Owner: a.owner}, clock.Now+op.Ttl)
}

func (a *applier) listLease(id uint64, lease *messages.StoredLease, end uint64) error {
	lease.Listed, a.meta.Leases.Next = end, min(a.meta.Leases.Next, end)
	return errors.Join(a.batch.Set(leaseEndKey(end, id), nil), a.batch.SetMessage(leaseKey(id), lease))
}

func (a *applier) renew(_ string, op *messages.Op) (*messages.WriteException, error) {
	lease, err := readLease(a.batch.Reader, op.Lease)
	if lease == nil {
		return refusal(messages.Code_NO_SUCH_LEASE, 0), err
	}
	lease.Renewed, lease.Restored = a.meta.Leases.GetNow(), false
	return &messages.WriteException{Ttl: lease.Ttl}, a.batch.SetMessage(leaseKey(op.Lease), lease)
}

func (a *applier) revoke(_ string, op *messages.Op) (*messages.WriteException, error) {
	lease, err := readLease(a.batch.Reader, op.Lease)
	switch {
	case lease == nil:
		return refusal(messages.Code_NO_SUCH_LEASE, 0), err
	case a.rewrittenBytes > maxRewrittenBytes:
		return refusal(messages.Code_OVERLOADED, 0), nil
	}
	return nil, a.endLease(op.Lease, lease)
}

// endLease removes a lease and all that it holds, at the clock's time.
func (a *applier) endLease(id uint64, lease *messages.StoredLease) error {
	const rowOverheadBytes = 128
	a.rewrittenBytes += int(lease.Bytes + lease.Members*rowOverheadBytes + lease.HistoryCost)
	if a.meta.Leases.Count--; a.meta.Leases.Count == 0 {
		a.meta.Leases = nil
	}
	if err := errors.Join(a.batch.Delete(leaseKey(id)), a.batch.Delete(leaseEndKey(lease.Listed, id))); err != nil {
		return err
	}
	a.endingLease = id
	defer func() { a.endingLease = 0 }()
	return errors.Join(a.removeMembers(id, func(string) bool { return true }), a.removeHistoryMembers(id))
}

// endLeases ends some of the leases whose time has come.
func (a *applier) endLeases() error {
	clock := a.meta.Leases
	if clock == nil || clock.Next > clock.Now {
		return nil
	}
	// It looks only so far ahead, since Pebble takes a step for each lease that has been revoked.
	listed := store.Span{Lower: leaseEndKey(clock.Next, 0), Upper: leaseEndKey(clock.Now+lookAheadNanos, 0), PrefixBytes: 1}
	clock.Next = clock.Now + lookAheadNanos
	rows := uint64(0)
	return a.batch.Each(listed, func(listing, _ []byte) (bool, error) {
		if len(listing) != 16 {
			return false, store.Malformed(errors.New("a lease's end has the wrong length"))
		}
		at, id := binary.BigEndian.Uint64(listing), binary.BigEndian.Uint64(listing[8:])
		if at > clock.Now || rows >= maxLeaseRows {
			clock.Next = min(clock.Next, at)
			return false, nil
		}
		lease, err := readLease(a.batch.Reader, id)
		if lease == nil {
			return false, errors.Join(err, store.Malformed(errors.New("a lease is listed, and has no row")))
		}
		rows++
		if end := restore(lease, clock); end > clock.Now {
			return true, errors.Join(a.batch.Delete(leaseEndKey(at, id)), a.listLease(id, lease, end))
		}
		rows += lease.Members + lease.HistoryKeys
		return true, errors.Join(a.tick(), a.endLease(id, lease))
	})
}
