package state

import (
	"sync"
)

// maxCounts is how many are remembered. One takes up to 8 KiB.
const maxCounts = 256

// counts remembers how many keys some ranges had at some revisions. Each page of a listing says how
// many keys are left, and counting those afresh would make the listing take quadratic time.
type counts struct {
	mu    sync.Mutex
	known map[countedRange]int64
}

type countedRange struct {
	tree, start, end string
	// A revision is never used twice, but by a state that is replaced with another site's.
	siteID   uint64
	revision int64
}

func (c *counts) find(keys countedRange) (count int64, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, found = c.known[keys]
	return count, found
}

func (c *counts) remember(keys countedRange, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil || len(c.known) >= maxCounts {
		c.known = map[countedRange]int64{}
	}
	c.known[keys] = count
}

// withCount runs a reader's walk, which need not go beyond its page if the count is known.
func (s *State) withCount(r *pageReader, walk func() error) error {
	if r.counts = r.Count || r.CountOnly; !r.counts || r.Changes > 0 || r.Reverse || len(r.End) == 0 {
		return walk()
	}
	keys := countedRange{r.Tree, string(r.keys.Start), string(r.keys.End), s.Meta().Membership.GetSiteId(), r.before.Revision}
	count, known := s.counts.find(keys)
	r.counts = !known
	if err := walk(); err != nil {
		return err
	}
	page := r.page
	if known {
		page.Count = count
	}
	if taken := len(page.Entries); page.More {
		keys.start = string(page.Entries[taken-1].Key) + "\x00"
		s.counts.remember(keys, page.Count-int64(taken))
	}
	return nil
}
