package archive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Span is a time of which every moment can be restored.
type Span struct{ From, Through time.Time }

func (s Span) String() string {
	return "from " + formatMoment(s.From.Add(time.Millisecond-1)) + " through " + formatMoment(s.Through)
}

// formatMoment rounds down, so a span's start is rounded up first. What is shown can then be restored.
func formatMoment(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// chain is a span, and the bases within it.
type chain struct {
	Span
	bases []Place
	// last is the index of its last entry.
	last uint64
}

// chains returns them oldest first.
func (l *listing) chains() (chains []*chain) {
	changes := l.changes
	var c *chain
	for _, base := range l.bases {
		if c != nil && base.Run == c.bases[0].Run && base.Last <= c.last {
			c.bases = append(c.bases, base)
			c.reach(base)
			continue
		}
		c = &chain{Span: Span{base.moment(), base.moment()}, bases: []Place{base}, last: base.Last}
		chains = append(chains, c)
		for ; len(changes) > 0 && (changes[0].Run < base.Run || (changes[0].Run == base.Run && changes[0].After <= c.last)); changes = changes[1:] {
			if p := changes[0]; p.Run == base.Run && p.Last >= base.Last {
				c.reach(p)
			}
		}
	}
	return chains
}

func (c *chain) reach(p Place) {
	if c.last = max(c.last, p.Last); p.moment().After(c.Through) {
		c.Through = p.moment()
	}
}

// has reports whether the chain goes on through a file.
func (c *chain) has(p Place) bool {
	return p.Run == c.bases[0].Run && p.Last >= c.bases[0].Last && p.Last <= c.last
}

// baseFor returns the latest base that is no later than one of the span's moments.
func (c *chain) baseFor(moment time.Time) Place {
	for _, base := range slices.Backward(c.bases) {
		if !base.moment().After(moment) {
			return base
		}
	}
	return c.bases[0]
}

// split sets apart the files of entries that have been merged into another. Both lists are in order.
func (l *listing) split() (needed, merged []Place) {
	files := slices.DeleteFunc(slices.Clone(l.changes), Place.isMark)
	slices.SortStableFunc(files, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.After, b.After), cmp.Compare(b.Last, a.Last))
	})
	for _, p := range files {
		if n := len(needed); n > 0 && needed[n-1].Run == p.Run && needed[n-1].Last >= p.Last {
			merged = append(merged, p)
		} else {
			needed = append(needed, p)
		}
	}
	return needed, merged
}

// route returns the files to read for a run's entries after an index.
func (l *listing) route(run uint32, after uint64) []Place {
	needed, _ := l.split()
	return slices.DeleteFunc(needed, func(p Place) bool { return p.Run != run || p.Last <= after })
}

// chainFor returns the one that has a moment. Zero stands for the archive's end, which no gap may hide.
func (l *listing) chainFor(moment time.Time) (*chain, error) {
	chains := l.chains()
	if len(chains) == 0 {
		return nil, errors.New("it is no archive, or has no base yet")
	}
	if last, end := chains[len(chains)-1], newest(l.all()); moment.IsZero() {
		if last.has(end) {
			return last, nil
		}
		return nil, fmt.Errorf("%s comes after a gap, so name a moment: the archive can restore %s", end.name(), describe(chains))
	}
	for _, c := range slices.Backward(chains) {
		if !moment.Before(c.From) && !moment.After(c.Through) {
			return c, nil
		}
	}
	return nil, fmt.Errorf("the archive lacks the moment %s: it can restore %s", formatMoment(moment), describe(chains))
}

func describe(chains []*chain) string {
	var spans []string
	for _, c := range chains {
		spans = append(spans, c.String())
	}
	return strings.Join(spans, ", and ")
}
