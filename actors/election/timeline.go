package election

import (
	"sort"
	"time"
)

// maxMarks bounds a timeline while a member is away. Beyond it the older marks
// are thinned, which blurs only the lag of a member that is far behind.
const maxMarks = 1 << 15

// timeline records since when entries have been due at followers.
type timeline struct {
	marks []mark
	// reached counts the marks that have their time.
	reached int
}

type mark struct {
	index uint64
	// writes counts those of this reign, through this entry.
	writes uint64
	at     time.Time
}

// add appends an entry that is not yet due.
func (t *timeline) add(index, writes uint64) {
	if len(t.marks) > 0 {
		writes += t.marks[len(t.marks)-1].writes
	}
	t.marks = append(t.marks, mark{index: index, writes: writes})
	if t.reached > maxMarks {
		t.thin()
	}
}

// thin drops every second mark of the older half. It spares the first two, which
// give the exact lag of the member that is furthest behind.
func (t *timeline) thin() {
	kept := t.marks[:0]
	for i, m := range t.marks {
		if i < 2 || i >= maxMarks/2 || i%2 == 0 {
			kept = append(kept, m)
		}
	}
	t.reached -= len(t.marks) - len(kept)
	t.marks = kept
}

// reach makes the entries through index due from now.
func (t *timeline) reach(index uint64, now time.Time) {
	for ; t.reached < len(t.marks) && t.marks[t.reached].index <= index; t.reached++ {
		t.marks[t.reached].at = now
	}
}

// through counts the due marks at or before index.
func (t *timeline) through(index uint64) int {
	return sort.Search(t.reached, func(i int) bool { return t.marks[i].index > index })
}

// forget drops the marks that no follower at or beyond index needs.
func (t *timeline) forget(index uint64) {
	if n := t.through(index) - 1; n > 0 {
		t.marks, t.reached = t.marks[n:], t.reached-n
	}
}

// covers reports whether all that a follower at index lacks is on the timeline.
func (t *timeline) covers(index uint64) bool { return t.through(index) > 0 }

// oldestAfter is for how long the first entry after index has been due.
func (t *timeline) oldestAfter(index uint64, now time.Time) time.Duration {
	if n := t.through(index); n < t.reached {
		return now.Sub(t.marks[n].at)
	}
	return 0
}

// writesThrough counts the reign's writes through a covered index.
func (t *timeline) writesThrough(index uint64) uint64 { return t.marks[t.through(index)-1].writes }

// writesDueBy counts the reign's writes that were due at a time.
func (t *timeline) writesDueBy(at time.Time) uint64 {
	if n := sort.Search(t.reached, func(i int) bool { return t.marks[i].at.After(at) }); n > 0 {
		return t.marks[n-1].writes
	}
	return 0
}
