package kv

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

var (
	// ErrNotFound is a read of a key that is absent.
	ErrNotFound = model.ErrNotFound

	// ErrUnknownOutcome is a change that was sent and not answered: it may have
	// taken effect, or may yet. Make a write safe to repeat with
	// [IdempotencyKey] or a [Condition]. Every other error means that nothing
	// was changed.
	ErrUnknownOutcome = model.ErrUnknownOutcome

	// ErrUnavailable means that no primary was found in time, that the site has
	// too few copies to take the write, or that a scan or backup was cut short.
	// The message has the site's own reason.
	ErrUnavailable = model.ErrUnavailable
	// ErrConditionFailed matches every [*ConditionError].
	ErrConditionFailed = model.ErrConditionFailed
	// ErrInvalid is a bad name, an empty key or batch, or a bad option.
	ErrInvalid = model.ErrInvalid
	// ErrTooLarge is a request beyond a limit, which the message states.
	ErrTooLarge = model.ErrTooLarge
	// ErrNoSpace means that the site's disks are nearly full. Reads and deletes
	// still work.
	ErrNoSpace = model.ErrNoSpace
	// ErrOverloaded means that too much is waiting already. Slow down and try again.
	ErrOverloaded = model.ErrOverloaded
	// ErrIdempotencyMismatch is an [IdempotencyKey] reused for a different write.
	ErrIdempotencyMismatch = model.ErrIdempotencyMismatch
	// ErrWrongMode is a use of a tree whose first write gave it another [Mode].
	ErrWrongMode = model.ErrWrongMode
	// ErrOverflow is an add that would take a counter beyond an int64.
	ErrOverflow = model.ErrOverflow
	// ErrDrained is a write to a site that [Client.Drain] has closed to writes.
	ErrDrained = model.ErrDrained
	// ErrReadOnly is a write to a one-way tree at a site that receives it. The message names
	// the site that it comes from.
	ErrReadOnly = model.ErrReadOnly
	// ErrNeedsUpgrade is a request that the site's level is too low for, or a backup
	// in a format too old for the data. The message says what to upgrade.
	ErrNeedsUpgrade = model.ErrNeedsUpgrade
	// ErrDeposed is a write made under a node's WhilePrimary after its term has
	// ended. It comes with [ErrUnknownOutcome] if the write was on its way then.
	ErrDeposed = model.ErrDeposed

	// ErrTrimmed is a watch whose position the feed no longer holds, or never did.
	// Drop what was learnt from it, and watch again [WithInitial].
	ErrTrimmed = model.ErrTrimmed
	// ErrCompacted is a revision that a [History] no longer keeps. It also matches [ErrTrimmed].
	ErrCompacted = model.ErrCompacted
	// ErrFutureRevision is a revision that a [History] has yet to reach.
	ErrFutureRevision = model.ErrFutureRevision
	// ErrLocked means that another holder has the lock.
	ErrLocked = model.ErrLocked
	// ErrLockLost means that a [Lock] has ended without being unlocked, or that a [Fence]
	// is no longer the holder's.
	ErrLockLost = model.ErrLockLost
	// ErrNoSuchLease is a lease that has ended, or that this site never granted.
	ErrNoSuchLease = model.ErrNoSuchLease

	// ErrUnauthorized is a missing or unknown token.
	ErrUnauthorized = model.ErrUnauthorized
	// ErrForbidden is a token that does not allow the call, the tree or the lease.
	ErrForbidden = model.ErrForbidden

	// ErrRefused is a failover, or a change of members or links, that the site will
	// not make. The message says why.
	ErrRefused = model.ErrRefused
	// ErrNoSuchMember is a name that is not in the site's membership.
	ErrNoSuchMember = model.ErrNoSuchMember
	// ErrNoSuchLink is the name of a site that this one has no link to.
	ErrNoSuchLink = model.ErrNoSuchLink

	// ErrClosed means that the client was closed, or that its embedded node has
	// stopped. It comes together with [ErrUnavailable] or [ErrUnknownOutcome].
	ErrClosed = model.ErrClosed
)

// ConditionError is a write that changed nothing because a [Condition] or a [Bound]
// did not hold, or a key to be touched was absent.
type ConditionError struct {
	// Key is the key whose condition failed; in a batch, the first such.
	Key string
	// Tree is the key's, if the write was a [Txn].
	Tree string
}

// Error names the key.
func (e *ConditionError) Error() string {
	if e.Tree != "" {
		return fmt.Sprintf("%v for key %q in tree %q", ErrConditionFailed, e.Key, e.Tree)
	}
	return fmt.Sprintf("%v for key %q", ErrConditionFailed, e.Key)
}

// Unwrap returns [ErrConditionFailed].
func (e *ConditionError) Unwrap() error { return ErrConditionFailed }
