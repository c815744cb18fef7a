package kv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const defaultConflictLimit = 100

// Conflict is a plain key that two linked sites wrote, each without having seen the other's write.
type Conflict struct {
	// ID rises with each conflict that this site finds.
	ID        uint64
	Tree, Key string
	Won, Lost ConflictingWrite
	// LostValue is what the write that lost had put. It is nil if that was a delete, or
	// if too many large values lost at once for it to be kept.
	LostValue []byte
	// Found is when the second of the two reached this site.
	Found time.Time
}

// ConflictingWrite is one side of a [Conflict].
type ConflictingWrite struct {
	// Site made the write. One that is linked only through another is "beyond" that one.
	Site    string    `json:"site"`
	Time    time.Time `json:"time"`
	Version Version   `json:"version"`
	// Deleted is set for a delete, and not for a put.
	Deleted bool `json:"deleted"`
}

// ConflictQuery chooses a page of conflicts. The zero value is the newest 100.
type ConflictQuery struct {
	// Trees are globs as in [path.Match]; none for every tree.
	Trees []string
	// Before is the ID of the last conflict of the page before.
	Before uint64
	// Limit is the most to return. A page also ends once it holds 4 MiB.
	Limit int
}

// Conflicts returns a page of the conflicts that this site's writes were in, newest first. The
// page after the last is empty. A site keeps the latest 10,000, or 64 MiB, for the tombstone age.
// It finds none at level 1, and can miss some around a seed.
func (c *Client) Conflicts(ctx context.Context, query ConflictQuery) ([]Conflict, error) {
	if query.Limit < 0 {
		return nil, fmt.Errorf("list conflicts: %w: the limit is %d; it cannot be negative", ErrInvalid, query.Limit)
	}
	limit := min(cmp.Or(query.Limit, defaultConflictLimit), model.MaxConflicts)
	found, err := c.site().Lookup(ctx, &messages.LookupRequest{
		Conflicts: &messages.ConflictQuery{Trees: slices.Clone(query.Trees), Before: query.Before, Limit: uint32(limit)},
	})
	if err != nil {
		return nil, fmt.Errorf("list conflicts: %w", err)
	}
	page := make([]Conflict, len(found.Conflicts))
	for i, stored := range found.Conflicts {
		page[i] = Conflict{
			ID: stored.Id, Tree: stored.Tree, Key: string(stored.Key), Found: time.Unix(0, int64(stored.Found)).UTC(),
			Won: conflictingWrite(stored.Won), Lost: conflictingWrite(stored.Lost),
		}
		if !page[i].Lost.Deleted && !stored.ValueOmitted {
			page[i].LostValue = append([]byte{}, stored.LostValue...)
		}
	}
	return page, nil
}

func conflictingWrite(w *messages.ConflictingWrite) ConflictingWrite {
	return ConflictingWrite{w.GetSite(), time.Unix(0, int64(w.GetTime())).UTC(), Version{w.GetTime(), w.GetWriter()}, w.GetDeleted()}
}
