package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A history tree has three kinds of row. A version is what one change left of a key, and is
// never written again. A head names a present key's latest version, so that a put finds what it
// replaces with one small read. The journal lists the versions in order, for watches and trimming.

const (
	momentBytes = 12
	// journalRowBytes is about the most that one row of the journal holds.
	journalRowBytes = 64 << 10
)

func headKey(dst []byte, tree string, key []byte) []byte {
	return appendRowKey(dst, tree, history, key)
}

func headsOf(tree string, keys model.Span) store.Span {
	return spanOf(tree, history, keys.Start, keys.End)
}

func versionPrefix(dst []byte, tree string) []byte {
	return appendName(append(dst, spaceVersions), tree)
}

// versionSuffix sorts a key's versions together, the latest first.
func versionSuffix(dst, key []byte, at model.Moment) []byte {
	return appendMoment(append(appendEscaped(dst, key), 0, 1), model.Moment{Revision: ^at.Revision, Index: ^at.Index})
}

func versionKey(dst []byte, tree string, key []byte, at model.Moment) []byte {
	return versionSuffix(versionPrefix(dst, tree), key, at)
}

// roomForKey fits a head's key or a version's, unless that has bytes to escape.
func roomForKey(tree string, key []byte) []byte {
	return make([]byte, 0, len(tree)+len(key)+momentBytes+4)
}

func journalPrefix(tree string) []byte { return appendName([]byte{spaceJournal}, tree) }

// journalFrom returns the rows of the journal that end at a moment, or later.
func journalFrom(tree string, from model.Moment) store.Span {
	rows := store.Prefixed(journalPrefix(tree))
	rows.Lower = appendMoment(journalPrefix(tree), from)
	return rows
}

func appendMoment(dst []byte, at model.Moment) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(at.Revision)), at.Index)
}

// lastBefore returns the latest place that a change can have, if it is before a moment.
func lastBefore(at model.Moment) model.Moment {
	if at.Index == 0 {
		return model.Moment{Revision: at.Revision - 1, Index: math.MaxUint32}
	}
	return model.Moment{Revision: at.Revision, Index: at.Index - 1}
}

func momentOf(head *messages.StoredHead) model.Moment {
	return model.Moment{Revision: head.Revision, Index: head.Index}
}

func entryOfHead(key []byte, head *messages.StoredHead) *messages.KeyValue {
	return &messages.KeyValue{Key: key, Time: uint64(head.Revision), Created: head.Created, Writes: head.Writes, Lease: head.Lease}
}

// revisionsOf returns those that a tree has, or would begin with.
func revisionsOf(t *messages.StoredTree) *messages.Revisions {
	if t.GetHistory() == nil {
		return &messages.Revisions{Latest: 1, Compacted: -1}
	}
	return t.History.Revisions
}

func isHistory(t *messages.StoredTree) bool { return t.GetHistory().GetActive() }

// modeShown returns a tree's mode as users know it.
func modeShown(t *messages.StoredTree) messages.Mode {
	if isHistory(t) {
		return history
	}
	return t.Mode
}

// historyToStoreIn returns a tree that takes the mode, listed and touched, or nil if there are too many.
func (a *applier) historyToStoreIn(name string) *tree {
	t := a.trees[name]
	if !isHistory(t.stored()) {
		if t = a.treeToStoreIn(name, t.stored().GetMode()); t == nil {
			return nil
		}
		t.History = &messages.StoredHistory{Active: true, Revisions: revisionsOf(t.StoredTree)}
	}
	if a.touch(t); a.meta.Histories == nil {
		a.meta.Histories = &messages.HistoryChores{SiteId: a.meta.Membership.GetSiteId()}
	}
	return t
}

// readHead returns nil for an absent key. The last that it read is kept, since a put often follows a compare.
func (a *applier) readHead(tree string, key []byte) (*messages.StoredHead, error) {
	if a.key = headKey(a.key[:0], tree, key); bytes.Equal(a.key, a.lastHeadKey) {
		return a.lastHead, nil
	}
	head := new(messages.StoredHead)
	found, err := a.batch.Get(a.key, head.UnmarshalVT)
	if !found {
		head = nil
	}
	a.lastHeadKey, a.lastHead = append(a.lastHeadKey[:0], a.key...), head
	return head, err
}

func (a *applier) forgetLastHead() { a.lastHeadKey = a.lastHeadKey[:0] }

// eachHead visits the present keys that an op is for. Each key is a copy, or the op's own.
func (a *applier) eachHead(tree string, op *messages.Op, visit func(key []byte, head *messages.StoredHead) (more bool, err error)) error {
	if len(op.End) == 0 {
		head, err := a.readHead(tree, op.Key)
		if head != nil && err == nil {
			_, err = visit(op.Key, head)
		}
		return err
	}
	return a.batch.Each(headsOf(tree, model.SpanOf(op.Key, op.End)), func(key, row []byte) (bool, error) {
		head := new(messages.StoredHead)
		if err := head.UnmarshalVT(row); err != nil {
			return false, store.Malformed(err)
		}
		return visit(bytes.Clone(key), head)
	})
}

var errNoVersion = store.Malformed(errors.New("a history tree lacks a version that it lists"))

// readVersion returns a copy of what a put left.
func readVersion(rows store.Reader, tree string, key []byte, at model.Moment) (entry *messages.KeyValue, err error) {
	found, err := rows.Get(versionKey(roomForKey(tree, key), tree, key, at), func(row []byte) (err error) {
		entry, err = decodeVersion(key, at.Revision, row)
		return err
	})
	if !found && err == nil {
		err = errNoVersion
	}
	return entry, err
}

func decodeVersion(key []byte, revision int64, row []byte) (*messages.KeyValue, error) {
	var version messages.StoredVersion
	err := version.UnmarshalVTUnsafe(row)
	entry := newKeyValue(key, version.Value)
	entry.Time, entry.Created, entry.Writes, entry.Lease = uint64(revision), version.Created, version.Writes, version.Lease
	return entry, err
}

// revision is the changes that one write makes to a history tree. It counts only if there are any.
type revision struct {
	a    *applier
	tree *tree
	next model.Moment
}

func (a *applier) beginRevision(t *tree) revision {
	a.touch(t)
	return revision{a, t, model.Moment{Revision: t.History.Revisions.Latest + 1}}
}

// put replaces a key's head, which may be nil.
func (r *revision) put(key, value []byte, lease uint64, old *messages.StoredHead) error {
	head := &messages.StoredHead{Revision: r.next.Revision, Index: r.next.Index, Created: r.next.Revision, Writes: 1, Lease: lease}
	if old != nil {
		head.Created, head.Writes = old.Created, old.Writes+1
	}
	return errors.Join(r.a.storeHead(r.tree, key, value, head, old), r.record(key, old, false))
}

// storeHead writes a key's head, and the version that it names.
func (a *applier) storeHead(t *tree, key, value []byte, head, old *messages.StoredHead) error {
	head.ValueBytes = uint32(len(value))
	if err := a.replaceHead(t, key, head, old); err != nil {
		return err
	}
	if err := a.batch.SetMessage(headKey(a.key[:0], t.name, key), head); err != nil {
		return err
	}
	a.key = versionKey(a.key[:0], t.name, key, momentOf(head))
	return a.batch.SetMessage(a.key, &messages.StoredVersion{Created: head.Created, Writes: head.Writes, Lease: head.Lease, Value: value})
}

func (r *revision) delete(key []byte, old *messages.StoredHead) error {
	a, name := r.a, r.tree.name
	return errors.Join(
		a.replaceHead(r.tree, key, nil, old),
		a.batch.Delete(headKey(a.key[:0], name, key)),
		a.batch.Set(versionKey(a.key[:0], name, key, r.next), nil),
		r.record(key, old, true))
}

// replaceHead does the counting for a change. Either head may be nil.
func (a *applier) replaceHead(t *tree, key []byte, head, old *messages.StoredHead) error {
	a.forgetLastHead()
	h := t.History
	if old != nil {
		h.Keys, h.Bytes = h.Keys-1, h.Bytes-uint64(len(key))-uint64(old.ValueBytes)
	}
	if head != nil {
		h.Keys, h.Bytes = h.Keys+1, h.Bytes+uint64(len(key))+uint64(head.ValueBytes)
	}
	if head.GetLease() == old.GetLease() {
		return nil
	}
	return errors.Join(a.countHistoryMember(old.GetLease(), t.name, key, -1), a.countHistoryMember(head.GetLease(), t.name, key, 1))
}

// record adds a change to the journal.
func (r *revision) record(key []byte, old *messages.StoredHead, deleted bool) error {
	const overheadBytes = 24
	t := r.tree
	t.journal = append(t.journal, &messages.JournalChange{
		Key: key, Revision: r.next.Revision, Index: r.next.Index, Deleted: deleted, ReplacedRevision: old.GetRevision(), ReplacedIndex: old.GetIndex(),
	})
	t.History.Revisions.Latest = r.next.Revision
	r.next.Index++
	if t.journalBytes += len(key) + overheadBytes; t.journalBytes < journalRowBytes {
		return nil
	}
	return r.a.writeJournal(t)
}

// writeJournal writes the changes that wait, as a row that is named for the last.
func (a *applier) writeJournal(t *tree) error {
	changes := t.journal
	if t.journal, t.journalBytes = nil, 0; len(changes) == 0 {
		return nil
	}
	stamp, last := max(1, a.entry.Stamp), changes[len(changes)-1]
	t.History.Oldest = earliest(t.History.Oldest, stamp)
	a.meta.Histories.Oldest = earliest(a.meta.Histories.Oldest, stamp)
	key := appendMoment(journalPrefix(t.name), model.Moment{Revision: last.Revision, Index: last.Index})
	return a.batch.SetMessage(key, &messages.StoredJournal{Stamp: stamp, Changes: changes})
}

// earliest takes 0 for never.
func earliest(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// eachJournalRow lends visit each row in turn, with its suffix.
func eachJournalRow(rows store.Reader, span store.Span, visit func(suffix []byte, row *messages.StoredJournal) (more bool, err error)) error {
	return rows.Each(span, func(suffix, encoded []byte) (bool, error) {
		row := new(messages.StoredJournal)
		if err := row.UnmarshalVTUnsafe(encoded); err != nil || len(row.Changes) == 0 {
			return false, store.Malformed(errors.Join(errors.New("a row of a journal has no change"), err))
		}
		return visit(suffix, row)
	})
}
