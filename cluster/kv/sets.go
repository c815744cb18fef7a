package kv

import (
	"cmp"
	"context"
	"iter"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Sets is a tree of sets of strings. Between linked sites, an add beats a remove
// that had not seen it. A change costs the same however large its set is, and an
// empty set is an absent one.
type Sets struct{ handle }

// SetMember is one member of one set.
type SetMember struct{ Key, Member string }

// Add puts members, at least one, in a set, all at one moment. For a
// [WriteOption], use [Sets.Apply].
func (s *Sets) Add(ctx context.Context, key string, members ...string) (Result, error) {
	var batch SetBatch
	batch.Add(key, members...)
	return s.commit(ctx, "add", s.newWrite(batch.ops, nil))
}

// Remove takes members, at least one, out of a set, all at one moment. An absent
// member is no error.
func (s *Sets) Remove(ctx context.Context, key string, members ...string) (Result, error) {
	var batch SetBatch
	batch.Remove(key, members...)
	return s.commit(ctx, "remove", s.newWrite(batch.ops, nil))
}

// Contains reports whether member is in a set.
func (s *Sets) Contains(ctx context.Context, key, member string, options ...GetOption) (bool, error) {
	found, err := s.get(ctx, key, member, options)
	return found != nil, err
}

// Members yields a set's members in byte order, as [Tree.Scan] yields entries.
func (s *Sets) Members(ctx context.Context, key string, options ...GetOption) iter.Seq2[string, error] {
	one := scan{read: readOf(options), keys: Range(key, key+"\x00")}
	one.err = cmp.Or(one.err, model.ValidateKey([]byte(key)))
	return scanAs(ctx, &s.handle, one, func(found *messages.KeyValue) string { return string(found.Value) })
}

// Scan yields the members of all sets, by key and then member, as [Tree.Scan]
// yields entries. A range selects keys, and a [Limit] counts members.
func (s *Sets) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[SetMember, error] {
	return scanAs(ctx, &s.handle, scanOf(options), func(found *messages.KeyValue) SetMember {
		return SetMember{Key: string(found.Key), Member: string(found.Value)}
	})
}

// Delete removes a whole set. Beyond 10,000 members or 4 MiB it is not atomic,
// like [Tree.DeleteRange], and then takes no [IdempotencyKey].
func (s *Sets) Delete(ctx context.Context, key string, options ...WriteOption) (Result, error) {
	w := s.newWrite([]*messages.Op{newOp(messages.Op_DELETE, key, nil)}, options)
	if w.err != nil {
		return Result{}, s.wrap("delete", w.err)
	}
	result, err := s.site.DeleteSet(ctx, &w.message, w.minCopies)
	return newResult(result), s.wrap("delete", err)
}

// Apply makes all of a batch's changes, in order and at one moment, or none of them.
func (s *Sets) Apply(ctx context.Context, batch *SetBatch, options ...WriteOption) (Result, error) {
	return s.commit(ctx, "batch", s.newWrite(cmp.Or(batch, new(SetBatch)).ops, options))
}

// SetBatch is a [Batch] for [Sets.Apply].
type SetBatch struct{ opList }

// Add adds an operation for each member, which puts it in a set.
func (b *SetBatch) Add(key string, members ...string) {
	for _, member := range members {
		b.add(messages.Op_INSERT, key, []byte(member))
	}
}

// Remove adds an operation for each member, which takes it out of a set.
func (b *SetBatch) Remove(key string, members ...string) {
	for _, member := range members {
		b.add(messages.Op_REMOVE, key, []byte(member))
	}
}

// Delete adds an operation that removes a whole set. A batch that would delete
// over 10,000 members or 4 MiB this way is [ErrTooLarge].
func (b *SetBatch) Delete(key string) { b.add(messages.Op_DELETE, key, nil) }

// Reset empties the batch.
func (b *SetBatch) Reset() { *b = SetBatch{} }
