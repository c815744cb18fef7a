package state

import (
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// operation is what one kind of op does. Which modes take it is model.OpsOf's to
// say, because a client checks that before it sends anything.
type operation struct {
	// level is the lowest at which the kind exists. Below it, the op is invalid.
	level uint32
	// blind is set if onValue reads no row.
	blind bool

	// onValue does the op in an lww tree, once all the write's conditions are known
	// to hold. Of a write's ops on one key, only the last that has an onValue is done.
	onValue func(*applier, *group, *messages.Op) error
	// onCells adds the op to a write's edits in a counter, set or register tree. Any
	// code but OK refuses the whole write.
	onCells func(*edits, *messages.Op) (messages.Code, error)
	// onTree does an op that is alone in its write, in a tree of any mode or in none.
	onTree func(a *applier, name string, op *messages.Op) (*messages.WriteException, error)
}

var operations = [...]operation{
	messages.Op_PUT:          {level: 1, onValue: (*applier).putValue, blind: true, onCells: (*edits).put},
	messages.Op_DELETE:       {level: 1, onValue: (*applier).deleteValue, onCells: (*edits).delete},
	messages.Op_CHECK:        {level: 1}, // It has only its conditions.
	messages.Op_ADD:          {level: 1, onCells: (*edits).add},
	messages.Op_INSERT:       {level: 1, onCells: (*edits).insert},
	messages.Op_REMOVE:       {level: 1, onCells: (*edits).remove},
	messages.Op_DELETE_RANGE: {level: 1, onTree: (*applier).deleteRange},
	messages.Op_DROP_TREE:    {level: 1, onTree: (*applier).dropTree},
	messages.Op_TOUCH:        {level: 2, onValue: (*applier).touchValue},
	messages.Op_GRANT:        {level: 2, onTree: (*applier).grant},
	messages.Op_RENEW:        {level: 2, onTree: (*applier).renew},
	messages.Op_REVOKE:       {level: 2, onTree: (*applier).revoke},
	messages.Op_WAIT:         {level: 2, onTree: (*applier).wait},
	messages.Op_LEAVE:        {level: 2, onTree: (*applier).leave},
	// A history tree's writes have their own way (history_write.go).
	messages.Op_BRANCH:       {level: 2},
	messages.Op_COMPARE:      {level: 2},
	messages.Op_COMPACT:      {level: 2},
	messages.Op_BEGIN_IMPORT: {level: 2},
	messages.Op_END_IMPORT:   {level: 2},
	messages.Op_IMPORT:       {level: 2},
}

// unknownOperation is of a level that no entry has.
var unknownOperation = operation{level: messages.MaxLevel + 1}

func operationOf(op *messages.Op) *operation {
	if op.Kind < 0 || int(op.Kind) >= len(operations) {
		return &unknownOperation
	}
	return &operations[op.Kind]
}

// readsRows reports whether applying a write may read a row.
func (a *applier) readsRows(write *messages.Write, stamp uint64) bool {
	t := a.trees[write.Tree]
	if !modeOf(write.Mode).blind || len(write.IdempotencyKey) > 0 || len(write.Trees) > 0 || (t != nil && modeShown(t.StoredTree) != write.Mode) || t.readsBeforeWriting(stamp) {
		return true
	}
	return slices.ContainsFunc(write.Ops, func(op *messages.Op) bool {
		return !operationOf(op).blind || op.HasCondition() || op.Ttl > nearNanos || op.Lease != 0
	})
}

// applyWrite applies all of a write at the clock's time, or says why none of it.
func (a *applier) applyWrite(write *messages.Write) (*messages.WriteException, error) {
	// A renewal changes no key, and without it a drain would delete live holders' keys.
	isRenewal := len(write.Ops) == 1 && write.Ops[0].Kind == messages.Op_RENEW && a.level > messages.FirstLevel
	if a.meta.Drained && !isRenewal {
		return refusal(messages.Code_DRAINED, 0), nil
	}
	if refused := a.checkWritable(write); refused != nil {
		return refused, nil
	}
	if refused, err := a.checkOwner(write); refused != nil || err != nil {
		return refused, err
	}
	if write.Mode == history && len(write.Trees) == 0 && a.level > messages.FirstLevel {
		if len(write.Ops) != 1 || !write.Ops[0].IsForLease() {
			return a.applyHistory(write)
		}
		outcome, err := operationOf(write.Ops[0]).onTree(a, "", write.Ops[0])
		return a.withRevision(write.Tree, outcome), err
	}
	a.resetSetBudget()
	for i, op := range write.Ops {
		_, mode := write.TreeOf(op)
		switch operation := operationOf(op); {
		case operation.level > a.level:
			return refusal(messages.Code_INVALID, i), nil
		case operation.onTree != nil && len(write.Ops) == 1:
			return operation.onTree(a, write.Tree, op)
		case modeOf(mode).level > a.level || !slices.Contains(model.OpsOf(mode), op.Kind):
			return refusal(messages.Code_INVALID, i), nil
		}
	}
	if write.IsAfterRelease1() {
		return a.applyTransaction(write)
	}
	if refused, err := a.checkMode(write); refused != nil || err != nil {
		return refused, err
	}
	return modeOf(write.Mode).apply(a, write)
}

// checkMode refuses a write to a tree of another mode.
func (a *applier) checkMode(write *messages.Write) (*messages.WriteException, error) {
	t := a.trees[write.Tree]
	if takes, err := a.takesMode(t, write.Mode); err != nil || takes || (t.Dropped && !write.Stores()) {
		return nil, err
	}
	return &messages.WriteException{Code: messages.Code_WRONG_MODE, Mode: modeShown(t.StoredTree)}, nil
}

func refusal(code messages.Code, op int) *messages.WriteException {
	return &messages.WriteException{Code: code, Op: uint32(op)}
}
