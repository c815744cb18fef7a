package kv

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// Tree is a named set of keys, ordered by their bytes. Its first put creates it;
// until then it reads as empty. A Tree is a cheap handle that needs no closing.
type Tree struct {
	session *session.Session
	name    string
}

// Entry is a key as a read found it.
type Entry struct {
	Key     string
	Value   []byte
	Version Version
}

// Result describes a write that took effect.
type Result struct {
	// Version is now the version of each key that the write put.
	Version Version
	// Copies is how many voting data nodes had synced the write when it was
	// acknowledged.
	Copies int
}

// Name returns the tree's name.
func (t *Tree) Name() string { return t.name }

// Put sets key to value.
func (t *Tree) Put(ctx context.Context, key string, value []byte, options ...PutOption) (Result, error) {
	w := newSingleWrite(messages.Op_PUT, key, value)
	for _, option := range options {
		option.applyToPut(w)
	}
	return t.commit(ctx, "put", &w.write)
}

// Delete removes key. It is no error if the key is absent.
func (t *Tree) Delete(ctx context.Context, key string, options ...DeleteOption) (Result, error) {
	w := newSingleWrite(messages.Op_DELETE, key, nil)
	for _, option := range options {
		option.applyToDelete(w)
	}
	return t.commit(ctx, "delete", &w.write)
}

// Apply makes all of a batch's changes at one moment, or none of them. An empty
// batch is [ErrInvalid].
func (t *Tree) Apply(ctx context.Context, batch *Batch, options ...ApplyOption) (Result, error) {
	w := new(write)
	if batch != nil {
		w.message.Ops, w.err = slices.Clip(batch.ops), batch.err
	}
	for _, option := range options {
		option.applyToBatch(w)
	}
	return t.commit(ctx, "batch", w)
}

// Get returns key's entry, or [ErrNotFound].
func (t *Tree) Get(ctx context.Context, key string, options ...GetOption) (Entry, error) {
	var r read
	for _, option := range options {
		option.applyToGet(&r)
	}
	found, err := t.session.Get(ctx, &messages.ReadKey{Tree: t.name, Key: []byte(key)}, r.stale)
	switch {
	case errors.Is(err, ErrNotFound):
		return Entry{}, ErrNotFound
	case err != nil:
		return Entry{}, t.wrap("get", err)
	}
	return newEntry(key, found), nil
}

// Scan yields entries in key order, all as of one moment, in constant memory.
// Each loop over it is a new scan. If it cannot finish, its last pair has the
// error: a scan that ends without one is complete.
//
// The default wait of 5 seconds covers only the start. A node drops a dialled
// client's scan if the loop stalls for a minute.
func (t *Tree) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[Entry, error] {
	var s scan
	for _, option := range options {
		option.applyToScan(&s)
	}
	if s.keys.end != "" && s.keys.start > s.keys.end {
		s.keys.start = s.keys.end
	}
	request := &messages.ScanRequest{Stale: s.stale, Range: &messages.KeyRange{
		Tree: t.name, Start: []byte(s.keys.start), End: []byte(s.keys.end), Reverse: s.reverse, Limit: s.limit,
	}}
	return func(yield func(Entry, error) bool) {
		err := s.err
		if err == nil {
			err = t.session.Scan(ctx, request, func(page []*messages.KeyValue) bool {
				for _, found := range page {
					if !yield(newEntry(string(found.Key), found), nil) {
						return false
					}
				}
				return true
			})
		}
		if err != nil {
			yield(Entry{}, t.wrap("scan", err))
		}
	}
}

func newSingleWrite(kind messages.Op_Kind, key string, value []byte) *singleWrite {
	w := new(singleWrite)
	w.op.Kind = kind
	w.op.Key, w.op.Value = copyPair(key, value)
	w.ops[0] = &w.op
	w.message.Ops = w.ops[:]
	return w
}

func (t *Tree) commit(ctx context.Context, verb string, w *write) (Result, error) {
	if w.err != nil {
		return Result{}, t.wrap(verb, w.err)
	}
	w.message.Tree = t.name
	result, err := t.session.Write(ctx, &w.message, w.minCopies)
	if err != nil {
		if op, ok := errors.AsType[session.FailedOp](err); ok {
			err = &ConditionError{Key: string(w.message.Ops[op].Key)}
		}
		return Result{}, t.wrap(verb, err)
	}
	return Result{Version: Version{result.Time, result.Writer}, Copies: result.Copies}, nil
}

func (t *Tree) wrap(verb string, err error) error {
	return fmt.Errorf("%s in tree %.*q: %w", verb, MaxTreeNameBytes+1, t.name, err)
}

func newEntry(key string, found *messages.KeyValue) Entry {
	// Clipped, so that appending to one value cannot overwrite the next.
	value := slices.Clip(found.Value)
	if value == nil {
		value = []byte{}
	}
	return Entry{Key: key, Value: value, Version: Version{found.Time, found.Writer}}
}
