package kv

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// History is a tree that keeps its past. It has a revision, which is 1 at first and one more for each
// write that changes something. Any revision since the last compaction can be read, or watched from.
//
// Its keys take leases and conditions, but no TTL. It needs level 2, no link ships it, and it cannot
// be part of a [Txn]. It is the kind of tree that package etcdapi serves.
type History struct{ tree Tree }

// History returns the history tree with the given name.
func (c *Client) History(tree string) *History {
	return &History{Tree{handle{c.site(), tree, messages.Mode_MODE_HISTORY}}}
}

// Name returns the tree's name.
func (h *History) Name() string { return h.tree.name }

// Put sets key to a value of up to [MaxHistoryValueBytes].
func (h *History) Put(ctx context.Context, key string, value []byte, options ...PutOption) (Result, error) {
	return h.tree.Put(ctx, key, value, options...)
}

// Delete removes key. If that is absent it makes no revision, and is no error.
func (h *History) Delete(ctx context.Context, key string, options ...DeleteOption) (Result, error) {
	return h.tree.Delete(ctx, key, options...)
}

// Apply makes a batch's changes in order, as one revision, or none of them.
func (h *History) Apply(ctx context.Context, batch *Batch, options ...ApplyOption) (Result, error) {
	return h.tree.Apply(ctx, batch, options...)
}

// DeleteRange removes the keys in a range as one revision, and returns how many there were. If they
// come to more than 64 MiB, counting 64 bytes more for each, it is [ErrTooLarge].
func (h *History) DeleteRange(ctx context.Context, keys KeyRange, options ...WriteOption) (deleted int, err error) {
	op, span := &messages.Op{Kind: messages.Op_DELETE}, model.Span{}
	span.Start, span.End = keys.bounds()
	op.Key, op.End = span.Bounds()
	result, err := h.tree.send(ctx, "delete a range", h.tree.newWrite([]*messages.Op{op}, options))
	for _, count := range result.More.GetCounts() {
		deleted += int(count)
	}
	return deleted, err
}

// Get returns key's entry, now or [AtRevision], or [ErrNotFound].
func (h *History) Get(ctx context.Context, key string, options ...GetOption) (Entry, error) {
	if err := model.ValidateKey([]byte(key)); err != nil {
		return Entry{}, h.tree.wrap("get", err)
	}
	page, err := h.read(ctx, []byte(key), readOf(options))
	if len(page.GetEntries()) == 0 {
		return Entry{}, cmp.Or(h.tree.wrap("get", err), ErrNotFound)
	}
	return newEntry(key, page.Entries[0]), nil
}

func (h *History) read(ctx context.Context, key []byte, r read) (*messages.HistoryPage, error) {
	if r.err != nil {
		return nil, r.err
	}
	found, err := h.tree.site.Lookup(ctx, &messages.LookupRequest{Stale: r.stale, History: &messages.HistoryQuery{Tree: h.tree.name, Key: key, Revision: r.revision}})
	return found.GetHistory(), err
}

// Scan yields entries in key order, as they are now or were [AtRevision]. It is otherwise like
// [Tree.Scan], but fails if its revision is compacted before it ends.
func (h *History) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[Entry, error] {
	return h.tree.Scan(ctx, options...)
}

// Watch yields the tree's changes in order, from now or from those made [AtRevision]. With
// [WithInitial] too, it begins with the keys as that revision left them. It is otherwise like
// [Tree.Watch], and ends in [ErrCompacted] if it falls behind a compaction, or if the tree is dropped.
func (h *History) Watch(ctx context.Context, options ...WatchOption) iter.Seq2[Change, error] {
	return h.tree.Watch(ctx, options...)
}

// Revisions is the part of its past that a [History] has.
type Revisions struct {
	// First is the earliest revision that can be read.
	First  int64 `json:"first"`
	Latest int64 `json:"latest"`
}

// Revisions returns those that can be read. Its one option is [Stale].
func (h *History) Revisions(ctx context.Context, options ...GetOption) (Revisions, error) {
	page, err := h.read(ctx, nil, readOf(options))
	if err != nil {
		return Revisions{}, h.tree.wrap("get the revisions", err)
	}
	return Revisions{First: max(1, page.GetRevisions().GetCompacted()), Latest: page.GetRevisions().GetLatest()}, nil
}

// Compact gives up the revisions before one, and their space comes back by itself. If the tree
// is compacted that far already, it is [ErrCompacted].
func (h *History) Compact(ctx context.Context, revision int64, options ...WriteOption) error {
	if err := AtRevision(revision).check(); err != nil {
		return h.tree.wrap("compact", err)
	}
	_, err := h.tree.commitOne(ctx, "compact", &messages.Op{Kind: messages.Op_COMPACT, History: &messages.HistoryOp{Revision: revision}}, options)
	return err
}

// RevisionOption is the option that [AtRevision] returns.
type RevisionOption struct{ revision int64 }

// AtRevision has a [History] read as a revision left it, or watched from that revision on. One that
// is no longer kept is [ErrCompacted]. One that is yet to come is [ErrFutureRevision], but a watch waits for it.
func AtRevision(revision int64) RevisionOption { return RevisionOption{revision} }

func (o RevisionOption) check() error {
	if o.revision < 1 {
		return fmt.Errorf("%w: the revision is %d; the first is 1", ErrInvalid, o.revision)
	}
	return nil
}

func (o RevisionOption) applyToGet(r *read) { r.revision, r.err = o.revision, cmp.Or(r.err, o.check()) }

func (o RevisionOption) applyToScan(s *scan) { o.applyToGet(&s.read) }

func (o RevisionOption) applyToWatch(request *messages.WatchRequest) error {
	request.Revision = o.revision
	return o.check()
}

// IfRevision requires a key of a [History] to have been last put at the given revision.
func IfRevision(revision int64) Condition { return IfVersion(Version{time: uint64(revision)}) }
