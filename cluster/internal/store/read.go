package store

import (
	"errors"
	"fmt"
	"math"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	pageBytes = 256 << 10
	// keyValueOverheadBytes is about what a KeyValue takes besides its bytes.
	keyValueOverheadBytes = 160
)

// WrongModeError is a read of a tree that has another mode.
type WrongModeError struct{ Mode messages.Mode }

func (e WrongModeError) Error() string { return fmt.Sprintf("the tree's mode is %v", e.Mode) }

// Get returns a key's value, or nil if it has none. The caller owns the result.
func (s *Store) Get(key *messages.ReadKey) (*messages.KeyValue, error) {
	var result *messages.KeyValue
	var wrongMode error
	err := s.use(func() error {
		suffix := suffixOf(key.Mode, key.Key, key.Member)
		rowKey := appendRowKey(make([]byte, 0, 3+len(key.Tree)+len(suffix)), key.Tree, key.Mode, suffix)
		_, err := getRow(s.db, rowKey, func(row []byte) (err error) {
			result, err = decodeKeyValue(key.Mode, suffix, row)
			return err
		})
		// Each mode has rows of its own, so only a miss can be a mistake.
		if result == nil && err == nil {
			wrongMode, err = s.checkMode(key.Tree, key.Mode)
		}
		return err
	})
	if err = errors.Join(err, wrongMode); err != nil {
		return nil, err
	}
	return result, nil
}

// checkMode returns a WrongModeError apart from errors that fail the store.
func (s *Store) checkMode(name string, mode messages.Mode) (wrongMode, err error) {
	t, err := s.readTree(name)
	if err == nil && !t.Dropped && t.Mode != mode {
		return WrongModeError{t.Mode}, nil
	}
	return nil, err
}

// decodeKeyValue returns a row as a reader sees it: nil for a tombstone.
func decodeKeyValue(mode messages.Mode, suffix, row []byte) (*messages.KeyValue, error) {
	if mode == lww {
		var stored messages.StoredValue
		if err := stored.UnmarshalVTUnsafe(row); err != nil || stored.Buried != 0 {
			return nil, err
		}
		found := newKeyValue(suffix, stored.Value)
		found.Time, found.Writer, found.Deadline = stored.Time, stored.Writer, stored.Deadline
		return found, nil
	}
	var stored messages.StoredCells
	err := stored.UnmarshalVT(row)
	cells := crdt.Row(stored.Cells).ByAge()
	if err != nil || len(cells) == 0 {
		return nil, err
	}
	found := newKeyValue(splitSuffix(mode, suffix))
	found.Time, found.Writer, found.Count = cells[len(cells)-1].PutTime, cells[len(cells)-1].Writer, cells.Count()
	if mode == messages.Mode_MODE_REGISTER {
		for _, cell := range cells {
			found.Values = append(found.Values, cell.Value)
		}
	}
	return found, nil
}

// newKeyValue copies key and value into one allocation.
func newKeyValue(key, value []byte) *messages.KeyValue {
	both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
	return &messages.KeyValue{Key: both[:len(key):len(key)], Value: both[len(key):]}
}

func userBytes(found *messages.KeyValue) uint64 {
	bytes := len(found.Key) + len(found.Value)
	for _, value := range found.Values {
		bytes += len(value)
	}
	return uint64(bytes)
}

// Cursor reads a range of keys as they were when Scan was called. It belongs to
// one goroutine, and holds disk space until it is closed.
type Cursor struct {
	moment      *moment
	mode        messages.Mode
	prefixBytes int
	remaining   uint64
}

// Scan opens a cursor on a range of one tree.
func (s *Store) Scan(keys *messages.KeyRange) (*Cursor, error) {
	var c *Cursor
	var wrongMode error
	err := s.use(func() (err error) {
		if wrongMode, err = s.checkMode(keys.Tree, keys.Mode); wrongMode == nil && err == nil {
			c = s.newCursor(keys.Mode, spanOf(keys.Tree, keys.Mode, keys.Start, keys.End), keys.Reverse)
			if keys.Limit != 0 {
				c.remaining = min(c.remaining, keys.Limit)
			}
		}
		return err
	})
	if err = errors.Join(err, wrongMode); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Store) newCursor(mode messages.Mode, rows span, reverse bool) *Cursor {
	c := &Cursor{mode: mode, prefixBytes: rows.prefixBytes, remaining: math.MaxUint64}
	if rows.empty() {
		c.remaining, rows.upper = 0, prefixEnd(rows.lower) // Pebble takes no empty or inverted range.
	}
	c.moment = s.newMoment(rows.lower, rows.upper, reverse)
	return c
}

// Next returns the next page, of about 256 KiB, which the caller owns. It is
// empty at the end.
func (c *Cursor) Next() ([]*messages.KeyValue, error) {
	var page []*messages.KeyValue
	err := c.visitPage(func(suffix, row []byte) (bool, error) {
		found, err := decodeKeyValue(c.mode, suffix, row)
		if found != nil {
			page = append(page, found)
		}
		return found != nil, err
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// visitPage offers rows until a page of them has been taken.
func (c *Cursor) visitPage(take func(suffix, row []byte) (taken bool, err error)) error {
	if c.remaining == 0 {
		c.moment.exhausted = true
	}
	size := 0
	return c.moment.visitPage(func(key, row []byte) (bool, error) {
		taken, err := take(key[c.prefixBytes:], row)
		if taken {
			size += len(key) + len(row) + keyValueOverheadBytes
			c.remaining--
		}
		return size < pageBytes && c.remaining > 0, malformedRow(err)
	})
}

// Close releases the cursor. Closing again does nothing.
func (c *Cursor) Close() { c.moment.close() }
