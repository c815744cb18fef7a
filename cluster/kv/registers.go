package kv

import (
	"cmp"
	"context"
	"iter"

	"github.com/heliograph-kv/heliograph/messages"
)

// Registers is a tree of values that loses no concurrent write. If linked sites
// put one key without seeing each other's put, it has both values, until a put
// that has seen both. Within one site a register has one value.
type Registers struct{ handle }

// Register is a register as a scan found it.
type Register struct {
	Key string
	// Values has the oldest first.
	Values [][]byte
}

// Put replaces all the values that this site has for key.
func (r *Registers) Put(ctx context.Context, key string, value []byte, options ...WriteOption) (Result, error) {
	return r.commitOne(ctx, "put", newOp(messages.Op_PUT, key, value), options)
}

// Get returns a register's values, the oldest first, or none if it is absent.
func (r *Registers) Get(ctx context.Context, key string, options ...GetOption) ([][]byte, error) {
	found, err := r.get(ctx, key, "", options)
	return ownValues(found.GetValues()), err
}

// Delete removes all the values that this site has for key.
func (r *Registers) Delete(ctx context.Context, key string, options ...WriteOption) (Result, error) {
	return r.commitOne(ctx, "delete", newOp(messages.Op_DELETE, key, nil), options)
}

// Scan yields registers as [Tree.Scan] yields entries.
func (r *Registers) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[Register, error] {
	return scanAs(ctx, &r.handle, scanOf(options), func(found *messages.KeyValue) Register {
		return Register{Key: string(found.Key), Values: ownValues(found.Values)}
	})
}

// Apply makes all of a batch's changes, in order and at one moment, or none of them.
func (r *Registers) Apply(ctx context.Context, batch *RegisterBatch, options ...WriteOption) (Result, error) {
	return r.commit(ctx, "batch", r.newWrite(cmp.Or(batch, new(RegisterBatch)).ops, options))
}

// RegisterBatch is a [Batch] for [Registers.Apply].
type RegisterBatch struct{ opList }

// Put adds an operation that replaces a register's values.
func (b *RegisterBatch) Put(key string, value []byte) { b.add(messages.Op_PUT, key, value) }

// Delete adds an operation that removes a register.
func (b *RegisterBatch) Delete(key string) { b.add(messages.Op_DELETE, key, nil) }

// Reset empties the batch.
func (b *RegisterBatch) Reset() { *b = RegisterBatch{} }

func ownValues(values [][]byte) [][]byte {
	for i, value := range values {
		values[i] = ownValue(value)
	}
	return values
}
