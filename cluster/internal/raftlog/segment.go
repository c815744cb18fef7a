package raftlog

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	segmentNameFormat = "%016x-%016x.log"
	// spareName is the file that the next segment is written in before it gets
	// its name. It is a trimmed segment if there is one, because a sync of
	// blocks that were written before need not touch the file system's journal.
	spareName = "spare"
)

// entryID is messages.EntryID as a value.
type entryID struct{ index, term uint64 }

func (id entryID) message() *messages.EntryID {
	return &messages.EntryID{Index: id.index, Term: id.term}
}

// extent is where an entry's record lies in its segment.
type extent struct{ offset, bytes uint32 }

type segment struct {
	sequence, salt uint64
	file           vfs.File
	// usedBytes is the length of the complete groups. A recycled file is longer.
	usedBytes, fileBytes int64
	after                entryID
	// entries holds those that follow after and have not been overwritten.
	entries []extent
}

func parseSegmentName(name string) (*segment, bool) {
	s := new(segment)
	_, err := fmt.Sscanf(name, segmentNameFormat, &s.sequence, &s.salt)
	return s, err == nil && s.name() == name
}

func (s *segment) name() string { return fmt.Sprintf(segmentNameFormat, s.sequence, s.salt) }

func (s *segment) lastIndex() uint64 { return s.after.index + uint64(len(s.entries)) }

func (s *segment) corruptAt(offset int) error {
	return fmt.Errorf("%w: log segment %s is damaged at byte %d", datadir.ErrCorrupt, s.name(), offset)
}
