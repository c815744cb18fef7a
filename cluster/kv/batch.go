package kv

import (
	"cmp"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// Batch is puts, deletes and checks for [Tree.Apply] to make as one write. Every
// condition is tested against the tree as it was before the batch, and the last
// put or delete of a key wins.
//
// The zero Batch is empty and ready. A Batch copies what it is given, and may be
// applied more than once. It must not be changed while another goroutine uses it.
type Batch struct {
	opList
	// locks are those whose conditions the batch has.
	locks []guard
	// err is from a bad option, and is reported by Apply.
	err error
}

// Put adds an operation that sets key to value.
func (b *Batch) Put(key string, value []byte, options ...BatchPutOption) {
	op := b.add(messages.Op_PUT, key, value)
	for _, option := range options {
		b.set(op, option)
	}
}

// Delete adds an operation that removes key, if it exists.
func (b *Batch) Delete(key string, conditions ...Condition) {
	op := b.add(messages.Op_DELETE, key, nil)
	for _, condition := range conditions {
		b.set(op, condition)
	}
}

// Check adds conditions, at least one, on a key that the batch need not change.
func (b *Batch) Check(key string, conditions ...Condition) {
	op := b.add(messages.Op_CHECK, key, nil)
	for _, condition := range conditions {
		b.set(op, condition)
	}
}

// Touch adds an operation that moves a key's expiry, as [Tree.Touch] does. The batch must
// not also put or delete that key.
func (b *Batch) Touch(key string, ttl time.Duration, conditions ...Condition) {
	op := b.add(messages.Op_TOUCH, key, nil)
	b.set(op, TTL(ttl))
	for _, condition := range conditions {
		b.set(op, condition)
	}
}

// Reset empties the batch.
func (b *Batch) Reset() { *b = Batch{} }

func (b *Batch) set(op *messages.Op, option BatchPutOption) {
	if c, ok := option.(Condition); ok && c.lock.isSet {
		b.require(op, c.lock)
	} else if err := option.applyToOp(op); err != nil {
		b.err = err
	}
}

// require makes the batch depend on a lock, with one check however often it is asked.
func (b *Batch) require(op *messages.Op, lock guard) {
	switch check := lock.check(); {
	case op.Kind == messages.Op_CHECK && string(op.Key) == lock.key && op.IfValue == nil && (op.IfVersion == nil || check.IfVersion == nil):
		op.IfValue, op.IfVersion = check.IfValue, cmp.Or(op.IfVersion, check.IfVersion)
	case slices.Contains(b.locks, lock):
		return
	default:
		b.ops = append(b.ops, check)
		b.size += len(lock.key)
	}
	b.size += len(lock.token)
	b.locks = append(b.locks, lock)
}

// opList is what batches of all modes have in common.
type opList struct {
	// An op never changes once it is here, so writes in flight can share it.
	ops  []*messages.Op
	size int
}

// Len returns the number of operations, which [MaxBatchOps] bounds.
func (l *opList) Len() int { return len(l.ops) }

// Size returns the bytes of all keys and values, which [MaxBatchBytes] bounds.
func (l *opList) Size() int { return l.size }

func (l *opList) add(kind messages.Op_Kind, key string, value []byte) *messages.Op {
	op := newOp(kind, key, value)
	l.ops = append(l.ops, op)
	l.size += len(key) + len(value)
	return op
}

func newOp(kind messages.Op_Kind, key string, value []byte) *messages.Op {
	op := &messages.Op{Kind: kind}
	op.Key, op.Value = copyPair(key, value)
	return op
}

// copyPair copies a key and its value with one allocation.
func copyPair(key string, value []byte) (keyCopy, valueCopy []byte) {
	both := make([]byte, 0, len(key)+len(value))
	both = append(append(both, key...), value...)
	return both[:len(key):len(key)], both[len(key):]
}
