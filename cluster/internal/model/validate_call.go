package model

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

// ErrLinkStep refuses a client's batch that poses as a link's, and ErrUpkeep one that poses as a node's.
var (
	ErrLinkStep = fmt.Errorf("%w: only a site's own links may make a link's step", ErrInvalid)
	ErrUpkeep   = fmt.Errorf("%w: only a site's own nodes may report on their copies", ErrInvalid)
)

// ValidateBatch checks a batch that a client has merged for itself.
func ValidateBatch(batch *messages.Batch) error {
	switch {
	case batch.LinkStep != nil:
		return ErrLinkStep
	case batch.Upkeep != nil:
		return ErrUpkeep
	case batch.Lane == 0 || batch.Sequence == 0 || len(batch.Writes) == 0:
		return fmt.Errorf("%w: a request to write needs a lane, a sequence and at least one write", ErrInvalid)
	}
	if batch.MinCopies != 0 {
		if err := ValidateCopies(int(batch.MinCopies)); err != nil {
			return err
		}
	}
	for _, write := range batch.Writes {
		if err := ValidateWrite(write); err != nil {
			return err
		}
	}
	return nil
}

// ValidateMemberChange checks the form of a change of members. The primary judges the rest.
func ValidateMemberChange(change *messages.MemberChange) error {
	if change.Action < messages.MemberChange_REMOVE || change.Action > messages.MemberChange_DEMOTE || change.Name == "" {
		return fmt.Errorf("%w: a change of members needs a known action and a name", ErrInvalid)
	}
	return nil
}

// ValidateLinkChange checks the form of a change of links. The primary judges the rest.
func ValidateLinkChange(change *messages.LinkChange) error {
	switch resolve := change.GetResolve(); {
	case change.Change == nil:
		return fmt.Errorf("%w: the request holds no change of links", ErrInvalid)
	case len(change.GetAdd().GetTurns()) > 0:
		return fmt.Errorf("%w: only a reversal gives a link its turns", ErrInvalid)
	case change.GetAdd().GetDormant():
		return fmt.Errorf("%w: only a restore or a recovery makes a link dormant", ErrInvalid)
	case resolve.GetPeerIncarnation() != 0 || resolve.GetRound() != 0:
		return fmt.Errorf("%w: only the primary says which incarnation and round a resolution is for", ErrInvalid)
	}
	return nil
}
