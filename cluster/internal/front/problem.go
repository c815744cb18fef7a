package front

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Problem is an error in the form of RFC 9457. Its type is about:blank, so its
// title is the status's name; programs go by its code.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// The key whose condition failed, and in a batch or a transaction its tree.
	Tree string `json:"tree,omitzero"`
	JSONKey
}

func (p *Problem) Error() string { return p.Detail }

var errWitness = &Problem{
	Status: http.StatusServiceUnavailable,
	Code:   "witness",
	Detail: "this node is a witness, and serves only its status, probes and metrics; use a data node",
}

// ProblemOf returns the problem that reports err.
func ProblemOf(err error) Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p.titled()
	}
	if errors.Is(err, service.ErrWitness) {
		return errWitness.titled()
	}
	if denial, ok := errors.AsType[service.Denial](err); ok {
		err = denial
	}
	p := Problem{Status: http.StatusInternalServerError, Code: "internal", Detail: err.Error()}
	for _, kind := range rpcwire.ProblemKinds {
		if errors.Is(err, kind.Err) {
			p.Status, p.Code = kind.Status, kind.Code
			break
		}
	}
	if failed, ok := errors.AsType[*kv.ConditionError](err); ok {
		p.Tree, p.JSONKey = failed.Tree, KeyJSON(failed.Key)
	}
	return p.titled()
}

func (p *Problem) titled() Problem {
	whole := *p
	whole.Type, whole.Title = "about:blank", http.StatusText(p.Status)
	return whole
}

func writeProblem(w http.ResponseWriter, err error) {
	p := ProblemOf(err)
	switch {
	case p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case errors.Is(err, service.ErrNoToken):
		w.Header().Set("WWW-Authenticate", "Bearer")
	case errors.Is(err, service.ErrUnknownToken):
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	}
	w.Header().Set("Content-Type", rpcwire.ProblemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // It fails only if the client has gone.
}

// Invalid returns the error for bad input.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", model.ErrInvalid, fmt.Sprintf(format, args...))
}
