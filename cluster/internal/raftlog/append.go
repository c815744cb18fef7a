package raftlog

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxAppendBytes keeps offsets within a segment to 32 bits.
	maxAppendBytes = 1 << 30
	// maxKeptBufferBytes stops one burst from pinning its memory for good.
	maxKeptBufferBytes = 8 << 20
	// A group is small if this many of it would fit in the room that is made ahead.
	maxRoomAheadBytes, groupsPerRoom = 256 << 10, 16
)

// Append stores entries and the hard state, atomically, and returns once they
// are synced. The entries are contiguous, and replace any from their first
// index on. If reset is not nil, the whole log is discarded in the same atomic
// step and reset becomes its base. With nothing new to store, Append still
// writes and syncs, so it serves to test the disk.
//
// After a disk error, every later write returns that error.
func (l *Log) Append(reset *messages.EntryID, entries []*messages.Entry, hard *messages.HardState) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if l.err != nil {
		return l.err
	}
	after, err := l.predecessor(reset, entries)
	if err != nil {
		return err
	}
	newest := l.chain.newest()
	switch {
	case reset != nil:
		err = l.roll(nil, after, entries, hard)
	case after.index < newest.lastIndex(), l.isFull(newest):
		err = l.roll(l.chain.segments, after, entries, hard)
	case l.sealed && len(entries) == 0 && sameHardState(hard, l.hard):
		// Past the last group, so that an idle node's log does not grow.
		err = writeAndSync(newest.file, make([]byte, headerBytes), newest.usedBytes)
	default:
		err = l.extend(entries, hard)
	}
	if err != nil {
		l.err = fmt.Errorf("write the log in %q: %w", l.dir, err)
	}
	return l.err
}

// predecessor checks that entries fit the log, and returns the entry that they follow.
func (l *Log) predecessor(reset *messages.EntryID, entries []*messages.Entry) (entryID, error) {
	after := entryID{reset.GetIndex(), reset.GetTerm()}
	if reset == nil {
		index := l.chain.newest().lastIndex()
		if len(entries) > 0 && entries[0].Index > l.chain.base().index {
			index = min(index, entries[0].Index-1)
		}
		after = l.chain.idAt(index)
	}
	var bytes int64
	for i, entry := range entries {
		if previous := after.index + uint64(i); entry.Index != previous+1 {
			return entryID{}, fmt.Errorf("log entry %d cannot follow entry %d", entry.Index, previous)
		}
		bytes += int64(len(entry.Data)) + minEntryBytes
	}
	if bytes > maxAppendBytes {
		return entryID{}, fmt.Errorf("%d bytes of log entries at once are over the limit of %d", bytes, maxAppendBytes)
	}
	return after, nil
}

func (l *Log) isFull(s *segment) bool {
	return max(s.usedBytes, int64(len(s.entries))*minEntryBytes) >= l.segmentBytes
}

// extend adds a group to the newest segment.
func (l *Log) extend(entries []*messages.Entry, hard *messages.HardState) error {
	s := l.chain.newest()
	g, err := l.encode(s, nil, entries, hard)
	if err != nil {
		return err
	}
	padded := l.withRoomAhead(s, g.raw)
	if err := writeAndSync(s.file, padded, s.usedBytes); err != nil {
		return err
	}
	l.sealed = len(entries) == 0 && sameHardState(hard, l.hard)
	l.chainMu.Lock()
	defer l.chainMu.Unlock()
	s.fileBytes = max(s.fileBytes, s.usedBytes+int64(len(padded)))
	l.publish(g)
	return nil
}

// withRoomAhead pads a small group that would make its file grow. The next ones
// then overwrite zeros, and their syncs need not wait for the file system's journal.
func (l *Log) withRoomAhead(s *segment, raw []byte) []byte {
	if end := s.usedBytes + int64(len(raw)); end > s.fileBytes {
		return append(raw, make([]byte, l.roomAhead(end, len(raw)))...)
	}
	return raw
}

// roomAhead is the padding for a group that ends at an offset.
func (l *Log) roomAhead(end int64, groupBytes int) int64 {
	if room := min(maxRoomAheadBytes, l.segmentBytes/groupsPerRoom, l.segmentBytes-end); int64(groupBytes)*groupsPerRoom <= room {
		return room
	}
	return 0
}

// roll starts a segment with a group. The log becomes kept and that segment.
func (l *Log) roll(kept []*segment, after entryID, entries []*messages.Entry, hard *messages.HardState) error {
	old := l.chain.segments
	// The new checkpoint and hard state say all that a segment with no entries
	// did. Leaving it out keeps restarts and votes from piling up files.
	if n := len(kept); n > 0 && len(kept[n-1].entries) == 0 {
		kept = kept[:n-1]
	}
	dropped := append([]*segment(nil), old[len(kept):]...)

	next := &segment{sequence: 1, salt: rand.Uint64(), after: after}
	if len(old) > 0 {
		next.sequence = l.chain.newest().sequence + 1
	}
	checkpoint := &messages.LogCheckpoint{After: after.message()}
	if n := len(kept); n > 0 {
		checkpoint.PreviousSequence = kept[n-1].sequence
		checkpoint.PreviousBytes = uint64(kept[n-1].usedBytes)
	}
	g, err := l.encode(next, checkpoint, entries, hard)
	if err != nil {
		return err
	}
	if err := l.create(next, g.raw); err != nil {
		return err
	}
	l.sealed = true

	l.chainMu.Lock()
	l.chain.segments = kept
	if len(kept) == 0 {
		l.chain.termStarts = nil
	}
	l.chain.push(next)
	l.publish(g)
	// An overwrite may have emptied the oldest segments.
	dropped = append(dropped, l.chain.trim(l.chain.base().index)...)
	l.chainMu.Unlock()
	return l.retire(dropped)
}

// create makes a segment's file appear with its first group already synced.
func (l *Log) create(s *segment, firstGroup []byte) error {
	spare, err := l.fs.OpenReadWrite(l.path(spareName), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := errors.Join(writeAndSync(spare, firstGroup, 0), spare.Close()); err != nil {
		return err
	}
	if err := l.fs.Rename(l.path(spareName), l.path(s.name())); err != nil {
		return err
	}
	if err := datadir.SyncDir(l.fs, l.dir); err != nil {
		return err
	}
	return l.openFile(s)
}

func (l *Log) openFile(s *segment) error {
	info, err := l.fs.Stat(l.path(s.name()))
	if err != nil {
		return err
	}
	s.fileBytes = info.Size()
	if errors.Is(l.err, errReadOnly) {
		s.file, err = l.fs.Open(l.path(s.name()))
	} else {
		s.file, err = l.fs.OpenReadWrite(l.path(s.name()), vfs.WriteCategoryUnspecified)
	}
	return err
}

// group is one Append, encoded for the end of a segment.
type group struct {
	raw     []byte
	entries []*messages.Entry
	extents []extent
	hard    *messages.HardState
}

func (l *Log) encode(s *segment, checkpoint *messages.LogCheckpoint, entries []*messages.Entry, hard *messages.HardState) (g group, err error) {
	g = group{raw: l.buffer[:0], entries: entries, extents: make([]extent, len(entries)), hard: hard}
	if checkpoint != nil {
		if g.raw, err = appendRecord(g.raw, s.salt, kindCheckpoint, checkpoint); err != nil {
			return group{}, err
		}
	}
	for i, entry := range entries {
		start := len(g.raw)
		if g.raw, err = appendRecord(g.raw, s.salt, kindEntry, entry); err != nil {
			return group{}, err
		}
		g.extents[i] = extent{offset: uint32(s.usedBytes) + uint32(start), bytes: uint32(len(g.raw) - start)}
	}
	g.raw, err = appendRecord(g.raw, s.salt, kindHardState, hard)
	if cap(g.raw) <= maxKeptBufferBytes {
		l.buffer = g.raw
	}
	return g, err
}

// publish shows readers a group that is synced in the newest segment. The
// caller holds chainMu.
func (l *Log) publish(g group) {
	for i, entry := range g.entries {
		l.chain.addEntry(entry.Term, g.extents[i])
	}
	s := l.chain.newest()
	s.usedBytes += int64(len(g.raw))
	s.fileBytes = max(s.fileBytes, s.usedBytes)
	l.hard.Term, l.hard.Vote, l.hard.Commit = g.hard.GetTerm(), g.hard.GetVote(), g.hard.GetCommit()
}

func writeAndSync(file vfs.File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	return file.SyncData()
}

func sameHardState(a, b *messages.HardState) bool {
	return a.GetTerm() == b.GetTerm() && a.GetVote() == b.GetVote() && a.GetCommit() == b.GetCommit()
}
