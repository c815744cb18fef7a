package raftlog

import (
	"slices"
	"sort"
)

// chain is the log's index in memory: which segment holds each entry, and the
// entries' terms.
type chain struct {
	// segments is oldest first. Each follows the last entry of the one before.
	segments []*segment
	// termStarts has an entry wherever the term differs from the one before.
	// The first may lie at or below the base.
	termStarts []entryID
}

func (c *chain) base() entryID { return c.segments[0].after }

func (c *chain) newest() *segment { return c.segments[len(c.segments)-1] }

// idAt names an entry from the base to the last.
func (c *chain) idAt(index uint64) entryID {
	if base := c.base(); index == base.index {
		return base
	}
	return entryID{index, c.termStarts[c.termsThrough(index)-1].term}
}

// termsThrough counts the terms that start at or below index.
func (c *chain) termsThrough(index uint64) int {
	return sort.Search(len(c.termStarts), func(i int) bool { return c.termStarts[i].index > index })
}

// push adds a segment with no entries yet, and voids the entries that it overwrites.
func (c *chain) push(next *segment) {
	for _, s := range c.segments {
		if s.after.index >= next.after.index {
			s.after, s.entries = next.after, nil
		} else if s.lastIndex() > next.after.index {
			s.entries = s.entries[:next.after.index-s.after.index]
		}
	}
	c.termStarts = c.termStarts[:c.termsThrough(next.after.index)]
	c.segments = append(c.segments, next)
}

// addEntry extends the newest segment.
func (c *chain) addEntry(term uint64, where extent) {
	s := c.newest()
	s.entries = append(s.entries, where)
	if n := len(c.termStarts); n == 0 || c.termStarts[n-1].term != term {
		c.termStarts = append(c.termStarts, entryID{s.lastIndex(), term})
	}
}

// trim removes and returns the oldest segments that hold nothing above through.
// The newest always stays.
func (c *chain) trim(through uint64) []*segment {
	n := 0
	for n < len(c.segments)-1 && c.segments[n].lastIndex() <= through {
		n++
	}
	trimmed := slices.Clone(c.segments[:n])
	c.segments = slices.Delete(c.segments, 0, n)
	c.termStarts = slices.Delete(c.termStarts, 0, max(0, c.termsThrough(c.base().index)-1))
	return trimmed
}
