package kv

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// Leases are a site's leases. A lease lasts for its TTL after each renewal, and its keys then go
// in one write. Only time with a primary counts, and the first new primary after a renewal gives
// it its whole TTL again. So an outage ends no lease whose holder goes on renewing.
//
// A lease belongs to its site. A linked site sees its keys as plain ones, and then their deletes.
type Leases struct{ site binding.Site[Status] }

// Leases returns the site's leases, which need level 2.
func (c *Client) Leases() *Leases { return &Leases{c.site()} }

// LeaseID names a lease. IDs can be compared with ==, and no lease has the zero one.
type LeaseID struct{ id uint64 }

// ParseLeaseID is the inverse of [LeaseID.String].
func ParseLeaseID(text string) (LeaseID, error) {
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil || id == 0 {
		return LeaseID{}, fmt.Errorf("%w: %.40q is not a lease's id; pass one just as the grant gave it", ErrInvalid, text)
	}
	return LeaseID{id}, nil
}

// String returns the id as opaque text that is safe in a URL.
func (l LeaseID) String() string { return fmt.Sprintf("%016x", l.id) }

// IsZero reports whether l is the zero LeaseID.
func (l LeaseID) IsZero() bool { return l.id == 0 }

// MarshalText implements [encoding.TextMarshaler].
func (l LeaseID) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *LeaseID) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLeaseID(string(text))
	return err
}

// LeaseInfo describes a lease.
type LeaseInfo struct {
	TTL time.Duration
	// Remaining may be up to a second more than is left.
	Remaining time.Duration
	Keys      int
}

// LeaseOption is the option that [WithLease] returns.
type LeaseOption struct{ lease LeaseID }

// WithLease has a key go when the lease does, unless it has been put again without it. A lease
// holds up to [MaxBatchOps] keys, of [MaxBatchBytes] in all. One that has ended is [ErrNoSuchLease].
func WithLease(lease LeaseID) LeaseOption { return LeaseOption{lease} }

func (o LeaseOption) applyToOp(op *messages.Op) error {
	if op.Lease = o.lease.id; o.lease.IsZero() {
		return model.ErrZeroLease
	}
	return nil
}

func (o LeaseOption) applyToPut(w *singleWrite) { w.err = cmp.Or(w.err, o.applyToOp(&w.op)) }

// Grant makes a lease with a TTL of at least [MinLeaseTTL].
func (l *Leases) Grant(ctx context.Context, ttl time.Duration, options ...WriteOption) (LeaseID, error) {
	result, err := l.write(ctx, "grant", &messages.Op{Kind: messages.Op_GRANT, Ttl: uint64(ttl)}, options)
	if err != nil {
		return LeaseID{}, err
	}
	return LeaseID{messages.LeaseID(result.Time, result.Writer)}, nil
}

// Renew has a lease last for its TTL from now, and returns that. It rewrites no key.
func (l *Leases) Renew(ctx context.Context, lease LeaseID) (ttl time.Duration, err error) {
	result, err := l.write(ctx, "renew", &messages.Op{Kind: messages.Op_RENEW, Lease: lease.id}, nil)
	return time.Duration(result.More.GetTtl()), err
}

// Keep renews a lease at once, and then three times in each TTL, through any outage. It returns
// ctx's error, [ErrNoSuchLease], or another that waiting cannot mend. It does not revoke the lease.
func (l *Leases) Keep(ctx context.Context, lease LeaseID) error {
	const renewalsPerTTL, retryPause = 3, MinLeaseTTL / 4
	for {
		sent := time.Now()
		ttl, err := l.Renew(ctx, lease)
		if err != nil && !session.MayPass(err) {
			return err
		}
		select {
		case <-time.After(max(retryPause, ttl/renewalsPerTTL-time.Since(sent))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Revoke ends a lease now, and deletes its keys.
func (l *Leases) Revoke(ctx context.Context, lease LeaseID, options ...WriteOption) error {
	_, err := l.write(ctx, "revoke", &messages.Op{Kind: messages.Op_REVOKE, Lease: lease.id}, options)
	return err
}

// Get describes a lease, or returns [ErrNoSuchLease].
func (l *Leases) Get(ctx context.Context, lease LeaseID) (LeaseInfo, error) {
	found, err := l.site.Lookup(ctx, &messages.LookupRequest{Lease: lease.id})
	info := found.GetLease()
	if err != nil || info == nil {
		return LeaseInfo{}, fmt.Errorf("get a lease: %w", cmp.Or(err, ErrNoSuchLease))
	}
	return newLeaseInfo(info), nil
}

func newLeaseInfo(info *messages.LeaseInfo) LeaseInfo {
	return LeaseInfo{TTL: time.Duration(info.GetTtl()), Remaining: time.Duration(info.GetRemaining()), Keys: int(info.GetKeys())}
}

func (l *Leases) write(ctx context.Context, verb string, op *messages.Op, options []WriteOption) (model.Result, error) {
	w := new(write)
	w.message.Ops = []*messages.Op{op}
	result, err := send(ctx, l.site, w, options)
	if err != nil {
		err = fmt.Errorf("%s a lease: %w", verb, err)
	}
	return result, err
}
