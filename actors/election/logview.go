package election

import (
	"slices"
	"sort"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxCatchUpEntries bounds one read from disk, for which elections wait.
	maxCatchUpEntries = 100
	// entryOverheadBytes is about what an entry costs in memory beside its data.
	entryOverheadBytes = 160
)

type entryID struct{ index, term uint64 }

// logView is the log as raft sees it: every entry's term, and the latest entries
// whole. It includes entries that are still on their way to disk.
type logView struct {
	disk LogReader
	// terms begins with the base, the entry before the first that can be read,
	// and goes on with the first entry of each later term.
	terms []entryID
	last  uint64

	tail                    []*raftpb.Entry
	tailBytes, maxTailBytes int
}

func newLogView(s Stored, disk LogReader, maxTailBytes int) *logView {
	v := &logView{disk: disk, last: s.Last, maxTailBytes: maxTailBytes}
	v.terms = []entryID{{s.Base.GetIndex(), s.Base.GetTerm()}}
	for _, start := range s.TermStarts {
		v.terms = append(v.terms, entryID{start.Index, start.Term})
	}
	return v
}

func (v *logView) base() uint64 { return v.terms[0].index }

func (v *logView) lastID() *messages.EntryID {
	return &messages.EntryID{Index: v.last, Term: v.terms[len(v.terms)-1].term}
}

func (v *logView) FirstIndex() (uint64, error) { return v.base() + 1, nil }

func (v *logView) LastIndex() (uint64, error) { return v.last, nil }

func (v *logView) Term(index uint64) (uint64, error) {
	switch {
	case index < v.base():
		return 0, raft.ErrCompacted
	case index > v.last:
		return 0, raft.ErrUnavailable
	}
	return v.terms[v.termsThrough(index)-1].term, nil
}

// termsThrough counts the terms that begin at or before index.
func (v *logView) termsThrough(index uint64) int {
	return sort.Search(len(v.terms), func(i int) bool { return v.terms[i].index > index })
}

func (v *logView) tailStart() uint64 { return v.last + 1 - uint64(len(v.tail)) }

func (v *logView) Entries(lo, hi, maxBytes uint64) ([]*raftpb.Entry, error) {
	if lo <= v.base() {
		return nil, raft.ErrCompacted
	}
	start := v.tailStart()
	if lo < start {
		entries, err := v.disk.Read(lo, min(hi, start, lo+maxCatchUpEntries), maxBytes)
		return toRaftEntries(entries), err
	}
	entries := v.tail[lo-start : hi-start]
	n, bytes := 1, uint64(len(entries[0].Data))
	for ; n < len(entries); n++ {
		if bytes += uint64(len(entries[n].Data)); bytes > maxBytes {
			break
		}
	}
	// A copy, since raft appends to it and the tail clears what it evicts.
	return slices.Clone(entries[:n]), nil
}

// append adds entries, in place of any with the same or a later index.
func (v *logView) append(entries []*raftpb.Entry) {
	if keep := entries[0].GetIndex() - 1; keep < v.last {
		kept := max(0, len(v.tail)-int(v.last-keep))
		v.release(v.tail[kept:])
		v.tail, v.terms = v.tail[:kept], v.terms[:v.termsThrough(keep)]
	}
	for _, e := range entries {
		if e.GetTerm() != v.terms[len(v.terms)-1].term {
			v.terms = append(v.terms, entryID{e.GetIndex(), e.GetTerm()})
		}
		v.tail = append(v.tail, e)
		v.tailBytes += len(e.Data) + entryOverheadBytes
		v.last = e.GetIndex()
	}
}

// evict shrinks the tail to its bound, but keeps what the disk may yet lack.
func (v *logView) evict(synced uint64) {
	for v.tailBytes > v.maxTailBytes && v.tail[0].GetIndex() <= synced {
		v.release(v.tail[:1])
		v.tail = v.tail[1:]
	}
}

func (v *logView) release(entries []*raftpb.Entry) {
	for _, e := range entries {
		v.tailBytes -= len(e.Data) + entryOverheadBytes
	}
	clear(entries)
}

// trim makes index the base.
func (v *logView) trim(index uint64) {
	v.terms = v.terms[v.termsThrough(index)-1:]
	v.terms[0].index = index
}

// restartAfter empties the log, which then continues after a snapshot.
func (v *logView) restartAfter(id *messages.EntryID) {
	v.terms, v.last = []entryID{{id.Index, id.Term}}, id.Index
	v.tail, v.tailBytes = nil, 0
}
