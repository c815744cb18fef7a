package raftlog

import (
	"errors"
	"fmt"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

// ErrAbsent is for entries that have been trimmed, or have yet to be written.
var ErrAbsent = errors.New("not in the log")

// First returns the index of the oldest entry, or of the next if there is none.
func (l *Log) First() uint64 {
	l.chainMu.Lock()
	defer l.chainMu.Unlock()
	return l.chain.base().index + 1
}

// span is consecutive entries of one segment, to be fetched with one read.
type span struct {
	segment    *segment
	firstIndex uint64
	extents    []extent
}

// Read returns entries from lo up to but not including hi: at least one, and
// then as many as the log has and maxBytes allows. Damage is reported as
// datadir.ErrCorrupt.
func (l *Log) Read(lo, hi, maxBytes uint64) ([]*messages.Entry, error) {
	l.filesMu.RLock()
	defer l.filesMu.RUnlock()
	if l.closed {
		return nil, errClosed
	}
	spans, err := l.locate(lo, hi, maxBytes)
	if err != nil {
		return nil, err
	}
	var entries []*messages.Entry
	for _, sp := range spans {
		if entries, err = sp.appendEntries(entries); err != nil {
			return nil, fmt.Errorf("read the log in %q: %w", l.dir, err)
		}
	}
	return entries, nil
}

func (l *Log) locate(lo, hi, maxBytes uint64) ([]span, error) {
	l.chainMu.Lock()
	defer l.chainMu.Unlock()
	if base, last := l.chain.base().index, l.chain.newest().lastIndex(); lo <= base || lo > last || hi <= lo {
		return nil, fmt.Errorf("entries [%d, %d) are %w, which has (%d, %d]", lo, hi, ErrAbsent, base, last)
	}
	var spans []span
	var bytes uint64
	next := lo
	for _, s := range l.chain.segments {
		if next > s.lastIndex() {
			continue
		}
		rest := s.entries[next-s.after.index-1:]
		first := next
		for _, e := range rest {
			bytes += uint64(e.bytes - headerBytes)
			if next == hi || (next > lo && bytes > maxBytes) {
				break
			}
			next++
		}
		if next > first {
			// An extent is never rewritten, so the slice outlives the lock.
			spans = append(spans, span{segment: s, firstIndex: first, extents: rest[:next-first]})
		}
		if next <= s.lastIndex() {
			break
		}
	}
	return spans, nil
}

func (sp span) appendEntries(entries []*messages.Entry) ([]*messages.Entry, error) {
	start, last := sp.extents[0].offset, sp.extents[len(sp.extents)-1]
	data := make([]byte, last.offset+last.bytes-start)
	if n, err := sp.segment.file.ReadAt(data, int64(start)); errors.Is(err, io.EOF) && n < len(data) {
		return nil, sp.segment.corruptAt(int(start) + n)
	} else if n < len(data) {
		return nil, err
	}
	for i, e := range sp.extents {
		entry := new(messages.Entry)
		r, ok := parseRecord(data[e.offset-start:], sp.segment.salt)
		if !ok || r.kind != kindEntry || entry.UnmarshalVTUnsafe(r.body) != nil || entry.Index != sp.firstIndex+uint64(i) {
			return nil, sp.segment.corruptAt(int(e.offset))
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
