package store

import (
	"bytes"
	"errors"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

// Summary describes a sound dump.
type Summary struct {
	Format uint32
	Meta   *messages.StateMeta
	// Checksum is the SHA-256 from the dump's trailer.
	Checksum []byte
}

// RowCheck is given each row of a dump in order, and reports whether it makes
// sense. The key is not empty. The bytes last only for that call.
type RowCheck func(key, row []byte) bool

// Verify reads a dump to the end of r, and refuses one that is truncated,
// altered or followed by anything.
func Verify(r io.Reader, check RowCheck) (Summary, error) {
	summary, err := readDump(r, check, func([]*messages.DumpRow) error { return nil })
	if err != nil {
		return Summary{}, err
	}
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return Summary{}, errors.New("the backup is damaged: more bytes follow its end")
	case !errors.Is(err, io.EOF):
		return Summary{}, err
	}
	return summary, nil
}

// readDump checks a dump up to its trailer, and passes each frame's rows to take.
// They last only for that call.
func readDump(r io.Reader, check RowCheck, take func([]*messages.DumpRow) error) (Summary, error) {
	frames, err := newFrameReader(r)
	if err != nil {
		return Summary{}, err
	}
	first, err := frames.next()
	if err != nil {
		return Summary{}, err
	}
	if first.Meta.GetApplied() == nil || len(first.Rows) > 0 || len(first.Checksum) > 0 {
		return Summary{}, frames.damaged("is not a header")
	}
	if first.Meta.Format > frames.format {
		return Summary{}, frames.damaged("says that the rows need a later format than the backup has")
	}
	summary := Summary{Format: frames.format, Meta: first.Meta}
	lastKey := metaKey()
	for {
		part, err := frames.next()
		if err != nil {
			return Summary{}, err
		}
		isTrailer := len(part.Checksum) > 0
		if part.Meta != nil || isTrailer == (len(part.Rows) > 0) {
			return Summary{}, frames.damaged("is out of place")
		}
		if isTrailer {
			summary.Checksum = part.Checksum
			return summary, nil
		}
		for _, row := range part.Rows {
			if bytes.Compare(row.Key, lastKey) <= 0 {
				return Summary{}, frames.damaged("has rows out of order")
			}
			lastKey = append(lastKey[:0], row.Key...)
			if row.Key[0] == metaByte || row.Key[0] == endByte || isReference(row.Key, row.Value) || !check(row.Key, row.Value) {
				return Summary{}, frames.damaged("has a row that cannot be decoded")
			}
		}
		if err := take(part.Rows); err != nil {
			return Summary{}, err
		}
	}
}
