package kv

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// Tree is a named set of keys, ordered by their bytes. Its first put creates it;
// until then it reads as empty. A Tree is a cheap handle that needs no closing.
type Tree struct{ handle }

// Entry is a key as a read found it.
type Entry struct {
	Key     string
	Value   []byte
	Version Version
	// Expires is when the key's [TTL] ends, by the site's clock; zero if it has none.
	Expires time.Time
	// Lease is the one that it goes with, if any. Only a [History]'s watch says.
	Lease LeaseID
	// In a [History], Revision is that of the key's last put, or of its delete in a watch. Created is
	// that of the put that made it, and Writes counts its puts from that one on.
	Revision, Created, Writes int64
}

// Result describes a write that took effect.
type Result struct {
	// Version is now the version of each key that the write put.
	Version Version
	// Copies is how many voting data nodes had synced the write when it was
	// acknowledged.
	Copies int
	// Revision is a [History]'s after the write.
	Revision int64
}

// Put sets key to value. Without a [TTL] the key stays, even if it had one.
func (t *Tree) Put(ctx context.Context, key string, value []byte, options ...PutOption) (Result, error) {
	w := t.newSingleWrite(messages.Op_PUT, key, value)
	for _, option := range options {
		option.applyToPut(w)
	}
	return t.commit(ctx, "put", &w.write)
}

// Delete removes key. It is no error if the key is absent.
func (t *Tree) Delete(ctx context.Context, key string, options ...DeleteOption) (Result, error) {
	w := t.newSingleWrite(messages.Op_DELETE, key, nil)
	for _, option := range options {
		option.applyToDelete(w)
	}
	return t.commit(ctx, "delete", &w.write)
}

// Touch has a key expire once ttl has passed from now. It keeps the key's version, ships no
// value and wakes no watch. An absent key is a [*ConditionError].
//
// Between linked sites the later touch wins, but no touch beats a delete or an expiry. In a
// tree that is shipped to a site at level 1 it is [ErrNeedsUpgrade].
func (t *Tree) Touch(ctx context.Context, key string, ttl time.Duration, options ...DeleteOption) (Result, error) {
	w := t.newSingleWrite(messages.Op_TOUCH, key, nil)
	TTL(ttl).applyToPut(w)
	for _, option := range options {
		option.applyToDelete(w)
	}
	return t.commit(ctx, "touch", &w.write)
}

// Apply makes all of a batch's changes at one moment, or none of them. An empty
// batch is [ErrInvalid].
func (t *Tree) Apply(ctx context.Context, batch *Batch, options ...ApplyOption) (Result, error) {
	w := new(write)
	if batch != nil {
		w.message.Ops, w.err = slices.Clip(batch.ops), batch.err
		for _, lock := range batch.locks {
			w.err = cmp.Or(w.err, lock.checkTree(t.name))
		}
	}
	for _, option := range options {
		option.applyToWrite(w)
	}
	return t.commit(ctx, "batch", w)
}

// Get returns key's entry, or [ErrNotFound].
func (t *Tree) Get(ctx context.Context, key string, options ...GetOption) (Entry, error) {
	found, err := t.get(ctx, key, "", options)
	if found == nil {
		return Entry{}, cmp.Or(err, ErrNotFound)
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
	return scanAs(ctx, &t.handle, scanOf(options), func(found *messages.KeyValue) Entry { return newEntry(string(found.Key), found) })
}

func (t *Tree) newSingleWrite(kind messages.Op_Kind, key string, value []byte) *singleWrite {
	w := new(singleWrite)
	w.message.Tree, w.op.Kind = t.name, kind
	w.op.Key, w.op.Value = copyPair(key, value)
	w.ops[0] = &w.op
	w.message.Ops = w.ops[:]
	return w
}

func newEntry(key string, found *messages.KeyValue) Entry {
	entry := Entry{Key: key, Value: ownValue(found.Value), Version: Version{found.Time, found.Writer}, Expires: expiryOf(found.Deadline), Lease: LeaseID{found.Lease}}
	if found.Created != 0 {
		entry.Revision, entry.Created, entry.Writes = int64(found.Time), found.Created, found.Writes
	}
	return entry
}

// ownValue is never nil, and is clipped so that appending to one value cannot
// overwrite the next.
func ownValue(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return slices.Clip(value)
}

func expiryOf(deadline uint64) time.Time {
	if deadline == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(deadline)).UTC()
}
