package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Txn is a batch over any of a site's trees, for [Client.Commit] to make as one write. It has the
// rules and the limits of a [Batch]. At a linked site each tree's share appears whole, but the
// trees arrive separately.
//
// The zero Txn is empty and ready. A Txn copies what it is given, and may be committed more than
// once. It must not be changed while another goroutine uses it.
type Txn struct {
	opList
	trees treeTable
	// locks are checked after the operations, so that those keep their numbers in an error.
	locks []guard
	adds  int
	// err is from a bad option, and is reported by Commit.
	err error
}

// TxnResult describes a [Txn] that took effect.
type TxnResult struct {
	Result
	// Values has the counter's value after each add, in the transaction's order.
	Values []int64
}

type treeRef struct {
	name string
	mode messages.Mode
}

// treeTable numbers a transaction's trees in order of their first use.
type treeTable map[treeRef]uint32

func (t treeTable) number(tree treeRef) uint32 {
	if _, known := t[tree]; !known {
		t[tree] = uint32(len(t))
	}
	return t[tree]
}

// Reset empties the transaction.
func (t *Txn) Reset() { *t = Txn{} }

// Require makes the transaction depend on a lock: give it [Lock.Condition] or [Fence.Condition].
func (t *Txn) Require(lock Condition) {
	switch {
	case !lock.lock.isSet:
		t.err = cmp.Or(t.err, fmt.Errorf("%w: only a lock's condition stands by itself; give any other to a check of its key", ErrInvalid))
	case !slices.Contains(t.locks, lock.lock):
		t.locks = append(t.locks, lock.lock)
	}
}

// txnPart adds operations on one tree.
type txnPart struct {
	txn  *Txn
	tree treeRef
}

func (p txnPart) add(kind messages.Op_Kind, key string, value []byte) *messages.Op {
	if p.txn.trees == nil {
		p.txn.trees = treeTable{}
	}
	op := p.txn.add(kind, key, value)
	op.Tree = p.txn.trees.number(p.tree)
	return op
}

// note keeps the first error, which is about the latest operation.
func (p txnPart) note(err error) {
	if err != nil && p.txn.err == nil {
		p.txn.err = fmt.Errorf("operation %d: %w", p.txn.Len()-1, err)
	}
}

func setOptions[Option BatchPutOption](p txnPart, op *messages.Op, options []Option) {
	for _, option := range options {
		if c, ok := BatchPutOption(option).(Condition); ok && c.lock.isSet {
			p.txn.Require(c)
		} else {
			p.note(option.applyToOp(op))
		}
	}
}

// TxnTree adds operations on plain values to a [Txn].
type TxnTree struct{ part txnPart }

// Tree returns the transaction's share of a [Tree].
func (t *Txn) Tree(name string) TxnTree {
	return TxnTree{txnPart{t, treeRef{name, messages.Mode_MODE_LWW}}}
}

// Put is [Batch.Put].
func (t TxnTree) Put(key string, value []byte, options ...BatchPutOption) {
	setOptions(t.part, t.part.add(messages.Op_PUT, key, value), options)
}

// Delete is [Batch.Delete].
func (t TxnTree) Delete(key string, conditions ...Condition) {
	setOptions(t.part, t.part.add(messages.Op_DELETE, key, nil), conditions)
}

// Check is [Batch.Check].
func (t TxnTree) Check(key string, conditions ...Condition) {
	// With no condition of its own, the operation is the check of a lock, whatever key it names.
	if len(conditions) > 0 && !slices.ContainsFunc(conditions, func(c Condition) bool { return !c.lock.isSet }) {
		lock, check := conditions[0].lock, conditions[0].lock.check()
		op := t.part.txn.Tree(lock.tree).part.add(messages.Op_CHECK, lock.key, nil)
		op.IfValue, op.IfVersion = check.IfValue, check.IfVersion
		setOptions(t.part, op, conditions[1:])
		return
	}
	setOptions(t.part, t.part.add(messages.Op_CHECK, key, nil), conditions)
}

// Touch is [Batch.Touch].
func (t TxnTree) Touch(key string, ttl time.Duration, conditions ...Condition) {
	op := t.part.add(messages.Op_TOUCH, key, nil)
	t.part.note(TTL(ttl).applyToOp(op))
	setOptions(t.part, op, conditions)
}

// TxnCounters adds operations on counters to a [Txn].
type TxnCounters struct{ part txnPart }

// Counters returns the transaction's share of a tree of [Counters].
func (t *Txn) Counters(tree string) TxnCounters {
	return TxnCounters{txnPart{t, treeRef{tree, messages.Mode_MODE_COUNTER}}}
}

// Add is [CounterBatch.Add], with bounds and a TTL.
func (c TxnCounters) Add(key string, amount int64, options ...AddOption) {
	op := c.part.add(messages.Op_ADD, key, nil)
	op.Amount = amount
	c.part.txn.adds++
	for _, option := range options {
		c.part.note(option.applyToAdd(op))
	}
}

// Delete is [CounterBatch.Delete].
func (c TxnCounters) Delete(key string) { c.part.add(messages.Op_DELETE, key, nil) }

// TxnSets adds operations on sets to a [Txn].
type TxnSets struct{ part txnPart }

// Sets returns the transaction's share of a tree of [Sets].
func (t *Txn) Sets(tree string) TxnSets {
	return TxnSets{txnPart{t, treeRef{tree, messages.Mode_MODE_SET}}}
}

// Add is [SetBatch.Add].
func (s TxnSets) Add(key string, members ...string) {
	for _, member := range members {
		s.part.add(messages.Op_INSERT, key, []byte(member))
	}
}

// Remove is [SetBatch.Remove].
func (s TxnSets) Remove(key string, members ...string) {
	for _, member := range members {
		s.part.add(messages.Op_REMOVE, key, []byte(member))
	}
}

// Delete is [SetBatch.Delete].
func (s TxnSets) Delete(key string) { s.part.add(messages.Op_DELETE, key, nil) }

// TxnRegisters adds operations on registers to a [Txn].
type TxnRegisters struct{ part txnPart }

// Registers returns the transaction's share of a tree of [Registers].
func (t *Txn) Registers(tree string) TxnRegisters {
	return TxnRegisters{txnPart{t, treeRef{tree, messages.Mode_MODE_REGISTER}}}
}

// Put is [RegisterBatch.Put].
func (r TxnRegisters) Put(key string, value []byte) { r.part.add(messages.Op_PUT, key, value) }

// Delete is [RegisterBatch.Delete].
func (r TxnRegisters) Delete(key string) { r.part.add(messages.Op_DELETE, key, nil) }

// Commit makes all of a transaction's changes at one moment, or none of them. Like any write,
// it is retried through a failover and takes effect at most once. A failed condition or bound is a
// [*ConditionError] that names the tree and the key.
//
// It needs level 2, unless it is a batch that one tree's Apply could make.
func (c *Client) Commit(ctx context.Context, txn *Txn, options ...WriteOption) (TxnResult, error) {
	txn = cmp.Or(txn, new(Txn))
	w := txn.newWrite()
	result, err := send(ctx, c.site(), w, options)
	if failed, ok := errors.AsType[model.FailedOp](err); ok {
		op := w.message.Ops[failed]
		tree, _ := w.message.TreeOf(op)
		err = &ConditionError{Key: string(op.Key), Tree: tree}
	}
	values := result.More.GetCounts()
	if err == nil && len(values) != txn.adds {
		err = fmt.Errorf("%w: the site gave %d values for %d adds", ErrUnknownOutcome, len(values), txn.adds)
	}
	if err != nil {
		return TxnResult{}, fmt.Errorf("commit: %w", err)
	}
	return TxnResult{newResult(result), slices.Clone(values)}, nil
}

func (t *Txn) newWrite() *write {
	w, trees := &write{err: t.err}, t.trees
	if w.message.Ops = slices.Clip(t.ops); t.Len() == 0 {
		w.err = cmp.Or(w.err, fmt.Errorf("%w: a batch needs at least one operation", ErrInvalid))
		return w
	}
	if len(t.locks) > 0 {
		trees = maps.Clone(trees)
	}
	for _, lock := range t.locks {
		check := lock.check()
		check.Tree = trees.number(treeRef{name: lock.tree})
		w.message.Ops = append(w.message.Ops, check)
	}
	refs := make([]*messages.TreeRef, len(trees))
	for tree, number := range trees {
		refs[number] = &messages.TreeRef{Name: tree.name, Mode: tree.mode}
	}
	if len(refs) == 1 {
		w.message.Tree, w.message.Mode = refs[0].Name, refs[0].Mode
	} else {
		w.message.Trees = refs
	}
	return w
}
