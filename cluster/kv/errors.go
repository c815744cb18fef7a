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

	// ErrUnauthorized is a missing or unknown token.
	ErrUnauthorized = session.ErrUnauthorized
	// ErrForbidden is a token that does not allow the call.
	ErrForbidden = session.ErrForbidden

	// ErrRefused is a failover or a change of members that the site will not
	// make. The message says why.
	ErrRefused = session.ErrRefused
	// ErrNoSuchMember is a name that is not in the site's membership.
	ErrNoSuchMember = session.ErrNoSuchMember

	// ErrClosed means that the client was closed, or that its embedded node has
	// stopped. It comes together with [ErrUnavailable] or [ErrUnknownOutcome].
	ErrClosed = session.ErrClosed
)

// ConditionError is a write that changed nothing because a [Condition] did not hold.
type ConditionError struct {
	// Key is the key whose condition failed; in a batch, the first such.
	Key string
}

func (e *ConditionError) Error() string {
	return fmt.Sprintf("%v for key %q", ErrConditionFailed, e.Key)
}

// Unwrap returns [ErrConditionFailed].
func (e *ConditionError) Unwrap() error { return ErrConditionFailed }
