package store

import (
	"bytes"
	"errors"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

// Summary describes a sound dump.
type Summary struct {
	Meta *messages.StateMeta
	// Bytes counts users' keys and values.
	Trees, Keys, Bytes uint64
	// Checksum is the SHA-256 from the dump's trailer.
	Checksum []byte
}

// Verify reads a dump to the end of r, and refuses one that is truncated,
// altered or followed by anything.
func Verify(r io.Reader) (Summary, error) {
	summary, err := readDump(r, func([]*messages.DumpRow) error { return nil })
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
func readDump(r io.Reader, take func([]*messages.DumpRow) error) (Summary, error) {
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
	summary := Summary{Meta: first.Meta}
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
			if !summary.count(row) {
				return Summary{}, frames.damaged("has a row that cannot be decoded")
			}
		}
		if err := take(part.Rows); err != nil {
			return Summary{}, err
		}
	}
}

// count adds a row to the totals, and reports whether the store could read it.
func (s *Summary) count(row *messages.DumpRow) bool {
	switch row.Key[0] {
	case spaceValues, spaceValues + 1, spaceValues + 2, spaceValues + 3:
		_, suffix, ok := cutName(row.Key[1:])
		found, err := decodeKeyValue(messages.Mode(row.Key[0]-spaceValues), suffix, row.Value)
		if found != nil {
			s.Keys++
			s.Bytes += userBytes(found)
		}
		return ok && err == nil
	case spaceTrees:
		var stored messages.StoredTree
		err := stored.UnmarshalVTUnsafe(row.Value)
		if !stored.Dropped {
			s.Trees++
		}
		return err == nil
	case spaceLinks, spaceDictionaries, spacePrepared, spaceExpiry, spaceGraves, spaceFeed:
		return true
	case spaceLanes:
		var stored messages.StoredLane
		return stored.UnmarshalVTUnsafe(row.Value) == nil && stored.Result != nil
	case spaceIdempotency:
		return new(messages.StoredIdempotency).UnmarshalVTUnsafe(row.Value) == nil
	}
	return false
}
