package store

import (
	"bytes"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Seeker moves about among the rows that have one prefix, by their suffixes. Each move reports
// whether it has found a row, whose bytes last until the next.
type Seeker struct {
	source *pebble.Iterator
	prefix []byte
}

// Seek lends use a seeker. A move that fails finds no row, and Seek then returns why.
func (r Reader) Seek(prefix []byte, use func(*Seeker) error) error {
	source, err := r.newIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return err
	}
	s := Seeker{source, bytes.Clone(prefix)}
	err = use(&s)
	// The iterator's own error comes first, since use may have taken it for a missing row.
	if closeErr := source.Close(); closeErr != nil {
		return closeErr
	}
	return err
}

func (s *Seeker) keyOf(suffix []byte) []byte {
	s.prefix = slices.Grow(s.prefix, len(suffix))
	return append(s.prefix, suffix...)
}

// From moves to the first row at or after a suffix.
func (s *Seeker) From(suffix []byte) bool {
	return s.source.Error() == nil && s.source.SeekGE(s.keyOf(suffix))
}

// OnTo is From for a suffix that is beyond the present row, and is quicker if that is next.
func (s *Seeker) OnTo(suffix []byte) bool {
	return s.source.Next() && (bytes.Compare(s.Suffix(), suffix) >= 0 || s.From(suffix))
}

// Before moves to the last row before a suffix, or to the last of all if that is empty.
func (s *Seeker) Before(suffix []byte) bool {
	if s.source.Error() != nil {
		return false
	}
	if len(suffix) == 0 {
		return s.source.Last()
	}
	return s.source.SeekLT(s.keyOf(suffix))
}

// Suffix returns the present row's.
func (s *Seeker) Suffix() []byte { return s.source.Key()[len(s.prefix):] }

// RowBytes returns the row's size, without reading a value that lies apart.
func (s *Seeker) RowBytes() int {
	row := s.source.LazyValue()
	return row.Len()
}

// Row returns the present row.
func (s *Seeker) Row() ([]byte, error) { return s.source.ValueAndErr() }
