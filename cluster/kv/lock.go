package kv

import (
	"context"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
)

// Lock is a key that one holder in a site has at a time. It renews itself until
// it is unlocked or lost, or its node or client is closed; then its key expires.
//
// [Lock.Done] closes a fifth of the TTL before the site can give the lock to
// another. That assumes that the data nodes' clocks agree to within that margin,
// and a holder that is paused may act before it looks. For safety that rests on
// no clock, fence with [Lock.Condition] or [Lock.Version].
//
// Each of two linked sites can grant one lock, so keep locks in a tree that no
// link ships.
type Lock struct {
	tree *Tree
	held *session.Lock
}

// Lock waits until it has taken the lock named key. Waiters are served in order of
// arrival, or at level 1 in no set order. If ctx ends while another holds the lock, the error
// matches [ErrLocked] and ctx's. ctx covers taking the lock, not holding it.
//
// ttl, at least [MinLockTTL], is how long a dead holder keeps the lock. A live one
// keeps it through an outage of up to half of that.
func (t *Tree) Lock(ctx context.Context, key string, ttl time.Duration) (*Lock, error) {
	return t.newLock(t.site.Lock(ctx, t.name, []byte(key), ttl))
}

// TryLock is [Tree.Lock], but returns [ErrLocked] at once if the lock is held.
func (t *Tree) TryLock(ctx context.Context, key string, ttl time.Duration) (*Lock, error) {
	return t.newLock(t.site.TryLock(ctx, t.name, []byte(key), ttl))
}

func (t *Tree) newLock(held *session.Lock, err error) (*Lock, error) {
	if err != nil {
		return nil, t.wrap("lock", err)
	}
	return &Lock{t, held}, nil
}

// Key returns the lock's key.
func (l *Lock) Key() string { return string(l.held.Key) }

// Done is closed once the lock may no longer be counted on, or has been unlocked.
func (l *Lock) Done() <-chan struct{} { return l.held.Done() }

// Err matches [ErrLockLost], and says why, once the lock has been lost. It is nil
// while the lock is held, and if [Lock.Unlock] came first.
func (l *Lock) Err() error { return l.held.Err() }

// Version is that of the write that took the lock. It rises from holder to holder,
// so another system can refuse a holder older than one that it has seen. It is
// not for [IfVersion]: the key's own version changes with each renewal.
func (l *Lock) Version() Version { return newResult(l.held.Acquired).Version }

// Condition holds for as long as the site counts this holder as the lock's. Give
// it to a put or a delete of any key in the lock's tree, or to [Batch.Check] with
// [Lock.Key]. In a [Txn] it works in any tree.
func (l *Lock) Condition() Condition {
	return Condition{lock: guard{tree: l.held.Tree, key: l.Key(), token: string(l.held.Token), isSet: true}}
}

// Unlock closes [Lock.Done] and frees the lock. It returns [ErrLockLost] if the
// lock was no longer this holder's. After any other error the lock is freed when
// its TTL ends. Unlock may be called more than once.
func (l *Lock) Unlock(ctx context.Context) error { return l.tree.wrap("unlock", l.held.Unlock(ctx)) }
