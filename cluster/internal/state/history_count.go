package state

import (
	"sync"
)

// maxCounts is how many are remembered. One takes up to 8 KiB.
const maxCounts = 256

// counts remembers how many keys some ranges had at some revisions. Each page of a listing says how
// many keys are left, and counting those afresh would make the listing take quadratic time.
type counts struct {
	mu sync.Mutex
	// The older half goes when the newer is full, so that no listing that is under way loses its count.
	newer, older map[countedRange]int64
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
	if count, found = c.newer[keys]; !found {
		count, found = c.older[keys]
	}
	return count, found
}

func (c *counts) remember(keys countedRange, count int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.newer == nil || len(c.newer) >= maxCounts/2 {
		c.newer, c.older = map[countedRange]int64{}, c.newer
	}
	c.newer[keys] = count
}

// withCount runs a reader's walk, which need not go beyond its page if the count is known. A page that
// wants no count still passes one on, since a client's page may be several of ours.
func (s *State) withCount(r *pageReader, walk func() error) error {
	wanted := r.Count || r.CountOnly
	if r.counts = wanted; r.Changes > 0 || r.Reverse || len(r.End) == 0 {
		return walk()
	}
	keys := countedRange{r.Tree, string(r.keys.Start), string(r.keys.End), s.Meta().Membership.GetSiteId(), r.before.Revision}
	count, known := s.counts.find(keys)
	r.counts = wanted && !known
	if err := walk(); err != nil || (!wanted && !known) {
		return err
	}
	page := r.page
	if !known {
		count = page.Count
	} else if wanted {
		page.Count = count
	}
	if taken := len(page.Entries); page.More {
		keys.start = string(page.Entries[taken-1].Key) + "\x00"
		s.counts.remember(keys, count-int64(taken))
	}
	return nil
}
