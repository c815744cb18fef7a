package kv

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Version identifies the write that gave a key its value. All keys of one batch
// share a version. Versions can be compared with ==, and no key has the zero one.
type Version struct {
	time, writer uint64
}

// ParseVersion is the inverse of [Version.String].
func ParseVersion(text string) (Version, error) {
	time, writer, ok := parsePair(text)
	if !ok {
		return Version{}, fmt.Errorf("%w: %.40q is not a version; pass one just as a read or a write gave it", ErrInvalid, text)
	}
	return Version{time, writer}, nil
}

// String returns the version as opaque text that is safe in a URL or a header.
// It is the form that the HTTP API uses.
func (v Version) String() string { return formatPair(v.time, v.writer) }

// IsZero reports whether v is the zero Version.
func (v Version) IsZero() bool { return v == Version{} }

// Compare returns -1, 0 or +1 as v is earlier than, equal to or later than other.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.time, other.time), cmp.Compare(v.writer, other.writer))
}

// MarshalText implements [encoding.TextMarshaler].
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

func formatPair(first, second uint64) string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], first)
	binary.BigEndian.PutUint64(raw[8:], second)
	return hex.EncodeToString(raw[:])
}

func parsePair(text string) (first, second uint64, ok bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != 16 {
		return 0, 0, false
	}
	return binary.BigEndian.Uint64(raw), binary.BigEndian.Uint64(raw[8:]), true
}
