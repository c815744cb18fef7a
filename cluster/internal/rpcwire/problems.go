package rpcwire

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// ProblemType is the content type of an error.
const ProblemType = "application/problem+json"

// ProblemKinds gives errors their HTTP status and code. An error that matches
// several is of the first kind. Callers must not change it.
var ProblemKinds = []struct {
	Err    error
	Status int
	Code   string
}{
	{model.ErrUnknownOutcome, http.StatusGatewayTimeout, "unknown_outcome"},
	{model.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{model.ErrNotFound, http.StatusNotFound, "not_found"},
	{model.ErrConditionFailed, http.StatusPreconditionFailed, "condition_failed"},
	{model.ErrInvalid, http.StatusBadRequest, "invalid"},
	{model.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{model.ErrOverloaded, http.StatusTooManyRequests, "overloaded"},
	{model.ErrNoSpace, http.StatusInsufficientStorage, "no_space"},
	{model.ErrIdempotencyMismatch, http.StatusUnprocessableEntity, "idempotency_mismatch"},
	{model.ErrUnauthorized, http.StatusUnauthorized, "unauthorized"},
	{model.ErrForbidden, http.StatusForbidden, "forbidden"},
	{model.ErrRefused, http.StatusConflict, "refused"},
	{model.ErrNoSuchMember, http.StatusNotFound, "no_such_member"},
	{model.ErrNoSuchLink, http.StatusNotFound, "no_such_link"},
	{model.ErrNoSuchLease, http.StatusNotFound, "no_such_lease"},
	{model.ErrLocked, http.StatusConflict, "locked"},
	{model.ErrLockLost, http.StatusConflict, "lock_lost"},
	{model.ErrReadOnly, http.StatusConflict, "read_only"},
	{model.ErrWrongMode, http.StatusConflict, "wrong_mode"},
	{model.ErrOverflow, http.StatusConflict, "overflow"},
	{model.ErrNeedsUpgrade, http.StatusConflict, "needs_upgrade"},
	{model.ErrFutureRevision, http.StatusBadRequest, "future_revision"},
	{model.ErrCompacted, http.StatusGone, "compacted"},
	{model.ErrTrimmed, http.StatusGone, "trimmed"},
	{model.ErrDrained, http.StatusServiceUnavailable, "drained"},
}
