package kv

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Locks is a tree's keys as locks that last as long as a lease. They are the same keys as those of
// [Tree.Lock], and share their queues. A holder is known by its [Fence], which any process can use.
type Locks struct{ tree *Tree }

// Locks returns a tree as locks, which need level 2.
func (c *Client) Locks(tree string) *Locks { return &Locks{c.Tree(tree)} }

// Fence names one holding of one lock. Fences can be compared with ==.
type Fence struct {
	tree, key string
	version   Version
}

// ParseFence is the inverse of [Fence.String].
func ParseFence(text string) (Fence, error) {
	versionText, encoded, _ := strings.Cut(text, ".")
	version, versionErr := ParseVersion(versionText)
	name, nameErr := base64.RawURLEncoding.DecodeString(encoded)
	tree, key, found := strings.Cut(string(name), "/")
	if versionErr != nil || nameErr != nil || !found {
		return Fence{}, fmt.Errorf("%w: %.40q is not a fence; pass one just as taking the lock gave it", ErrInvalid, text)
	}
	return Fence{tree, key, version}, nil
}

// String returns the fence as text that is safe in a URL. Of one lock's fences, the later sorts after.
func (f Fence) String() string {
	return f.version.String() + "." + base64.RawURLEncoding.EncodeToString([]byte(f.tree+"/"+f.key))
}

// MarshalText implements [encoding.TextMarshaler].
func (f Fence) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Fence) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFence(string(text))
	return err
}

// Version rises from holder to holder, as [Lock.Version] does.
func (f Fence) Version() Version { return f.version }

// Condition holds until the lock is released or its lease ends. It is used as [Lock.Condition] is.
func (f Fence) Condition() Condition {
	return Condition{lock: guard{tree: f.tree, key: f.key, version: f.version, isSet: true}}
}

// Holder describes who has a lock.
type Holder struct {
	// Name is what Acquire was given.
	Name string
	// These two are zero for a holder from [Tree.Lock], and for a waiter that has yet to claim its turn.
	Lease LeaseID
	Fence Fence
}

// Acquire takes a lock until it is released or the lease ends. If it is held, Acquire waits its turn
// for up to wait, and then returns [ErrLocked]. The holder's name is for people, and may be empty.
func (l *Locks) Acquire(ctx context.Context, key string, lease LeaseID, holder string, wait time.Duration) (Fence, error) {
	result, err := l.tree.site.Acquire(ctx, l.tree.name, []byte(key), lease.id, holder, wait)
	if err != nil {
		return Fence{}, l.tree.wrap("lock", err)
	}
	return Fence{l.tree.name, key, newResult(result).Version}, nil
}

// Holder says who has a lock, or returns [ErrNotFound] if it is free.
func (l *Locks) Holder(ctx context.Context, key string) (Holder, error) {
	entry, err := l.tree.Get(ctx, key)
	holder := Holder{Lease: entry.Lease}
	if _, holder.Name, _ = strings.Cut(string(entry.Value), " "); !entry.Lease.IsZero() {
		holder.Fence = Fence{l.tree.name, key, entry.Version}
	}
	return holder, err
}

// Release frees a lock, or returns [ErrLockLost] if the fence is no longer its holder's.
func (l *Locks) Release(ctx context.Context, key string, fence Fence, options ...WriteOption) error {
	if fence.tree != l.tree.name || fence.key != key {
		return l.tree.wrap("unlock", fmt.Errorf("%w: the fence is of another lock", ErrInvalid))
	}
	w := l.tree.newSingleWrite(messages.Op_DELETE, key, nil)
	IfVersion(fence.version).applyToDelete(w)
	_, err := send(ctx, l.tree.site, &w.write, options)
	if _, failed := errors.AsType[model.FailedOp](err); failed {
		err = ErrLockLost
	}
	return l.tree.wrap("unlock", err)
}
