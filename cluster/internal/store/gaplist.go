package store

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// gap is a span that has no live row.
type gap struct {
	lower, upper []byte
	// deadRows is about how many a reader skips with it.
	deadRows int
	// splits is how often it may yet be cut in two. Writes that go on would make crumbs of it.
	splits int
}

// gapList is gaps that do not overlap, in order. Neither it nor they are ever changed.
type gapList []*gap

// from returns the index of the first gap that ends after a key.
func (l gapList) from(key []byte) int {
	i, _ := slices.BinarySearchFunc(l, key, func(g *gap, key []byte) int { return cmp.Or(bytes.Compare(g.upper, key), -1) })
	return i
}

// within returns the gaps that overlap a span.
func (l gapList) within(lower, upper []byte) (first, end int) {
	first = l.from(lower)
	end, _ = slices.BinarySearchFunc(l[first:], upper, func(g *gap, upper []byte) int { return bytes.Compare(g.lower, upper) })
	return first, first + end
}

// without returns the list with no gap over a key.
func (l gapList) without(key []byte) gapList {
	i := l.from(key)
	if i == len(l) || bytes.Compare(key, l[i].lower) < 0 {
		return l
	}
	g, next := l[i], keyAfter(key)
	halves := gapList{{g.lower, next[:len(key)], g.deadRows, g.splits - 1}, {next, g.upper, g.deadRows, g.splits - 1}}
	halves = slices.DeleteFunc(halves, func(half *gap) bool { return half.splits < 0 || bytes.Compare(half.lower, half.upper) >= 0 })
	return slices.Concat(l[:i], halves, l[i+1:])
}

// with returns the list with one more gap, which takes in those that it overlaps.
func (l gapList) with(g gap) gapList {
	first, end := l.within(g.lower, g.upper)
	for _, old := range l[first:end] {
		g.lower, g.upper, g.deadRows = lesser(g.lower, old.lower), greater(g.upper, old.upper), g.deadRows+old.deadRows
	}
	return slices.Concat(l[:first], gapList{&g}, l[end:])
}

// largest returns the gaps that save most, up to a number.
func (l gapList) largest(count int) gapList {
	if len(l) <= count {
		return l
	}
	kept := slices.SortedFunc(slices.Values(l), func(a, b *gap) int { return cmp.Compare(b.deadRows, a.deadRows) })[:count]
	slices.SortFunc(kept, func(a, b *gap) int { return bytes.Compare(a.lower, b.lower) })
	return kept
}

// around yields the bounds of the parts of a span that no gap covers.
func (l gapList) around(rows Span, reverse bool) iter.Seq2[[]byte, []byte] {
	return func(yield func(lower, upper []byte) bool) {
		first, end := l.within(rows.Lower, rows.Upper)
		for n := first; n <= end; n++ {
			i, lower, upper := n, rows.Lower, rows.Upper
			if reverse {
				i = first + end - n
			}
			if i > first {
				lower = l[i-1].upper
			}
			if i < end {
				upper = l[i].lower
			}
			if bytes.Compare(lower, upper) < 0 && !yield(lower, upper) {
				return
			}
		}
	}
}

func lesser(a, b []byte) []byte { return slices.MinFunc([][]byte{a, b}, bytes.Compare) }

func greater(a, b []byte) []byte { return slices.MaxFunc([][]byte{a, b}, bytes.Compare) }
