package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// ValidateRead checks a key to be read.
func ValidateRead(key *messages.ReadKey) error {
	if err := cmp.Or(ValidateTree(key.Tree), validateMode(key.Mode), ValidateKey(key.Key)); err != nil {
		return err
	}
	switch {
	case key.Mode == messages.Mode_MODE_HISTORY:
		return fmt.Errorf("%w: a history tree is read by itself", ErrInvalid)
	case key.Mode == messages.Mode_MODE_SET:
		return validateMember(key.Member)
	case len(key.Member) > 0:
		return fmt.Errorf("%w: only a set has members", ErrInvalid)
	}
	return nil
}

// ValidateLookup checks a read of many keys.
func ValidateLookup(request *messages.LookupRequest) error {
	if request.History != nil {
		return validateHistoryQuery(request)
	}
	if len(request.LeaseTree) > MaxTreeNameBytes {
		return ValidateTree(request.LeaseTree)
	}
	if err := ValidateGlobs(request.Conflicts.GetTrees()); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if limit := request.Leases.GetLimit(); limit > MaxListedLeases {
		return fmt.Errorf("%w: a listing has at most %d leases, not %d", ErrInvalid, MaxListedLeases, limit)
	}
	if len(request.Keys) > MaxReadKeys {
		return fmt.Errorf("%w: the read has %d keys; the limit is %d", ErrTooLarge, len(request.Keys), MaxReadKeys)
	}
	size := 0
	for i, key := range request.Keys {
		if err := ValidateRead(key); err != nil {
			return fmt.Errorf("key %d: %w", i, err)
		}
		if size += len(key.Key) + len(key.Member); size > MaxBatchBytes {
			return fmt.Errorf("%w: the read's keys are beyond the limit of %d bytes (4 MiB)", ErrTooLarge, MaxBatchBytes)
		}
	}
	return nil
}

// ValidateRange checks a range to be scanned.
func ValidateRange(keys *messages.KeyRange) error {
	return cmp.Or(ValidateTree(keys.GetTree()), validateMode(keys.GetMode()), validateBounds(keys.GetStart(), keys.GetEnd()), validateRevision(keys.GetMode(), keys.GetRevision()))
}

// ValidateWatch checks a request to watch.
func ValidateWatch(request *messages.WatchRequest) error {
	if err := cmp.Or(ValidateTree(request.Tree), validateBounds(request.Prefix, request.ValuePrefix), validateRevision(messages.Mode_MODE_HISTORY, request.Revision)); err != nil {
		return err
	}
	switch from := request.From; {
	case from.GetPosition() != nil && from.Position.Feed == 0:
		return fmt.Errorf("%w: a watch cannot resume from the zero position; the changes of an initial state have none", ErrInvalid)
	case from.GetInitial() && len(request.ValuePrefix) > 0:
		return fmt.Errorf("%w: a watch for a value has no initial state", ErrInvalid)
	case len(from.GetThrough()) > maxRowNameBytes, len(from.GetThrough()) > 0 && (!from.Initial || from.Position == nil):
		return fmt.Errorf("%w: no watch has come to that point", ErrInvalid)
	}
	return nil
}

// ValidateTTL checks a time to live against the least that its use allows.
func ValidateTTL(ttl, least time.Duration) error {
	if ttl < least || ttl > MaxTTL {
		return fmt.Errorf("%w: the TTL is %v; it must be from %v to 100 years", ErrInvalid, ttl, least)
	}
	return nil
}

func validateMode(mode messages.Mode) error {
	if mode < messages.Mode_MODE_LWW || mode > messages.Mode_MODE_HISTORY {
		return fmt.Errorf("%w: unknown mode %d", ErrInvalid, mode)
	}
	return nil
}

func validateBounds(start, end []byte) error {
	// The bound just after a key is that key and a zero byte.
	if size := max(len(start), len(end)); size > MaxKeyBytes+1 {
		return fmt.Errorf("%w: a bound of the range is %d bytes; the limit for a key is %d (4 KiB)", ErrTooLarge, size, MaxKeyBytes)
	}
	return nil
}

// ValidateCopies checks the number of copies that a write asks for.
func ValidateCopies(copies int) error {
	if copies < 1 || copies > MaxCopies {
		return fmt.Errorf("%w: the least number of copies is from 1 to %d, not %d", ErrInvalid, MaxCopies, copies)
	}
	return nil
}

func validateMember(member []byte) error {
	switch {
	case len(member) == 0:
		return fmt.Errorf("%w: the member is empty; a set's member is 1 to %d bytes", ErrInvalid, MaxMemberBytes)
	case len(member) > MaxMemberBytes:
		return fmt.Errorf("%w: the member is %d bytes; the limit is %d (4 KiB)", ErrTooLarge, len(member), MaxMemberBytes)
	}
	return nil
}

// ValidateKey checks a key's length.
func ValidateKey(key []byte) error {
	switch {
	case len(key) == 0:
		return fmt.Errorf("%w: the key is empty; a key is 1 to %d bytes", ErrInvalid, MaxKeyBytes)
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("%w: the key is %d bytes; the limit is %d (4 KiB)", ErrTooLarge, len(key), MaxKeyBytes)
	}
	return nil
}
