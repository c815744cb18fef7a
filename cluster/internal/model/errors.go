package model

import (
	"errors"
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

// Package kv exports and explains these.
var (
	ErrNotFound            = errors.New("key not found")
	ErrConditionFailed     = errors.New("condition failed")
	ErrUnavailable         = errors.New("unavailable")
	ErrUnknownOutcome      = errors.New("outcome unknown")
	ErrInvalid             = errors.New("invalid request")
	ErrTooLarge            = errors.New("too large")
	ErrNoSpace             = errors.New("no space")
	ErrOverloaded          = errors.New("overloaded")
	ErrIdempotencyMismatch = errors.New("the idempotency key was used for a different write")
	ErrUnauthorized        = errors.New("unauthorized")
	ErrForbidden           = errors.New("forbidden")
	ErrRefused             = errors.New("refused")
	ErrNoSuchMember        = errors.New("no such member")
	ErrClosed              = errors.New("the node or client is closed")
	ErrWrongMode           = errors.New("wrong mode")
	ErrOverflow            = errors.New("the counter would overflow 64 bits")
	ErrTrimmed             = errors.New("the feed does not go on from that position; start again from the initial state")
	ErrDeposed             = errors.New("this node is no longer the primary")
	ErrDrained             = errors.New("drained")
	ErrNoSuchLink          = errors.New("no such link")
	ErrLocked              = errors.New("the lock is held")
	ErrLockLost            = errors.New("the lock was lost")
	ErrNeedsUpgrade        = errors.New("needs an upgrade")
	ErrReadOnly            = errors.New("read-only")
	ErrNoSuchLease         = errors.New("no such lease; it may have ended")
	ErrFutureRevision      = errors.New("the revision has not been made yet")
	ErrCompacted           = error(compacted{})
)

// compacted matches [ErrTrimmed], which is what ends a watch of any other tree that has fallen behind.
type compacted struct{}

func (compacted) Error() string { return "the revision has been compacted" }
func (compacted) Unwrap() error { return ErrTrimmed }

// ErrLeaseExists refuses a grant with an id that is in use.
var ErrLeaseExists = fmt.Errorf("%w: a lease has that id already", ErrRefused)

// ErrImporting refuses the use of a history tree that is only partly there.
var ErrImporting = fmt.Errorf("%w: an import into the tree has not ended; run it again, or drop the tree", ErrRefused)

// ErrLargeRevision refuses a write to a history tree that would do too much at once.
var ErrLargeRevision = fmt.Errorf("%w: one revision deletes, compares and copies at most 64 MiB, where each key counts %d bytes more; take a smaller range", ErrTooLarge, KeyCost)

// ErrClosedUnavailable is the answer to a call that a closed backend never sent.
var ErrClosedUnavailable = fmt.Errorf("%w: %w", ErrUnavailable, ErrClosed)

// ErrLargeSet refuses the delete of a set that is too large for one write.
var ErrLargeSet = fmt.Errorf("%w: one write can delete sets of %d members or 4 MiB in all; delete this set by itself, with no idempotency key", ErrTooLarge, MaxBatchOps)

// ErrLargeRead refuses a read of many keys.
var ErrLargeRead = fmt.Errorf("%w: the values that one read finds must be within %d bytes (4 MiB); ask for fewer keys", ErrTooLarge, MaxBatchBytes)

// ForeignLease is why a token that is held to some trees may not use a lease.
const ForeignLease = "the lease was granted to another name than the token's"

// Uncovered is why such a token may not use a tree. It is the same whether or not the tree exists.
func Uncovered(tree string) string {
	return fmt.Sprintf("the token does not cover tree %.*q", MaxTreeNameBytes+1, tree)
}

// Transient says why an attempt failed that is worth making again soon.
type Transient string

func (t Transient) Error() string { return string(t) }

// NoAnswer is the failure of an attempt that ran out of time.
const NoAnswer Transient = "the site did not answer in time"

// FailedOp is the index of the op whose condition did not hold.
type FailedOp int

func (f FailedOp) Error() string { return fmt.Sprintf("the condition of operation %d failed", int(f)) }

// WrongMode is the error for using a tree of this mode as one of another.
type WrongMode messages.Mode

func (m WrongMode) Error() string {
	return fmt.Sprintf("%v: the tree's mode is %s, and stays so until the tree is dropped and any tombstones for a link have gone", ErrWrongMode, messages.Word(messages.Mode(m)))
}

func (WrongMode) Unwrap() error { return ErrWrongMode }

// ReplyError returns the error in a reply, or nil. It counts an unknown outcome
// as [Transient], so whoever sends a change must look for that first.
func ReplyError(reply *messages.Reply) error {
	reason := ReasonOf(reply)
	kind := ErrUnavailable
	switch reply.GetCode() {
	case messages.Code_OK:
		return nil
	case messages.Code_NO_PRIMARY, messages.Code_NOT_SERVING, messages.Code_UNKNOWN_OUTCOME, messages.Code_FORGOTTEN:
		return Transient(reason)
	case messages.Code_IDEMPOTENCY_MISMATCH:
		return ErrIdempotencyMismatch
	case messages.Code_TOO_MANY_TREES:
		return fmt.Errorf("%w: a site holds at most %d trees, and %d names counting dropped trees that have been linked", ErrTooLarge, MaxTrees, MaxTreeNames)
	case messages.Code_DEPOSED:
		return ErrDeposed
	case messages.Code_DRAINED:
		return fmt.Errorf("%w: this site refuses writes until it is undrained; use a linked site", ErrDrained)
	case messages.Code_NO_SUCH_LINK:
		kind = ErrNoSuchLink
	case messages.Code_NEEDS_UPGRADE:
		kind = ErrNeedsUpgrade
	case messages.Code_OVERLOADED:
		kind = ErrOverloaded
	case messages.Code_NO_SPACE:
		kind = ErrNoSpace
	case messages.Code_INVALID:
		kind = ErrInvalid
	case messages.Code_TOO_LARGE:
		kind = ErrTooLarge
	case messages.Code_REFUSED:
		kind = ErrRefused
	case messages.Code_NO_SUCH_MEMBER:
		kind = ErrNoSuchMember
	}
	return fmt.Errorf("%w: %s", kind, reason)
}

// RefusalOf returns the error of a write that the state refused.
func RefusalOf(write *messages.Write, e *messages.WriteException) error {
	op := min(int(e.Op), len(write.Ops)-1)
	switch e.Code {
	case messages.Code_CONDITION_FAILED:
		return FailedOp(op)
	case messages.Code_WRONG_MODE:
		if len(write.Trees) > 0 {
			return inOp(write, op, WrongMode(e.Mode))
		}
		return WrongMode(e.Mode)
	case messages.Code_OVERFLOW:
		return inOp(write, op, ErrOverflow)
	case messages.Code_LEASE_EXISTS:
		return ErrLeaseExists
	case messages.Code_COMPACTED:
		return fmt.Errorf("%w: the tree is compacted to %d", ErrCompacted, e.Revision)
	case messages.Code_FUTURE_REVISION:
		return fmt.Errorf("%w: the latest is %d", ErrFutureRevision, e.Revision)
	case messages.Code_REFUSED:
		if e.Reason == "" {
			return ErrImporting
		}
		return fmt.Errorf("%w: %s", ErrRefused, e.Reason)
	case messages.Code_TOO_LARGE:
		if write.Mode == messages.Mode_MODE_HISTORY {
			return ErrLargeRevision
		}
		if write.Ops[op].Kind == messages.Op_TOUCH {
			return inOp(write, op, fmt.Errorf("%w: the values that one write touches must be within %d bytes (4 MiB)", ErrTooLarge, MaxBatchBytes))
		}
		return inOp(write, op, ErrLargeSet)
	case messages.Code_READ_ONLY:
		return inOp(write, op, fmt.Errorf("%w: %s", ErrReadOnly, e.Reason))
	case messages.Code_FORBIDDEN:
		return inOp(write, op, fmt.Errorf("%w: %s", ErrForbidden, e.Reason))
	case messages.Code_NO_SUCH_LEASE:
		return inOp(write, op, ErrNoSuchLease)
	case messages.Code_TOO_MANY_LEASES:
		return fmt.Errorf("%w: a site holds at most %d leases", ErrTooLarge, MaxLeases)
	case messages.Code_LEASE_FULL:
		if write.Mode == messages.Mode_MODE_HISTORY {
			return inOp(write, op, fmt.Errorf("%w: a lease holds at most 64 MiB of keys in history trees, where each counts %d bytes more", ErrTooLarge, KeyCost))
		}
		return inOp(write, op, fmt.Errorf("%w: a lease holds at most %d keys, of %d bytes (4 MiB) in all", ErrTooLarge, MaxBatchOps, MaxBatchBytes))
	case messages.Code_NEEDS_UPGRADE:
		return inOp(write, op, fmt.Errorf("%w: the tree is shipped to a site at level 1, which knows no touch; upgrade that site", ErrNeedsUpgrade))
	case messages.Code_OVERLOADED:
		return fmt.Errorf("%w: too many large values were touched, or large leases or ranges deleted, at once; try again", ErrOverloaded)
	}
	return ReplyError(&messages.Reply{Code: e.Code})
}

// inOp says which op err is about, if the write has several.
func inOp(write *messages.Write, op int, err error) error {
	switch name, _ := write.TreeOf(write.Ops[op]); {
	case len(write.Trees) > 0:
		return fmt.Errorf("operation %d, in tree %.*q: %w", op, MaxTreeNameBytes+1, name, err)
	case len(write.Ops) == 1:
		return err
	}
	return fmt.Errorf("operation %d: %w", op, err)
}

// ReasonOf says in words why a reply is not OK.
func ReasonOf(reply *messages.Reply) string {
	if reason := reply.GetReason(); reason != "" {
		return reason
	}
	return "the site answered " + reply.GetCode().String()
}

// CutShort is the error for a stream that began and did not end.
type CutShort struct{ Cause error }

func (c CutShort) Error() string {
	return fmt.Sprintf("%v: the stream was cut short: %v", ErrUnavailable, c.Cause)
}

func (c CutShort) Unwrap() []error { return []error{ErrUnavailable, c.Cause} }
