package session

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

// Package kv exports and explains these.
const (
	MaxTreeNameBytes       = 128
	MaxKeyBytes            = 4 << 10
	MaxValueBytes          = 1 << 20
	MaxBatchBytes          = 4 << 20
	MaxBatchOps            = 10_000
	MaxIdempotencyKeyBytes = 256
	MaxTrees               = 10_000
	MaxCopies              = 7
)

// ValidateTree checks a tree's name.
func ValidateTree(name string) error {
	valid := name != "" && len(name) <= MaxTreeNameBytes
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '_' || c == '-'
	}
	if !valid {
		return fmt.Errorf("%w: a tree's name is 1 to %d of A-Za-z0-9._-", ErrInvalid, MaxTreeNameBytes)
	}
	return nil
}

// ValidateRead checks a key to be read.
func ValidateRead(key *messages.ReadKey) error {
	if err := ValidateTree(key.Tree); err != nil {
		return err
	}
	return validateKey(key.Key)
}

// ValidateRange checks a range to be scanned.
func ValidateRange(keys *messages.KeyRange) error {
	if err := ValidateTree(keys.GetTree()); err != nil {
		return err
	}
	// The bound just after a key is that key and a zero byte.
	if size := max(len(keys.Start), len(keys.End)); size > MaxKeyBytes+1 {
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
	if err := ValidateTree(write.Tree); err != nil {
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
		if err := validateOp(op); err != nil {
			if len(write.Ops) > 1 {
				return fmt.Errorf("operation %d: %w", i, err)
			}
			return err
		}
		size += len(op.Key) + len(op.Value)
	}
	if size > MaxBatchBytes {
		return fmt.Errorf("%w: the batch's keys and values are %d bytes; the limit is %d (4 MiB)", ErrTooLarge, size, MaxBatchBytes)
	}
	return nil
}

func validateOp(op *messages.Op) error {
	if err := validateKey(op.Key); err != nil {
		return err
	}
	switch {
	case op.Kind < messages.Op_PUT || op.Kind > messages.Op_CHECK:
		return fmt.Errorf("%w: unknown kind of operation %d", ErrInvalid, op.Kind)
	case len(op.Value) > MaxValueBytes:
		return fmt.Errorf("%w: the value is %d bytes; the limit is %d (1 MiB)", ErrTooLarge, len(op.Value), MaxValueBytes)
	case op.Kind != messages.Op_PUT && len(op.Value) > 0:
		return fmt.Errorf("%w: only a put has a value", ErrInvalid)
	case op.IfVersion != nil && op.IfVersion.Time == 0:
		return fmt.Errorf("%w: no key has the zero version; to require that a key is absent, say so", ErrInvalid)
	case op.IfAbsent && (op.IfPresent || op.IfVersion != nil):
		return fmt.Errorf("%w: the conditions require the key to be both absent and present", ErrInvalid)
	case op.Kind == messages.Op_CHECK && !op.IfAbsent && !op.IfPresent && op.IfVersion == nil:
		return fmt.Errorf("%w: a check needs a condition", ErrInvalid)
	}
	return nil
}

func validateKey(key []byte) error {
	switch {
	case len(key) == 0:
		return fmt.Errorf("%w: the key is empty; a key is 1 to %d bytes", ErrInvalid, MaxKeyBytes)
	case len(key) > MaxKeyBytes:
		return fmt.Errorf("%w: the key is %d bytes; the limit is %d (4 KiB)", ErrTooLarge, len(key), MaxKeyBytes)
	}
	return nil
}
