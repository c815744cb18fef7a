package raftlog

import (
	"errors"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
)

// Trim drops the oldest segments that hold no entry above through. The caller
// must no longer read at or below that index.
func (l *Log) Trim(through uint64) error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if l.err != nil {
		return l.err
	}
	l.chainMu.Lock()
	trimmed := l.chain.trim(through)
	l.chainMu.Unlock()
	if err := l.retire(trimmed); err != nil {
		l.err = fmt.Errorf("trim the log in %q: %w", l.dir, err)
	}
	return l.err
}

// retire disposes of segments that have left the chain, in the order given.
func (l *Log) retire(segments []*segment) error {
	if len(segments) == 0 {
		return nil
	}
	var err error
	l.filesMu.Lock()
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	l.filesMu.Unlock()
	if err != nil {
		return err
	}
	for _, s := range segments {
		if err := l.removeFile(s); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) removeFile(s *segment) (err error) {
	// A small file would save little as the spare, and one swollen by a large
	// group would count against the bound for ever.
	if s.fileBytes >= l.segmentBytes/2 && s.fileBytes <= 2*l.segmentBytes {
		err = l.fs.Rename(l.path(s.name()), l.path(spareName))
	} else {
		err = l.fs.Remove(l.path(s.name()))
	}
	if err != nil {
		return err
	}
	// One sync for each file, so that a crash leaves no gap in the chain, and
	// no segment's name on a file that has since been reused.
	return datadir.SyncDir(l.fs, l.dir)
}
