package kv

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// GetOption is an option of [Tree.Get]: a [ReadOption] or, in a [History], [AtRevision].
type GetOption interface{ applyToGet(*read) }

// ScanOption is an option of [Tree.Scan]: a [KeyRange], [Limit], [Reverse] or a
// [GetOption].
type ScanOption interface{ applyToScan(*scan) }

type read struct {
	stale    bool
	revision int64
	// err is from a bad option.
	err error
}

// checkPlain is for a read of any tree but a history tree.
func (r read) checkPlain() error {
	if r.revision != 0 {
		return model.ErrNoRevisions
	}
	return r.err
}

type scan struct {
	read
	keys    KeyRange
	limit   uint64
	reverse bool
}

func readOf(options []GetOption) (r read) {
	for _, option := range options {
		option.applyToGet(&r)
	}
	return r
}

func scanOf(options []ScanOption) (s scan) {
	for _, option := range options {
		option.applyToScan(&s)
	}
	return s
}

// ReadOption is an option of any read.
type ReadOption struct{ stale bool }

// Stale reads one node's own copy without asking the primary, so it works when
// there is none. The copy may lack writes that were acknowledged.
func Stale() ReadOption { return ReadOption{stale: true} }

func (o ReadOption) applyToGet(r *read)  { r.stale = r.stale || o.stale }
func (o ReadOption) applyToScan(s *scan) { o.applyToGet(&s.read) }

// KeyRange selects keys by their byte order. The zero KeyRange selects all. A
// scan that is given several yields the keys that are in each of them.
type KeyRange struct{ start, end string }

// bounds makes a range that ends before it starts an empty one.
func (r KeyRange) bounds() (start, end []byte) {
	if r.end != "" && r.start > r.end {
		r.start = r.end
	}
	return []byte(r.start), []byte(r.end)
}

// Range selects the keys from start up to, but not including, end. An empty end
// means no upper bound. The first key after k is k+"\x00".
func Range(start, end string) KeyRange { return KeyRange{start, end} }

// Prefix selects the keys that begin with prefix. It is the one kind of range
// that a watch takes.
func Prefix(prefix string) KeyRange {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return KeyRange{prefix, prefix[:i] + string([]byte{prefix[i] + 1})}
		}
	}
	return KeyRange{start: prefix}
}

func (r KeyRange) applyToScan(s *scan) {
	s.keys.start = max(s.keys.start, r.start)
	if r.end != "" && (s.keys.end == "" || r.end < s.keys.end) {
		s.keys.end = r.end
	}
}

type scanOption func(*scan)

func (o scanOption) applyToScan(s *scan) { o(s) }

// Limit ends a scan after n entries. 0 means no limit.
func Limit(n int) ScanOption {
	return scanOption(func(s *scan) {
		if n < 0 {
			s.err = fmt.Errorf("%w: the limit is %d; it cannot be negative", ErrInvalid, n)
		}
		s.limit = uint64(n)
	})
}

// Reverse scans from the last key to the first.
func Reverse() ScanOption {
	return scanOption(func(s *scan) { s.reverse = true })
}
