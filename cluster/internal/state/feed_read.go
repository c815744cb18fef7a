package state

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// ReadFeed returns the rows of a tree's feed that follow a position: at least one
// if there is any, and no more once they hold maxBytes. The first may begin at or
// before the position. With maxBytes 0 it reads none.
func (s *State) ReadFeed(name string, after uint64, maxBytes int) (*messages.FeedPage, error) {
	page := new(messages.FeedPage)
	err := s.store.Read(func(v store.View) error {
		var rows store.Iterator
		var wanted bool
		err := v.Hold(func(meta *messages.StateMeta) error {
			t, err := s.readTree(v, name)
			if err != nil {
				return err
			}
			page.Incarnation, page.Head, page.Mode, page.IsHistory = meta.Incarnation(), t.Head, t.Mode, isHistory(t)
			if i := slices.IndexFunc(t.Feed, func(start *messages.FeedStart) bool { return start.Generation >= meta.FeedGeneration }); i >= 0 {
				page.First = t.Feed[i].Position
			}
			if after == t.Head {
				return nil
			}
			generation, found := generationAfter(t, after, meta.FeedGeneration)
			if page.Trimmed, wanted = !found, found && maxBytes > 0; wanted {
				rows, err = v.Feed(store.Span{
					Lower: appendFeedKey(nil, generation, name, after+1),
					Upper: appendFeedKey(nil, generation, name, math.MaxUint64),
				})
			}
			return err
		})
		if err != nil || !wanted {
			return err
		}
		// The hold has ended, so that the applier does not wait while a reader that is
		// far behind goes to the disk.
		err = rows.Each(func(_, row []byte) (bool, error) {
			decoded := new(messages.FeedRow)
			page.Rows, maxBytes = append(page.Rows, decoded), maxBytes-len(row)
			return maxBytes > 0, store.Malformed(decoded.UnmarshalVTUnsafe(bytes.Clone(row)))
		})
		if err == nil && len(page.Rows) == 0 {
			err = store.Malformed(errors.New("the feed lacks a row that its tree lists"))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// generationAfter returns the generation that has a tree's next record after a
// position, if the feed still reaches back to it.
func generationAfter(t *messages.StoredTree, after, oldest uint64) (generation uint64, found bool) {
	for _, start := range slices.Backward(t.Feed) {
		if after < t.Head && start.Generation >= oldest && start.Position <= after+1 {
			return start.Generation, true
		}
	}
	return 0, false
}
