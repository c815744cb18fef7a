package kv

import "fmt"

// Position is a place in one tree's feed of changes, the same on every data node
// of a site. Positions can be compared with ==, and no place has the zero one.
type Position struct {
	feed, index uint64
}

// ParsePosition is the inverse of [Position.String].
func ParsePosition(text string) (Position, error) {
	feed, index, ok := parsePair(text)
	if !ok {
		return Position{}, fmt.Errorf("%w: %.40q is not a position; pass one just as a watch gave it", ErrInvalid, text)
	}
	return Position{feed, index}, nil
}

// String returns the position as opaque text that is safe in a URL or a header.
// It is the form that the HTTP API uses.
func (p Position) String() string { return formatPair(p.feed, p.index) }

// IsZero reports whether p is the zero Position.
func (p Position) IsZero() bool { return p == Position{} }

// MarshalText implements [encoding.TextMarshaler].
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}
