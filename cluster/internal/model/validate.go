package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// ValidateRead checks a key to be read.
func ValidateRead(key *messages.ReadKey) error {
	if err := cmp.Or(ValidateTree(key.Tree), validateMode(key.Mode), ValidateKey(key.Key)); err != nil {
		return err
	}
	switch {
	case key.Mode == messages.Mode_MODE_SET:
		return validateMember(key.Member)
	case len(key.Member) > 0:
		return fmt.Errorf("%w: only a set has members", ErrInvalid)
	}
	return nil
}

// ValidateRange checks a range to be scanned.
func ValidateRange(keys *messages.KeyRange) error {
	return cmp.Or(ValidateTree(keys.GetTree()), validateMode(keys.GetMode()), validateBounds(keys.GetStart(), keys.GetEnd()))
}

// ValidateWatch checks a request to watch.
func ValidateWatch(request *messages.WatchRequest) error {
	if err := cmp.Or(ValidateTree(request.Tree), validateBounds(request.Prefix, nil)); err != nil {
		return err
	}
	switch from := request.From; {
	case from.GetPosition() != nil && from.Position.Feed == 0:
		return fmt.Errorf("%w: a watch cannot resume from the zero position; the changes of an initial state have none", ErrInvalid)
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
	if mode < messages.Mode_MODE_LWW || mode > messages.Mode_MODE_REGISTER {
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

// ValidateWrite checks all that the site takes on trust.
func ValidateWrite(write *messages.Write) error {
	if err := cmp.Or(ValidateTree(write.Tree), validateMode(write.Mode)); err != nil {
		return err
	}
	switch {
	case len(write.Ops) == 0:
		return fmt.Errorf("%w: a batch needs at least one operation", ErrInvalid)
	case len(write.Ops) > MaxBatchOps:
		return fmt.Errorf("%w: the batch has %d operations; the limit is %d", ErrTooLarge, len(write.Ops), MaxBatchOps)
	case len(write.IdempotencyKey) > MaxIdempotencyKeyBytes:
		return fmt.Errorf("%w: the idempotency key is %d bytes; the limit is %d", ErrTooLarge, len(write.IdempotencyKey), MaxIdempotencyKeyBytes)
	}
	size := 0
	for i, op := range write.Ops {
		if err := validateOp(write, op); err != nil {
			return inOp(write, i, err)
		}
		size += len(op.Key) + len(op.Value) + len(op.IfValue)
	}
	if size > MaxBatchBytes {
		return fmt.Errorf("%w: the batch's keys and values are %d bytes; the limit is %d (4 MiB)", ErrTooLarge, size, MaxBatchBytes)
	}
	return nil
}

func validateOp(write *messages.Write, op *messages.Op) error {
	if op.Kind == messages.Op_DELETE_RANGE || op.Kind == messages.Op_DROP_TREE {
		return validateSweep(write, op)
	}
	if err := cmp.Or(ValidateKey(op.Key), validateConditions(write.Mode, op)); err != nil {
		return err
	}
	switch {
	case !slices.Contains(opsOf[write.Mode], op.Kind):
		return fmt.Errorf("%w: a tree of mode %s takes no operation of kind %v", ErrInvalid, messages.Word(write.Mode), op.Kind)
	case len(op.End) > 0 || len(op.Resume) > 0:
		return fmt.Errorf("%w: only a range delete has a range", ErrInvalid)
	case op.Amount != 0 && op.Kind != messages.Op_ADD:
		return fmt.Errorf("%w: only a counter's add has an amount", ErrInvalid)
	case op.Ttl != 0 && (op.Kind != messages.Op_PUT || write.Mode != messages.Mode_MODE_LWW):
		return fmt.Errorf("%w: only a put in an lww tree has a TTL", ErrInvalid)
	case op.Kind == messages.Op_INSERT || op.Kind == messages.Op_REMOVE:
		return validateMember(op.Value)
	case len(op.Value) > MaxValueBytes:
		return fmt.Errorf("%w: the value is %d bytes; the limit is %d (1 MiB)", ErrTooLarge, len(op.Value), MaxValueBytes)
	case op.Kind != messages.Op_PUT && len(op.Value) > 0:
		return fmt.Errorf("%w: only a put has a value", ErrInvalid)
	case op.Ttl != 0:
		return ValidateTTL(time.Duration(op.Ttl), MinTTL)
	}
	return nil
}

func validateConditions(mode messages.Mode, op *messages.Op) error {
	switch {
	case mode != messages.Mode_MODE_LWW && op.HasCondition():
		return fmt.Errorf("%w: only an lww tree takes conditions", ErrInvalid)
	case op.IfVersion != nil && op.IfVersion.Time == 0:
		return fmt.Errorf("%w: no key has the zero version; to require that a key is absent, say so", ErrInvalid)
	case op.IfAbsent && (op.IfPresent || op.IfVersion != nil || op.IfValue != nil):
		return fmt.Errorf("%w: the conditions require the key to be both absent and present", ErrInvalid)
	case op.Kind == messages.Op_CHECK && !op.HasCondition():
		return fmt.Errorf("%w: a check needs a condition", ErrInvalid)
	}
	return nil
}

// validateSweep checks a step of a range delete, or of a drop.
func validateSweep(write *messages.Write, op *messages.Op) error {
	switch {
	case len(write.IdempotencyKey) > 0:
		return fmt.Errorf("%w: deleting a range is many writes, and takes no idempotency key", ErrInvalid)
	case len(write.Ops) > 1 || op.HasCondition() || len(op.Value) > 0 || op.Ttl != 0 || op.Amount != 0:
		return fmt.Errorf("%w: a range delete or a drop stands alone, with no condition or value", ErrInvalid)
	case op.Kind == messages.Op_DROP_TREE && len(op.Key)+len(op.End) > 0:
		return fmt.Errorf("%w: a drop has no range", ErrInvalid)
	case len(op.End) > 0 && bytes.Compare(op.Key, op.End) > 0:
		return fmt.Errorf("%w: the range ends before it starts", ErrInvalid)
	case len(op.Resume) > maxRowNameBytes:
		return fmt.Errorf("%w: no range delete has come to that point", ErrInvalid)
	}
	return validateBounds(op.Key, op.End)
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
