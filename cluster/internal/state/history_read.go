package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A reader of a history tree holds no snapshot between its pages, since a revision never changes.

var errLifting = errors.New("the site has been restored or recovered, and has yet to lift its revisions")

// treeAt is a tree's row as of a meta. Nobody changes it.
type treeAt struct {
	meta *messages.StateMeta
	name string
	row  *messages.StoredTree
}

// readHistory runs read as of one moment, unless the tree cannot be read as a history tree. The
// moment is [store.View.Freeze] or [store.View.Glance].
func (s *State) readHistory(name string, moment func(store.View, func(store.View, *messages.StateMeta) error) error, read func(store.View, *messages.Revisions) (refused, err error)) error {
	var refused error
	var tree *treeAt
	err := s.store.Read(func(v store.View) error {
		return moment(v, func(v store.View, meta *messages.StateMeta) (err error) {
			if tree, refused = s.lastHistory.Load(), nil; tree == nil || tree.meta != meta || tree.name != name {
				tree = &treeAt{meta: meta, name: name}
				tree.row, err = s.readTree(v, name)
			}
			switch t := tree.row; {
			case err != nil:
			case !t.Dropped && !isHistory(t):
				refused = model.WrongMode(t.Mode)
			case t.History.GetImporting():
				refused = model.ErrImporting
			case meta.MustLift():
				refused = errLifting
			default:
				refused, err = read(v, revisionsOf(t))
			}
			return err
		})
	})
	if err == nil {
		s.lastHistory.Store(tree)
	}
	return cmp.Or(err, refused)
}

// pageReader gathers one page.
type pageReader struct {
	*messages.HistoryQuery
	keys model.Span
	page *messages.HistoryPage
	// before is the first change that it does not see.
	before model.Moment
	// counts is set if it has to go on to the end of the keys, when the page is full.
	counts    bool
	sizeBytes int
	// heads name the versions whose values the entries lack.
	heads []model.Moment
}

// wantsAnother counts a key, and reports whether it belongs in the page.
func (r *pageReader) wantsAnother() bool {
	r.page.Count++
	full := r.sizeBytes >= pageBytes || (r.Limit > 0 && int64(len(r.page.Entries)) == r.Limit)
	r.page.More = full && !r.CountOnly
	return !full && !r.CountOnly
}

func (r *pageReader) add(entry *messages.KeyValue, valueBytes int) {
	if r.sizeBytes += len(entry.Key) + keyValueOverheadBytes; !r.KeysOnly {
		r.sizeBytes += valueBytes
	}
	r.page.Entries = append(r.page.Entries, entry)
}

// ReadHistory returns a page of about 256 KiB. The caller owns all of it but its revisions.
func (s *State) ReadHistory(query *messages.HistoryQuery) (*messages.HistoryPage, error) {
	r := &pageReader{HistoryQuery: query, keys: model.SpanOf(query.Key, query.End)}
	walked, err := s.walkPresent(r)
	if err != nil {
		return nil, err
	}
	moment := store.View.Freeze
	if len(r.End) == 0 {
		moment = store.View.Glance
	}
	err = s.readHistory(query.Tree, moment, func(v store.View, revisions *messages.Revisions) (refused, err error) {
		if !walked {
			r.begin(revisions)
		}
		switch whole, last := r.before.Revision-1, lastBefore(r.before).Revision; {
		case last > revisions.Latest:
			return model.CheckRevision(revisions, last), nil
		case whole < revisions.Kept || (whole < revisions.Compacted && !r.Begun && !walked):
			return model.Compacted(whole, revisions.Compacted), nil
		case walked:
			return nil, r.fetchValues(v)
		case len(r.Key)+len(r.End) == 0:
			return nil, nil
		case len(r.End) == 0 && r.isPresent(revisions):
			return nil, r.getPresent(v)
		}
		return nil, s.withCount(r, func() error { return v.Seek(versionPrefix(nil, r.Tree), r.walkPast) })
	})
	if err != nil {
		return nil, err
	}
	return r.page, nil
}

func (r *pageReader) begin(revisions *messages.Revisions) {
	r.page, r.sizeBytes = &messages.HistoryPage{Revisions: revisions}, 0
	r.before = model.Moment{Revision: min(cmp.Or(r.Revision, revisions.Latest), math.MaxInt64-1) + 1, Index: r.Changes}
}

func (r *pageReader) isPresent(revisions *messages.Revisions) bool {
	return r.Changes == 0 && (r.Revision == 0 || r.Revision == revisions.Latest)
}

func (r *pageReader) getPresent(v store.View) error {
	var head messages.StoredHead
	found, err := v.Get(headKey(roomForKey(r.Tree, r.Key), r.Tree, r.Key), head.UnmarshalVT)
	if !found || err != nil || !r.wantsAnother() {
		return err
	}
	var entry *messages.KeyValue
	if r.KeysOnly {
		entry = entryOfHead(bytes.Clone(r.Key), &head)
	} else {
		entry, err = readVersion(v.Reader, r.Tree, r.Key, momentOf(&head))
	}
	r.page.Entries = append(r.page.Entries, entry)
	return err
}

// walkPresent finds the keys of a range among the heads, if it is read at the latest revision. They
// are closer together than the versions, and a snapshot leaps over those that have been deleted.
func (s *State) walkPresent(r *pageReader) (walked bool, err error) {
	if len(r.End) == 0 || r.Changes > 0 {
		return false, nil
	}
	var heads *store.Snapshot
	err = s.readHeld(func(v store.View, meta *messages.StateMeta) error {
		t, err := s.readTree(v, r.Tree)
		if err == nil && isHistory(t) && !t.History.Importing && !meta.MustLift() && r.isPresent(t.History.Revisions) {
			r.begin(t.History.Revisions)
			heads = v.Snapshot(headsOf(r.Tree, r.keys), r.Reverse)
		}
		return err
	})
	if heads == nil {
		return false, err
	}
	defer heads.Close()
	return true, s.withCount(r, func() error {
		err := heads.VisitPage(func(key, row []byte) (bool, error) {
			if !r.wantsAnother() {
				return r.counts, nil
			}
			var head messages.StoredHead
			err := head.UnmarshalVT(row)
			r.add(entryOfHead(bytes.Clone(key), &head), int(head.ValueBytes))
			r.heads = append(r.heads, momentOf(&head))
			return true, store.Malformed(err)
		})
		return cmp.Or(err, heads.NoteLive(int(r.page.Count), func(_, _ []byte) bool { return true }))
	})
}

func (r *pageReader) fetchValues(v store.View) error {
	if r.KeysOnly || len(r.heads) == 0 {
		return nil
	}
	return v.Seek(versionPrefix(nil, r.Tree), func(versions *store.Seeker) error {
		var suffix []byte
		for i, entry := range r.page.Entries {
			move := versions.OnTo
			if i == 0 || r.Reverse {
				move = versions.From
			}
			if suffix = versionSuffix(suffix[:0], entry.Key, r.heads[i]); !move(suffix) || !bytes.Equal(versions.Suffix(), suffix) {
				return errNoVersion
			}
			row, err := versions.Row()
			var version messages.StoredVersion
			if err = cmp.Or(err, store.Malformed(version.UnmarshalVT(row))); err != nil {
				return err
			}
			entry.Value = version.Value
		}
		return nil
	})
}

// walkPast goes through the versions, and takes each key's latest before the reader's moment.
func (r *pageReader) walkPast(versions *store.Seeker) error {
	first, end := appendEscaped(nil, r.keys.Start), appendEscaped(nil, r.keys.End)
	latest := versionSuffix(nil, nil, lastBefore(r.before))[2:]
	var group, wanted []byte
	ok := false
	if r.Reverse {
		ok = versions.Before(end)
	} else {
		ok = versions.From(first)
	}
	for ok {
		suffix := versions.Suffix()
		if len(suffix) < momentBytes+2 {
			return store.Malformed(errors.New("a version has no key"))
		}
		if bytes.Compare(suffix, first) < 0 || (len(end) > 0 && bytes.Compare(suffix, end) >= 0) {
			break
		}
		group = append(group[:0], suffix[:len(suffix)-momentBytes]...)
		if wanted = append(append(wanted[:0], group...), latest...); r.Reverse {
			ok = versions.From(wanted)
		} else if bytes.Compare(suffix, wanted) < 0 {
			ok = versions.OnTo(wanted)
		}
		found := ok && bytes.HasPrefix(versions.Suffix(), group)
		if found && versions.RowBytes() > 0 {
			if more, err := r.takeVersion(versions); !more || err != nil {
				return err
			}
		}
		if r.Reverse {
			ok = versions.Before(group)
		} else if found {
			group[len(group)-1]++
			ok = versions.OnTo(group)
		}
	}
	return nil
}

func (r *pageReader) takeVersion(versions *store.Seeker) (more bool, err error) {
	if !r.wantsAnother() {
		return r.counts, nil
	}
	entry, err := versionAt(versions)
	if err != nil {
		return false, err
	}
	if r.add(entry, len(entry.Value)); r.KeysOnly {
		entry.Key, entry.Value = bytes.Clone(entry.Key), nil
	}
	return true, nil
}

// versionAt returns a copy of the put that a seeker has come to.
func versionAt(versions *store.Seeker) (*messages.KeyValue, error) {
	row, err := versions.Row()
	if err != nil {
		return nil, err
	}
	key, moment := splitEscaped(versions.Suffix())
	if len(moment) != momentBytes {
		return nil, store.Malformed(errors.New("a version has no revision"))
	}
	entry, err := decodeVersion(key, ^int64(binary.BigEndian.Uint64(moment)), row)
	return entry, store.Malformed(err)
}

// historyCursor is a [model.Cursor].
type historyCursor struct {
	state *State
	// rest is nil at the end. last is what it was before the last page.
	rest, last *messages.HistoryQuery
}

// ScanHistory opens a cursor on a range of a history tree.
func (s *State) ScanHistory(keys *messages.KeyRange) model.Cursor {
	query := &messages.HistoryQuery{Tree: keys.Tree, Revision: keys.Revision, Reverse: keys.Reverse, Limit: int64(min(keys.Limit, math.MaxInt64))}
	query.Key, query.End = model.Span{Start: keys.Start, End: keys.End}.Bounds()
	return &historyCursor{state: s, rest: query}
}

func (c *historyCursor) Next() ([]*messages.KeyValue, error) {
	if c.last = c.rest; c.rest == nil {
		return nil, nil
	}
	page, err := c.state.ReadHistory(c.rest)
	if err != nil {
		return nil, err
	}
	c.last.Revision, c.last.Begun = cmp.Or(c.last.Revision, page.Revisions.Latest), true
	c.rest = model.RestOf(c.last, page)
	return page.Entries, nil
}

func (c *historyCursor) Rewind() { c.rest = c.last }

func (c *historyCursor) Close() {}
