package model

import (
	"cmp"
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxImportedRevision leaves a tree room to count on.
	maxImportedRevision = 1 << 62
	// MaxRanges bounds those that one write compares or deletes, since each may step over any number of deleted rows.
	// A transaction of etcd's with none nested has no more.
	MaxRanges = 3 * 128
)

// validateHistoryWrite is for a write that is in a history tree, and is not about a lease.
func validateHistoryWrite(write *messages.Write) error {
	size, ranges, imports := 0, 0, write.Ops[0].Kind == messages.Op_IMPORT
	for i, op := range write.Ops {
		err := validateHistoryOp(write, op)
		if err == nil && imports != (op.Kind == messages.Op_IMPORT) {
			err = fmt.Errorf("%w: a write that imports keys does nothing else", ErrInvalid)
		}
		if err != nil {
			return inOp(write, i, err)
		}
		size += len(op.Key) + len(op.End) + len(op.Value) + len(op.IfValue)
		ranges += min(1, len(op.End))
	}
	if ranges > MaxRanges {
		return fmt.Errorf("%w: the write compares or deletes %d ranges; the limit is %d", ErrTooLarge, ranges, MaxRanges)
	}
	if size > MaxBatchBytes {
		return errLargeBatch(size)
	}
	return validateBranches(write.Ops, 0, len(write.Ops))
}

func validateHistoryOp(write *messages.Write, op *messages.Op) error {
	h := op.History
	switch {
	case op.Ttl != 0 || op.Kind == messages.Op_TOUCH:
		return fmt.Errorf("%w: a key of a history tree has no TTL; put it with a lease", ErrInvalid)
	case op.Tree != 0 || op.Amount != 0 || op.AtLeast != nil || op.AtMost != nil || len(op.Resume) > 0:
		return fmt.Errorf("%w: the operation has a field that no history tree takes", ErrInvalid)
	case len(op.Value) > MaxHistoryValueBytes:
		return fmt.Errorf("%w: the value is %d bytes; the limit in a history tree is %d (1.5 MiB)", ErrTooLarge, len(op.Value), MaxHistoryValueBytes)
	case op.HasCondition() && (len(op.End) > 0 || op.Kind > messages.Op_CHECK || h != nil):
		return fmt.Errorf("%w: only a put, a delete or a check of one key has a condition", ErrInvalid)
	}
	switch op.Kind {
	case messages.Op_PUT:
		if len(op.End) > 0 {
			return fmt.Errorf("%w: a put has no range", ErrInvalid)
		}
		return cmp.Or(ValidateKey(op.Key), validateConditions(messages.Mode_MODE_LWW, op))
	case messages.Op_DELETE, messages.Op_COMPARE:
		if len(op.End) > 0 {
			return validateBounds(op.Key, op.End)
		}
		return cmp.Or(ValidateKey(op.Key), validateConditions(messages.Mode_MODE_LWW, op))
	case messages.Op_CHECK:
		if h != nil {
			return nil
		}
		return cmp.Or(ValidateKey(op.Key), validateConditions(messages.Mode_MODE_LWW, op))
	case messages.Op_BRANCH:
		return nil
	case messages.Op_IMPORT:
		if h.GetCreated() < 1 || h.Created > h.Revision || h.Writes < 1 || h.Writes > maxImportedRevision {
			return fmt.Errorf("%w: an imported key needs its revisions, and a count of its writes", ErrInvalid)
		}
		return ValidateKey(op.Key)
	case messages.Op_COMPACT, messages.Op_BEGIN_IMPORT, messages.Op_END_IMPORT:
		if len(write.Ops) > 1 || (op.Kind == messages.Op_BEGIN_IMPORT && h.GetRevision() > maxImportedRevision) {
			return fmt.Errorf("%w: an operation of kind %v stands alone, with a revision that a tree can have", ErrInvalid, op.Kind)
		}
		return nil
	}
	return fmt.Errorf("%w: a tree of mode history takes no operation of kind %v", ErrInvalid, op.Kind)
}

// validateBranches checks that each branch lies within the part that holds it.
func validateBranches(ops []*messages.Op, from, before int) error {
	malformed := func(i int) error {
		return fmt.Errorf("%w: operation %d does not fit the branch that it is in", ErrInvalid, i)
	}
	for i := from; i < before; i++ {
		switch ops[i].Kind {
		case messages.Op_COMPARE:
			return malformed(i)
		case messages.Op_BRANCH:
			thens, elses, end := partsOfBranch(ops, i)
			if end > before {
				return malformed(i)
			}
			for j := i + 1; j < thens; j++ {
				if ops[j].Kind != messages.Op_COMPARE {
					return malformed(j)
				}
			}
			if err := cmp.Or(validateBranches(ops, thens, elses), validateBranches(ops, elses, end)); err != nil {
				return err
			}
			i = end - 1
		}
	}
	return nil
}

func validateHistoryQuery(request *messages.LookupRequest) error {
	query := request.History
	switch {
	case len(request.Keys) > 0 || request.Lease != 0 || request.Conflicts != nil || request.Leases != nil:
		return fmt.Errorf("%w: a read of a history tree reads nothing else", ErrInvalid)
	case query.Limit < 0:
		return fmt.Errorf("%w: the limit is %d; it cannot be negative", ErrInvalid, query.Limit)
	}
	return cmp.Or(ValidateTree(query.Tree), validateBounds(query.Key, query.End), validateRevision(messages.Mode_MODE_HISTORY, query.Revision))
}

func validateRevision(mode messages.Mode, revision int64) error {
	switch {
	case revision < 0:
		return fmt.Errorf("%w: the revision is %d; the first is 1", ErrInvalid, revision)
	case revision > 0 && mode != messages.Mode_MODE_HISTORY:
		return ErrNoRevisions
	}
	return nil
}

// ErrNoRevisions refuses a revision in a tree of another mode.
var ErrNoRevisions = fmt.Errorf("%w: only a history tree has revisions", ErrInvalid)
