package session

import (
	"errors"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// abandoned is the error for a caller that stopped waiting because of cause. The
// last reason is text, not a wrapped error, so that an unknown outcome never
// also matches a certain refusal.
type abandoned struct {
	kind   error
	reason string
	cause  error
}

func gaveUp(kind error, reason string, cause error) error { return &abandoned{kind, reason, cause} }

func (a *abandoned) Unwrap() []error { return []error{a.kind, a.cause} }

func (a *abandoned) Error() string {
	if a.reason == "" {
		return fmt.Sprintf("%v: %v", a.kind, a.cause)
	}
	return fmt.Sprintf("%v: %s (%v)", a.kind, a.reason, a.cause)
}

// unknownAfter is the error when err ends the retries of an unanswered attempt.
func unknownAfter(err error) error {
	for _, cause := range []error{model.ErrClosed, model.ErrDeposed} {
		if errors.Is(err, cause) {
			return gaveUp(model.ErrUnknownOutcome, "", cause)
		}
	}
	return fmt.Errorf("%w: an attempt went unanswered, and then: %s", model.ErrUnknownOutcome, err.Error())
}
