package raftlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxCheckpointBytes is ample for a checkpoint's record.
const maxCheckpointBytes = 4 << 10

type recovered struct {
	hard       *messages.HardState
	base       *messages.EntryID
	termStarts []*messages.EntryID
	last       uint64
	torn       bool
}

// tail is the end of the newest segment, as it was found.
type tail struct {
	// lastGroup is the last complete one.
	lastGroup []byte
	// torn is set if something that followed it is gone.
	torn bool
}

func (l *Log) recover() error {
	if err := datadir.MakeDir(l.fs, l.dir); err != nil {
		return err
	}
	linked, leftovers, err := l.findChain()
	if err != nil {
		return err
	}
	var after entryID
	var end tail
	if len(linked) > 0 {
		if end, err = l.replayAll(linked); err != nil {
			return err
		}
		// What the last process wrote and never synced is about to be relied on. It is written
		// again, because a sync that failed leaves its pages marked as clean.
		newest := l.chain.newest()
		err := writeAndSync(newest.file, end.lastGroup, newest.usedBytes-int64(len(end.lastGroup)))
		if err := errors.Join(err, datadir.SyncDir(l.fs, l.dir)); err != nil {
			return err
		}
		after = l.chain.idAt(newest.lastIndex())
	}
	for _, s := range leftovers {
		if err := l.removeFile(s); err != nil {
			return err
		}
	}
	// A new segment has a new salt. In the old one, the remains of a torn group
	// could line up with what is written next.
	if err := l.roll(l.chain.segments, after, nil, l.hard); err != nil {
		return err
	}
	l.recovered = l.describe(end)
	return nil
}

// inspect is recover with no change to any file.
func (l *Log) inspect() error {
	l.recovered = recovered{hard: l.hard, base: new(messages.EntryID)}
	linked, _, err := l.findChain()
	if err != nil || len(linked) == 0 {
		return err
	}
	end, err := l.replayAll(linked)
	if err == nil {
		l.recovered = l.describe(end)
	}
	return err
}

// findChain follows the checkpoints back from the newest segment. It returns the
// segments that they link, oldest first, and those whose removal a crash cut short.
func (l *Log) findChain() (linked, leftovers []*segment, err error) {
	names, err := l.fs.List(l.dir)
	if err != nil {
		return nil, nil, err
	}
	var found []*segment
	for _, name := range names {
		if s, ok := parseSegmentName(name); ok {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *segment) int { return cmp.Compare(b.sequence, a.sequence) })

	var link *messages.LogCheckpoint
	for _, s := range found {
		if link != nil && s.sequence > link.PreviousSequence {
			leftovers = append(leftovers, s)
			continue
		}
		if link != nil && s.sequence < link.PreviousSequence {
			return nil, nil, fmt.Errorf("%w: log segment %016x is missing", datadir.ErrCorrupt, link.PreviousSequence)
		}
		s.usedBytes = int64(link.GetPreviousBytes())
		if link, err = l.readCheckpoint(s); err != nil {
			return nil, nil, err
		}
		s.after = entryID{link.After.GetIndex(), link.After.GetTerm()}
		linked = append(linked, s)
	}
	slices.Reverse(linked)
	return linked, leftovers, nil
}

func (l *Log) readCheckpoint(s *segment) (*messages.LogCheckpoint, error) {
	file, err := l.fs.Open(l.path(s.name()))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCheckpointBytes))
	if err != nil {
		return nil, err
	}
	checkpoint := new(messages.LogCheckpoint)
	if r, ok := parseRecord(data, s.salt); !ok || r.kind != kindCheckpoint || checkpoint.UnmarshalVT(r.body) != nil {
		return nil, s.corruptAt(0)
	}
	return checkpoint, nil
}

// replayAll checks every record of the segments, and builds the chain from them.
func (l *Log) replayAll(segments []*segment) (end tail, err error) {
	var data []byte
	for i, s := range segments {
		if i > 0 && s.after.index > l.chain.newest().lastIndex() {
			return tail{}, s.corruptAt(0)
		}
		if err := l.openFile(s); err != nil {
			return tail{}, err
		}
		l.chain.push(s)
		data = slices.Grow(data[:0], int(s.fileBytes))[:s.fileBytes]
		if n, err := s.file.ReadAt(data, 0); n < len(data) {
			return tail{}, err
		}

		if i < len(segments)-1 {
			// The next segment's checkpoint has said how long this one is.
			if _, _, stop := l.replay(s, data[:min(s.usedBytes, s.fileBytes)]); int64(stop) != s.usedBytes {
				return tail{}, s.corruptAt(stop)
			}
			continue
		}
		last, whole, stop := l.replay(s, data)
		if whole == 0 || holdsGroupStart(data[stop:], s.salt) {
			return tail{}, s.corruptAt(stop)
		}
		s.usedBytes = int64(whole)
		// A small group would have made room after itself, had it been the last.
		cut := whole == len(data) && last > 0 && l.roomAhead(int64(whole), whole-last) > 0
		end = tail{lastGroup: data[last:whole], torn: cut || holdsRemains(data[whole:], s.salt)}
	}
	return end, nil
}

// replay takes in the complete groups of the chain's newest segment. It returns
// where the last of them begins and ends, and where the sound records end.
func (l *Log) replay(s *segment, data []byte) (last, whole, stop int) {
	type pendingEntry struct {
		term  uint64
		where extent
	}
	var pending []pendingEntry
	var entry messages.Entry
	for {
		r, ok := parseRecord(data[stop:], s.salt)
		if !ok {
			return last, whole, stop
		}
		switch {
		case r.kind == kindCheckpoint && stop == 0:
		case r.kind == kindEntry:
			entry.Reset()
			if entry.UnmarshalVTUnsafe(r.body) != nil || entry.Index != s.lastIndex()+uint64(len(pending))+1 {
				return last, whole, stop
			}
			pending = append(pending, pendingEntry{entry.Term, extent{uint32(stop), uint32(r.bytes())}})
		case r.kind == kindHardState:
			hard := new(messages.HardState)
			if hard.UnmarshalVT(r.body) != nil {
				return last, whole, stop
			}
			for _, p := range pending {
				l.chain.addEntry(p.term, p.where)
			}
			l.hard, pending, last, whole = hard, pending[:0], whole, stop+r.bytes()
		default:
			return last, whole, stop
		}
		stop += r.bytes()
	}
}

func (l *Log) describe(end tail) recovered {
	base := l.chain.base()
	r := recovered{
		hard: &messages.HardState{Term: l.hard.Term, Vote: l.hard.Vote, Commit: l.hard.Commit},
		base: base.message(),
		last: l.chain.newest().lastIndex(),
		torn: end.torn,
	}
	if r.last > base.index {
		r.termStarts = append(r.termStarts, l.chain.idAt(base.index+1).message())
		for _, start := range l.chain.termStarts[l.chain.termsThrough(base.index+1):] {
			r.termStarts = append(r.termStarts, start.message())
		}
	}
	return r
}
