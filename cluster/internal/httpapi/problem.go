package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// problem is an error in the form of RFC 9457. Its type is about:blank, so its
// title is the status's name; programs go by its code.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// The key whose condition failed.
	jsonKey
}

func (p *problem) Error() string { return p.Detail }

var errWitness = &problem{
	Status: http.StatusServiceUnavailable,
	Code:   "witness",
	Detail: "this node is a witness, and serves only its status, probes and metrics; use a data node",
}

var problemKinds = []struct {
	err    error
	status int
	code   string
}{
	{kv.ErrUnknownOutcome, http.StatusGatewayTimeout, "unknown_outcome"},
	{kv.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{kv.ErrNotFound, http.StatusNotFound, "not_found"},
	{kv.ErrConditionFailed, http.StatusPreconditionFailed, "condition_failed"},
	{kv.ErrInvalid, http.StatusBadRequest, "invalid"},
	{kv.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{kv.ErrOverloaded, http.StatusTooManyRequests, "overloaded"},
	{kv.ErrNoSpace, http.StatusInsufficientStorage, "no_space"},
	{kv.ErrIdempotencyMismatch, http.StatusUnprocessableEntity, "idempotency_mismatch"},
	{kv.ErrUnauthorized, http.StatusUnauthorized, "unauthorized"},
	{kv.ErrForbidden, http.StatusForbidden, "forbidden"},
	{kv.ErrRefused, http.StatusConflict, "refused"},
	{kv.ErrNoSuchMember, http.StatusNotFound, "no_such_member"},
	{kv.ErrNoSuchLink, http.StatusNotFound, "no_such_link"},
	{kv.ErrWrongMode, http.StatusConflict, "wrong_mode"},
	{kv.ErrOverflow, http.StatusConflict, "overflow"},
	{kv.ErrTrimmed, http.StatusGone, "trimmed"},
	{kv.ErrDrained, http.StatusServiceUnavailable, "drained"},
}

func problemOf(err error) problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.titled()
	}
	p := problem{Status: http.StatusInternalServerError, Code: "internal", Detail: err.Error()}
	for _, kind := range problemKinds {
		if errors.Is(err, kind.err) {
			p.Status, p.Code = kind.status, kind.code
			break
		}
	}
	if failed, ok := errors.AsType[*kv.ConditionError](err); ok {
		p.jsonKey = keyJSON(failed.Key)
	}
	return p.titled()
}

func (p *problem) titled() problem {
	whole := *p
	whole.Type, whole.Title = "about:blank", http.StatusText(p.Status)
	return whole
}

func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", rpc.ProblemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // It fails only if the client has gone.
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", kv.ErrInvalid, fmt.Sprintf(format, args...))
}

// unavailable is the error for a node that could not be asked at all.
func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", kv.ErrUnavailable, cause)
}
