package kv

import "github.com/heliograph-kv/heliograph/messages"

// Batch is puts, deletes and checks for [Tree.Apply] to make as one write. Every
// condition is tested against the tree as it was before the batch, and the last
// put or delete of a key wins.
//
// The zero Batch is empty and ready. A Batch copies what it is given, and may be
// applied more than once. It must not be changed while another goroutine uses it.
type Batch struct {
	// An op never changes once it is here, so writes in flight can share it.
	ops  []*messages.Op
	size int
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

// Len returns the number of operations, which [MaxBatchOps] bounds.
func (b *Batch) Len() int { return len(b.ops) }

// Size returns the bytes of all keys and values, which [MaxBatchBytes] bounds.
func (b *Batch) Size() int { return b.size }

// Reset empties the batch.
func (b *Batch) Reset() { *b = Batch{} }

func (b *Batch) add(kind messages.Op_Kind, key string, value []byte) *messages.Op {
	op := &messages.Op{Kind: kind}
	op.Key, op.Value = copyPair(key, value)
	b.ops = append(b.ops, op)
	b.size += len(key) + len(value)
	return op
}

func (b *Batch) set(op *messages.Op, option BatchPutOption) {
	if err := option.applyToOp(op); err != nil {
		b.err = err
	}
}

// copyPair copies a key and its value with one allocation.
func copyPair(key string, value []byte) (keyCopy, valueCopy []byte) {
	both := make([]byte, 0, len(key)+len(value))
	both = append(append(both, key...), value...)
	return both[:len(key):len(key)], both[len(key):]
}
