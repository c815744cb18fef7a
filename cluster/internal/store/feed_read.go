package store

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/messages"
)

// view runs read while the rows and the meta stand still.
func (s *Store) view(read func(*messages.StateMeta) error) error {
	return s.use(func() error {
		s.commitMu.RLock()
		defer s.commitMu.RUnlock()
		return read(s.Meta())
	})
}

// ReadFeed returns the rows of a tree's feed that follow a position: at least one
// if there is any, and no more once they hold maxBytes. The first may begin at or
// before the position. With maxBytes 0 it reads none.
func (s *Store) ReadFeed(name string, after uint64, maxBytes int) (*messages.FeedPage, error) {
	page := new(messages.FeedPage)
	err := s.use(func() error {
		rows, err := s.openFeed(name, after, maxBytes > 0, page)
		if rows == nil {
			return err
		}
		err = walkRows(rows, 0, func(_, row []byte) (bool, error) {
			decoded := new(messages.FeedRow)
			page.Rows, maxBytes = append(page.Rows, decoded), maxBytes-len(row)
			return maxBytes > 0, malformedRow(decoded.UnmarshalVTUnsafe(bytes.Clone(row)))
		})
		if err == nil && len(page.Rows) == 0 {
			err = malformedRow(errors.New("the feed lacks a row that its tree lists"))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// openFeed fills in all of a page but its rows, and returns those if there are any
// and they are wanted. They are read after the lock is let go, so that the applier
// does not wait while a reader that is far behind goes to the disk.
func (s *Store) openFeed(name string, after uint64, wantRows bool, page *messages.FeedPage) (*pebble.Iterator, error) {
	s.commitMu.RLock()
	defer s.commitMu.RUnlock()
	meta := s.Meta()
	t, err := s.readTree(name)
	page.Incarnation, page.Head, page.Mode = meta.Incarnation(), t.Head, t.Mode
	if page.Trimmed = after > t.Head; err != nil || after >= t.Head {
		return nil, err
	}
	starts := slices.DeleteFunc(t.Feed, func(start *messages.FeedStart) bool { return start.Generation < meta.FeedGeneration })
	for len(starts) > 1 && starts[1].Position <= after+1 {
		starts = starts[1:]
	}
	if page.Trimmed = len(starts) == 0 || starts[0].Position > after+1; page.Trimmed || !wantRows {
		return nil, nil
	}
	generation := starts[0].Generation
	return s.db.NewIter(&pebble.IterOptions{
		LowerBound: appendFeedKey(nil, generation, name, after+1),
		UpperBound: appendFeedKey(nil, generation, name, math.MaxUint64),
	})
}
