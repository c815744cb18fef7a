package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// ValidateWrite checks all that the site takes on trust.
func ValidateWrite(write *messages.Write) error {
	isForLease := len(write.Ops) == 1 && write.Ops[0].IsForLease()
	if len(write.Trees) == 0 && !isForLease {
		if err := cmp.Or(ValidateTree(write.Tree), validateMode(write.Mode)); err != nil {
			return err
		}
	}
	switch {
	case len(write.Ops) == 0:
		return fmt.Errorf("%w: a batch needs at least one operation", ErrInvalid)
	case len(write.Ops) > MaxBatchOps:
		return fmt.Errorf("%w: the batch has %d operations; the limit is %d", ErrTooLarge, len(write.Ops), MaxBatchOps)
	case len(write.IdempotencyKey) > MaxIdempotencyKeyBytes:
		return fmt.Errorf("%w: the idempotency key is %d bytes; the limit is %d", ErrTooLarge, len(write.IdempotencyKey), MaxIdempotencyKeyBytes)
	case isForLease:
		return validateLeaseOp(write, write.Ops[0])
	case write.Mode == messages.Mode_MODE_HISTORY && len(write.Trees) == 0:
		return validateHistoryWrite(write)
	}
	size, touches := 0, false
	for i, op := range write.Ops {
		if err := validateOp(write, op); err != nil {
			return inOp(write, i, err)
		}
		size, touches = size+len(op.Key)+len(op.Value)+len(op.IfValue), touches || op.Kind == messages.Op_TOUCH
	}
	for _, tree := range write.Trees {
		size += len(tree.Name)
	}
	switch {
	case size > MaxBatchBytes:
		return errLargeBatch(size)
	case touches:
		return cmp.Or(validateTrees(write), validateTouches(write))
	}
	return validateTrees(write)
}

func errLargeBatch(sizeBytes int) error {
	return fmt.Errorf("%w: the batch's keys and values are %d bytes; the limit is %d (4 MiB)", ErrTooLarge, sizeBytes, MaxBatchBytes)
}

// validateTrees checks what validateOp has not of a transaction's trees.
func validateTrees(write *messages.Write) error {
	if len(write.Trees) == 0 {
		return nil
	}
	indexes := make(map[string]uint32, len(write.Trees))
	for i, op := range write.Ops {
		name, mode := write.TreeOf(op)
		if first, seen := indexes[name]; seen && first != op.Tree {
			return inOp(write, i, fmt.Errorf("%w: the tree is used as %s here and as %s before; a tree has one mode",
				ErrInvalid, messages.Word(mode), messages.Word(write.Trees[first].Mode)))
		}
		indexes[name] = op.Tree
	}
	if write.Tree != "" || write.Mode != 0 || len(indexes) != len(write.Trees) {
		return fmt.Errorf("%w: a transaction names only the trees of its operations", ErrInvalid)
	}
	return nil
}

// validateTouches refuses a touch that would override a put or a delete, or be overridden.
func validateTouches(write *messages.Write) error {
	type place struct {
		tree uint32
		key  string
	}
	touched := map[place]bool{}
	for i, op := range write.Ops {
		if op.Kind == messages.Op_CHECK {
			continue
		}
		at, touches := place{op.Tree, string(op.Key)}, op.Kind == messages.Op_TOUCH
		if before, seen := touched[at]; seen && before != touches {
			return inOp(write, i, fmt.Errorf("%w: one write cannot both touch a key and put or delete it", ErrInvalid))
		}
		touched[at] = touches
	}
	return nil
}

func validateOp(write *messages.Write, op *messages.Op) error {
	name, mode := write.TreeOf(op)
	if len(write.Trees) > 0 || op.Tree != 0 {
		if int64(op.Tree) >= int64(len(write.Trees)) {
			return fmt.Errorf("%w: the operation names no tree of the write", ErrInvalid)
		}
		if err := cmp.Or(ValidateTree(name), validateMode(mode)); err != nil {
			return err
		}
	}
	switch {
	case mode == messages.Mode_MODE_HISTORY:
		return fmt.Errorf("%w: a history tree cannot be part of a transaction", ErrInvalid)
	case op.History != nil:
		return ErrNoRevisions
	case (op.AtLeast != nil || op.AtMost != nil) && op.Kind != messages.Op_ADD:
		return fmt.Errorf("%w: only a counter's add has bounds", ErrInvalid)
	case op.Kind == messages.Op_WAIT || op.Kind == messages.Op_LEAVE:
		return validateQueueOp(write, op)
	case op.Lease != 0 && (op.Kind != messages.Op_PUT || mode != messages.Mode_MODE_LWW):
		return fmt.Errorf("%w: only a put in an lww or history tree has a lease", ErrInvalid)
	case op.Kind == messages.Op_DELETE_RANGE || op.Kind == messages.Op_DROP_TREE:
		return validateSweep(write, op)
	}
	if err := cmp.Or(ValidateKey(op.Key), validateConditions(mode, op)); err != nil {
		return err
	}
	switch {
	case !slices.Contains(opsOf[mode], op.Kind):
		return fmt.Errorf("%w: a tree of mode %s takes no operation of kind %v", ErrInvalid, messages.Word(mode), op.Kind)
	case len(op.End) > 0 || len(op.Resume) > 0:
		return fmt.Errorf("%w: only a range delete has a range", ErrInvalid)
	case op.Amount != 0 && op.Kind != messages.Op_ADD:
		return fmt.Errorf("%w: only a counter's add has an amount", ErrInvalid)
	case op.Ttl != 0 && op.Kind != messages.Op_ADD && op.Kind != messages.Op_TOUCH && (op.Kind != messages.Op_PUT || mode != messages.Mode_MODE_LWW):
		return fmt.Errorf("%w: only a put in an lww tree, a touch or a counter's add has a TTL", ErrInvalid)
	case op.Kind == messages.Op_INSERT || op.Kind == messages.Op_REMOVE:
		return validateMember(op.Value)
	case len(op.Value) > MaxValueBytes:
		return fmt.Errorf("%w: the value is %d bytes; the limit is %d (1 MiB)", ErrTooLarge, len(op.Value), MaxValueBytes)
	case op.Kind != messages.Op_PUT && len(op.Value) > 0:
		return fmt.Errorf("%w: only a put has a value", ErrInvalid)
	case op.Ttl != 0 || op.Kind == messages.Op_TOUCH:
		return ValidateTTL(time.Duration(op.Ttl), MinTTL)
	}
	return nil
}

// maxWaiterBytes bounds the value that a waiter is to be given.
const maxWaiterBytes = 2 * MaxHolderBytes

func validateQueueOp(write *messages.Write, op *messages.Op) error {
	bare := &messages.Op{Kind: op.Kind, Key: op.Key, Value: op.Value, Ttl: op.Ttl, Lease: op.Lease}
	if !standsAlone(write, bare) || write.Mode != messages.Mode_MODE_LWW || op.Lease == 0 || len(op.Value) == 0 || len(op.Value) > maxWaiterBytes {
		return fmt.Errorf("%w: a wait for a lock stands alone, with a lease and a value of up to %d bytes", ErrInvalid, maxWaiterBytes)
	}
	return cmp.Or(ValidateKey(op.Key), ValidateTTL(time.Duration(op.Ttl), MinTTL))
}

func validateLeaseOp(write *messages.Write, op *messages.Op) error {
	bare := &messages.Op{Kind: op.Kind, Lease: op.Lease}
	if op.Kind == messages.Op_GRANT {
		bare.Ttl = op.Ttl
	}
	switch namesTree := write.Tree != "" || write.Mode != messages.Mode_MODE_LWW; {
	case !standsAlone(write, bare) || (namesTree && (write.Mode != messages.Mode_MODE_HISTORY || ValidateTree(write.Tree) != nil)):
		return fmt.Errorf("%w: an operation on a lease names no tree, key or condition", ErrInvalid)
	case op.Kind == messages.Op_GRANT && op.Lease == ReservedLease:
		return fmt.Errorf("%w: no lease can have the id -1", ErrInvalid)
	case op.Kind == messages.Op_GRANT:
		return ValidateTTL(time.Duration(op.Ttl), MinLeaseTTL)
	case op.Lease == 0:
		return ErrZeroLease
	}
	return nil
}

// ErrZeroLease refuses the id that no lease has.
var ErrZeroLease = fmt.Errorf("%w: no lease has the zero id", ErrInvalid)

// standsAlone reports whether a write is one op, with no field that bare lacks.
func standsAlone(write *messages.Write, bare *messages.Op) bool {
	return len(write.Ops) == 1 && len(write.Trees) == 0 && write.Ops[0].SizeVT() == bare.SizeVT()
}

func validateConditions(mode messages.Mode, op *messages.Op) error {
	switch {
	case mode != messages.Mode_MODE_LWW && op.HasCondition():
		return fmt.Errorf("%w: only an lww tree takes conditions", ErrInvalid)
	case op.IfVersion != nil && op.IfVersion.Time == 0:
		return fmt.Errorf("%w: no key has the zero version; to require that a key is absent, say so", ErrInvalid)
	case op.AtLeast != nil && op.AtMost != nil && *op.AtLeast > *op.AtMost:
		return fmt.Errorf("%w: no value is at least %d and at most %d", ErrInvalid, *op.AtLeast, *op.AtMost)
	case op.IfAbsent && (op.Kind == messages.Op_TOUCH || op.IfPresent || op.IfVersion != nil || op.IfValue != nil):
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
	case len(write.Ops) > 1 || len(write.Trees) > 0 || op.HasCondition() || len(op.Value) > 0 || op.Ttl != 0 || op.Amount != 0:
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
