package kv

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
)

var (
	// ErrNotFound is a read of a key that is absent.
	ErrNotFound = session.ErrNotFound

	// ErrUnknownOutcome is a change that was sent and not answered: it may have
	// taken effect, or may yet. Make a write safe to repeat with
	// [IdempotencyKey] or a [Condition]. Every other error means that nothing
	// was changed.
	ErrUnknownOutcome = session.ErrUnknownOutcome

	// ErrUnavailable means that no primary was found in time, that the site has
	// too few copies to take the write, or that a scan or backup was cut short.
	// The message has the site's own reason.
	ErrUnavailable = session.ErrUnavailable
	// ErrConditionFailed matches every [*ConditionError].
	ErrConditionFailed = session.ErrConditionFailed
	// ErrInvalid is a bad name, an empty key or batch, or a bad option.
	ErrInvalid = session.ErrInvalid
	// ErrTooLarge is a request beyond a limit, which the message states.
	ErrTooLarge = session.ErrTooLarge
	// ErrNoSpace means that the site's disks are nearly full. Reads and deletes
	// still work.
	ErrNoSpace = session.ErrNoSpace
	// ErrOverloaded means that too much is waiting already. Slow down and try again.
	ErrOverloaded = session.ErrOverloaded
	// ErrIdempotencyMismatch is an [IdempotencyKey] reused for a different write.
	ErrIdempotencyMismatch = session.ErrIdempotencyMismatch
	// ErrWrongMode is a use of a tree whose first write gave it another [Mode].
	ErrWrongMode = session.ErrWrongMode
	// ErrOverflow is an add that would take a counter beyond an int64.
	ErrOverflow = session.ErrOverflow
	// ErrDrained is a write to a site that [Client.Drain] has closed to writes.
	ErrDrained = session.ErrDrained
	// ErrDeposed is a write made under a node's WhilePrimary after its term has
	// ended. It comes with [ErrUnknownOutcome] if the write was on its way then.
	ErrDeposed = session.ErrDeposed

	// ErrTrimmed is a watch whose position the feed no longer holds, or never did.
	// Drop what was learnt from it, and watch again [WithInitial].
	ErrTrimmed = session.ErrTrimmed
	// ErrLocked means that another holder has the lock.
	ErrLocked = session.ErrLocked
	// ErrLockLost means that a [Lock] has ended without being unlocked.
	ErrLockLost = session.ErrLockLost

	// ErrUnauthorized is a missing or unknown token.
	ErrUnauthorized = session.ErrUnauthorized
	// ErrForbidden is a token that does not allow the call.
	ErrForbidden = session.ErrForbidden

	// ErrRefused is a failover, or a change of members or links, that the site will
	// not make. The message says why.
	ErrRefused = session.ErrRefused
	// ErrNoSuchMember is a name that is not in the site's membership.
	ErrNoSuchMember = session.ErrNoSuchMember
	// ErrNoSuchLink is the name of a site that this one has no link to.
	ErrNoSuchLink = session.ErrNoSuchLink

	// ErrClosed means that the client was closed, or that its embedded node has
	// stopped. It comes together with [ErrUnavailable] or [ErrUnknownOutcome].
	ErrClosed = session.ErrClosed
)

// ConditionError is a write that changed nothing because a [Condition] did not hold.
type ConditionError struct {
	// Key is the key whose condition failed; in a batch, the first such.
	Key string
}

// Error names the key.
func (e *ConditionError) Error() string {
	return fmt.Sprintf("%v for key %q", ErrConditionFailed, e.Key)
}

// Unwrap returns [ErrConditionFailed].
func (e *ConditionError) Unwrap() error { return ErrConditionFailed }
