package store

import (
	"bytes"
	"slices"
)

// Span is the rows with Lower <= key < Upper.
type Span struct {
	Lower, Upper []byte
	// PrefixBytes is the length of a prefix that all those keys share. The rest of a
	// key is its suffix, which is what a reader of the span is given.
	PrefixBytes int
}

// Prefixed returns the rows whose keys begin with prefix.
func Prefixed(prefix []byte) Span {
	return Span{Lower: prefix, Upper: prefixEnd(prefix), PrefixBytes: len(prefix)}
}

// After returns the part of the span beyond a suffix, or all of it for an empty suffix.
func (s Span) After(suffix []byte) Span {
	if next := append(append(bytes.Clone(s.Lower[:s.PrefixBytes]), suffix...), 0); len(suffix) > 0 && bytes.Compare(next, s.Lower) > 0 {
		s.Lower = next
	}
	return s
}

func (s Span) empty() bool { return bytes.Compare(s.Lower, s.Upper) >= 0 }

// keyAfter returns the least key above another.
func keyAfter(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// prefixEnd returns the least key above all that begin with prefix, whose first
// byte is below endByte.
func prefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
