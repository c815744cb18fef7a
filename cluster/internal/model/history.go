package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Moment is a place between two changes of a history tree: just before one of a revision's.
type Moment struct {
	Revision int64
	Index    uint32
}

// Compare orders moments by time.
func (m Moment) Compare(other Moment) int {
	return cmp.Or(cmp.Compare(m.Revision, other.Revision), cmp.Compare(m.Index, other.Index))
}

// Span is the keys with Start <= key < End. An empty End is no bound.
type Span struct{ Start, End []byte }

// NoBound is the end of a history op, or of a query, that takes all the keys from its own on.
var NoBound = []byte{0}

// SpanOf returns the keys that a history op or a query is for.
func SpanOf(key, end []byte) Span {
	switch {
	case len(end) == 0:
		return Span{key, append(slices.Clip(key), 0)}
	case bytes.Equal(end, NoBound):
		return Span{Start: key}
	}
	return Span{key, end}
}

// SpanOfPrefix returns the keys that begin with prefix.
func SpanOfPrefix(prefix []byte) Span {
	for i, last := range slices.Backward(prefix) {
		if last != 0xff {
			return Span{prefix, append(slices.Clone(prefix[:i]), last+1)}
		}
	}
	return Span{Start: prefix}
}

// Bounds undoes [SpanOf].
func (s Span) Bounds() (key, end []byte) {
	switch key = s.Start; {
	case len(s.End) == 0:
		return key, NoBound
	case bytes.Equal(s.End, NoBound):
		return []byte{1}, []byte{1} // No key is below it.
	}
	return key, s.End
}

// Has reports whether a key is in the span.
func (s Span) Has(key []byte) bool { return bytes.Compare(key, s.Start) >= 0 && s.endsAfter(key) }

func (s Span) endsAfter(key []byte) bool { return len(s.End) == 0 || bytes.Compare(key, s.End) < 0 }

// Spans are in order, and do not overlap.
type Spans []Span

// Unite returns the keys that are in any of some spans, which it reorders.
func Unite(spans []Span) Spans {
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	var united Spans
	for _, next := range spans {
		if len(united) == 0 || !united[len(united)-1].endsAfter(next.Start) {
			united = append(united, next)
		} else if last := &united[len(united)-1]; len(last.End) > 0 && next.endsAfter(last.End) {
			last.End = next.End
		}
	}
	return united
}

// With returns them and one more, and may change s. Unlike [Unite], it looks only at that one's neighbours.
func (s Spans) With(added Span) Spans {
	at, _ := slices.BinarySearchFunc(s, added.Start, func(span Span, key []byte) int { return bytes.Compare(span.Start, key) })
	from, before := max(0, at-1), at
	for before < len(s) && added.endsAfter(s[before].Start) {
		before++
	}
	return slices.Replace(s, from, before, Unite(append([]Span{added}, s[from:before]...))...)
}

// Has reports whether a key is in any of them.
func (s Spans) Has(key []byte) bool {
	i, starts := slices.BinarySearchFunc(s, key, func(span Span, key []byte) int { return bytes.Compare(span.Start, key) })
	return starts || (i > 0 && s[i-1].endsAfter(key))
}

// Prefix returns what all their keys begin with.
func (s Spans) Prefix() []byte {
	if len(s) == 0 {
		return nil
	}
	prefix, end := s[0].Start, s[len(s)-1].End
	for len(prefix) > 0 {
		if within := SpanOfPrefix(prefix); len(within.End) == 0 || (len(end) > 0 && bytes.Compare(end, within.End) <= 0) {
			break
		}
		prefix = prefix[:len(prefix)-1]
	}
	return prefix
}

// ChangeQuery asks for the next of a history tree's changes.
type ChangeQuery struct {
	Tree string
	Keys Spans
	From Moment
	// Before is where to stop, unless it is zero.
	Before Moment
	// KeysOnly leaves out all but the keys and the moments. Previous asks what each key had before the revision.
	KeysOnly, Previous bool
	// RoomBytes is where values stop being read, unless it is zero.
	RoomBytes int
}

// Change is one change to a history tree. A delete's entry has only the key and the revision.
type Change struct {
	Moment
	Deleted         bool
	Entry, Previous *messages.KeyValue
}

// ChangePage answers a [ChangeQuery].
type ChangePage struct {
	Changes []Change
	// Next is where to go on from. Its index is 0 unless the page ends within a revision.
	Next      Moment
	Revisions *messages.Revisions
	// Gone is set if the changes at the query's moment are no longer kept.
	Gone bool
	// Unread is set if the page would not fit the query's room. It is then empty, and its size is the room that it needs.
	Unread    bool
	SizeBytes int
}

// Follower lets a reader of a history tree's changes sleep until there is one for it.
type Follower interface {
	// Sleep returns a channel that is signalled once one of the keys may have changed after a revision.
	Sleep(keys Spans, through int64) (woken <-chan struct{})
	// Wake follows each Sleep, signalled or not. None of the keys has changed through the revision that it returns.
	Wake() (through int64)
	Close()
}

// FirstWatchable returns the first revision that a new watch may begin at.
func FirstWatchable(r *messages.Revisions) int64 { return max(r.Compacted, r.Opaque+1) }

// CheckRevision returns nil if a revision may be read.
func CheckRevision(r *messages.Revisions, revision int64) error {
	switch {
	case revision > r.Latest:
		return fmt.Errorf("%w: it is %d, and the latest is %d", ErrFutureRevision, revision, r.Latest)
	case revision < r.Compacted:
		return Compacted(revision, r.Compacted)
	}
	return nil
}

// Compacted returns the error for a revision that is before the first which can be had.
func Compacted(revision, first int64) error {
	return fmt.Errorf("%w: it is %d, and the first that is left is %d", ErrCompacted, revision, first)
}

// RestOf returns the query for what follows a page, or nil if that was the last.
func RestOf(query *messages.HistoryQuery, page *messages.HistoryPage) *messages.HistoryQuery {
	taken := int64(len(page.Entries))
	if !page.More || taken == query.Limit {
		return nil
	}
	rest := &messages.HistoryQuery{
		Tree: query.Tree, Revision: cmp.Or(query.Revision, page.Revisions.Latest), Changes: query.Changes,
		Limit: max(0, query.Limit-taken), Reverse: query.Reverse, KeysOnly: query.KeysOnly, Begun: true,
	}
	keys, last := SpanOf(query.Key, query.End), page.Entries[taken-1].Key
	if query.Reverse {
		keys.End = bytes.Clone(last)
	} else {
		keys.Start = slices.Concat(last, []byte{0})
	}
	rest.Key, rest.End = keys.Bounds()
	return rest
}
