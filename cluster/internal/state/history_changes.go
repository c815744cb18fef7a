package state

import (
	"bytes"
	"cmp"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// ReadChanges returns the next of a history tree's changes: about 256 KiB of them, or those that
// it finds in as much of the journal. The caller owns the page.
func (s *State) ReadChanges(query model.ChangeQuery) (*model.ChangePage, error) {
	page := &model.ChangePage{Next: query.From}
	err := s.readHistory(query.Tree, store.View.Freeze, func(v store.View, revisions *messages.Revisions) (_, err error) {
		page.Revisions, page.Gone = revisions, query.From.Revision < max(revisions.Kept, revisions.Opaque+1)
		end := model.Moment{Revision: revisions.Latest + 1}
		if query.Before != (model.Moment{}) && query.Before.Compare(end) < 0 {
			end = query.Before
		}
		if page.Gone || query.From.Compare(end) >= 0 {
			return nil, nil
		}
		page.Next = end
		return nil, v.Seek(versionPrefix(nil, query.Tree), func(versions *store.Seeker) error {
			return changeReader{query, page, versions}.read(v)
		})
	})
	if err != nil {
		return nil, err
	}
	if page.Unread {
		page.Changes, page.Next = nil, query.From
	}
	return page, nil
}

type changeReader struct {
	model.ChangeQuery
	page     *model.ChangePage
	versions *store.Seeker
}

func (r changeReader) read(v store.View) error {
	passedBytes := 0
	return eachJournalRow(v.Reader, journalFrom(r.Tree, r.From), func(_ []byte, row *messages.StoredJournal) (bool, error) {
		for _, c := range row.Changes {
			at := model.Moment{Revision: c.Revision, Index: c.Index}
			if at.Compare(r.From) < 0 {
				continue
			}
			// A page ends between revisions if it can, since some readers want them whole.
			size := r.page.SizeBytes + passedBytes
			if at.Compare(r.page.Next) >= 0 {
				return false, nil
			} else if size >= 2*pageBytes || (size >= pageBytes && at.Index == 0) {
				r.page.Next = at
				return false, nil
			}
			if !r.Keys.Has(c.Key) {
				passedBytes += (len(c.Key) + keyValueOverheadBytes) / readDiscount
			} else if err := r.add(at, c); err != nil {
				return false, err
			}
		}
		return true, nil
	})
}

func (r changeReader) add(at model.Moment, c *messages.JournalChange) (err error) {
	change := model.Change{Moment: at, Deleted: c.Deleted}
	if c.Deleted || r.KeysOnly {
		change.Entry = &messages.KeyValue{Key: bytes.Clone(c.Key), Time: uint64(at.Revision)}
	} else if change.Entry, err = r.latestThrough(c.Key, at); change.Entry.GetTime() != uint64(at.Revision) {
		return cmp.Or(err, errNoVersion)
	}
	// A key that this revision made had nothing before, even if the revision also deleted an earlier one.
	if r.Previous && c.ReplacedRevision != 0 && change.Entry.Created != at.Revision && at.Revision > r.page.Revisions.Kept {
		if change.Previous, err = r.latestThrough(c.Key, lastBefore(model.Moment{Revision: at.Revision})); change.Previous != nil {
			r.page.SizeBytes += int(userBytes(change.Previous)) + keyValueOverheadBytes
		}
	}
	r.page.Changes, r.page.SizeBytes = append(r.page.Changes, change), r.page.SizeBytes+int(userBytes(change.Entry))+keyValueOverheadBytes
	return err
}

// latestThrough returns what a key had just after a change, or nil if it was absent. A value with no room is only counted.
func (r changeReader) latestThrough(key []byte, at model.Moment) (*messages.KeyValue, error) {
	suffix := versionSuffix(nil, key, at)
	if !r.versions.From(suffix) || !bytes.HasPrefix(r.versions.Suffix(), suffix[:len(suffix)-momentBytes]) || r.versions.RowBytes() == 0 {
		return nil, nil
	}
	if sizeBytes := r.page.SizeBytes + r.versions.RowBytes(); r.RoomBytes > 0 && sizeBytes > r.RoomBytes {
		r.page.Unread, r.page.SizeBytes = true, sizeBytes
		return &messages.KeyValue{Key: key, Time: uint64(at.Revision)}, nil
	}
	return versionAt(r.versions)
}
