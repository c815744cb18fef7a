package raftlog

import (
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	segmentsPerLog  = 8
	maxSegmentBytes = 32 << 20
	// An entry counts as at least minEntryBytes, which bounds the index in
	// memory when entries are tiny, as a witness's are.
	minEntryBytes = 128
	// A segment counts as at least this share of a full one, which bounds the
	// open files when restarts and overwrites leave many small ones.
	minSegmentShare = 32
)

var (
	errClosed   = errors.New("the log is closed")
	errReadOnly = errors.New("the log is open only to be read")
)

// Log is an open log.
type Log struct {
	fs                     vfs.FS
	dir                    string
	maxBytes, segmentBytes int64
	recovered              recovered

	// writeMu is held across disk writes, and guards the fields below it.
	writeMu sync.Mutex
	// err refuses all writes after one has failed, since a later sync that
	// succeeds says nothing of the earlier bytes.
	err  error
	hard *messages.HardState
	// sealed is true if damage to the last group could not pass for a torn tail,
	// or would lose nothing.
	sealed bool
	buffer []byte

	// filesMu is held to read a segment's file, and exclusively to close one.
	filesMu sync.RWMutex
	closed  bool

	// chainMu is never held across I/O. To change chain takes writeMu as well.
	chainMu sync.Mutex
	chain   chain
}

// Open recovers the log in dir, or makes an empty one. maxBytes is the bound that
// [Log.Usage] measures against. Damage is reported as datadir.ErrCorrupt, and
// the files are then left as they were.
func Open(fs vfs.FS, dir string, maxBytes int64) (*Log, error) {
	if maxBytes < segmentsPerLog {
		return nil, fmt.Errorf("a log cannot fit in %d bytes", maxBytes)
	}
	l := &Log{
		fs:           fs,
		dir:          dir,
		maxBytes:     maxBytes,
		segmentBytes: min(maxBytes/segmentsPerLog, maxSegmentBytes),
		hard:         new(messages.HardState),
	}
	if err := l.recover(); err != nil {
		_ = l.closeFiles()
		return nil, fmt.Errorf("open the log in %q: %w", dir, err)
	}
	return l, nil
}

// Inspect opens the log in dir to be read, and changes no file.
func Inspect(fs vfs.FS, dir string) (*Log, error) {
	l := &Log{fs: fs, dir: dir, err: errReadOnly, hard: new(messages.HardState)}
	if err := l.inspect(); err != nil {
		_ = l.closeFiles()
		return nil, fmt.Errorf("read the log in %q: %w", dir, err)
	}
	return l, nil
}

// WasTorn reports whether Open found that something after the last entry was gone, and dropped
// what was left of it.
func (l *Log) WasTorn() bool { return l.recovered.torn }

// Recovered describes the log as Open found it. The entries in (base.Index, last]
// were readable, and termStarts has the first of those in each term.
func (l *Log) Recovered() (hard *messages.HardState, base *messages.EntryID, termStarts []*messages.EntryID, last uint64) {
	r := l.recovered
	return r.hard, r.base, r.termStarts, r.last
}

// Usage returns the size of the log's segments, and the index to trim through to
// bring them within the bound, or 0 if no trimming is called for.
func (l *Log) Usage() (bytes int64, excess uint64) {
	l.chainMu.Lock()
	defer l.chainMu.Unlock()
	var charged int64
	for _, s := range l.chain.segments {
		bytes += s.fileBytes
		charged += l.charge(s)
	}
	for _, s := range l.chain.segments[:len(l.chain.segments)-1] {
		if charged <= l.maxBytes {
			break
		}
		charged -= l.charge(s)
		excess = s.lastIndex()
	}
	return bytes, excess
}

// charge is what a segment counts for against the bound.
func (l *Log) charge(s *segment) int64 {
	return max(s.fileBytes, int64(len(s.entries))*minEntryBytes, l.segmentBytes/minSegmentShare)
}

// Close seals the log and closes its files. Closing again does nothing.
func (l *Log) Close() error {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	var err error
	if l.err == nil && !l.sealed {
		err = l.extend(nil, l.hard)
	}
	l.err = errClosed
	if err := errors.Join(err, l.closeFiles()); err != nil {
		return fmt.Errorf("close the log in %q: %w", l.dir, err)
	}
	return nil
}

func (l *Log) closeFiles() error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	var err error
	for _, s := range l.chain.segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

func (l *Log) path(name string) string { return l.fs.PathJoin(l.dir, name) }
