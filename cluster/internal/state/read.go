package state

import (
	"cmp"
	"math"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	pageBytes = 256 << 10
	// keyValueOverheadBytes is about what a KeyValue takes besides its bytes.
	keyValueOverheadBytes = 160
)

// Get returns a key's value, or nil if it has none. The caller owns the result. A
// tree of another mode gives a model.WrongMode, as it does in Scan.
func (s *State) Get(key *messages.ReadKey) (*messages.KeyValue, error) {
	var result *messages.KeyValue
	var wrongMode error
	err := s.store.Read(func(v store.View) (err error) {
		result, wrongMode, err = s.get(v, key)
		return err
	})
	if err = cmp.Or(err, wrongMode); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *State) get(v store.View, key *messages.ReadKey) (result *messages.KeyValue, wrongMode, err error) {
	suffix := suffixOf(key.Mode, key.Key, key.Member)
	rowKey := appendRowKey(make([]byte, 0, 3+len(key.Tree)+len(suffix)), key.Tree, key.Mode, suffix)
	_, err = v.Get(rowKey, func(row []byte) (err error) {
		result, err = modeOf(key.Mode).read(suffix, row)
		return err
	})
	// Each mode has a space of its own, so a read in the wrong mode always misses.
	if result == nil && err == nil {
		wrongMode, err = s.checkMode(v, key.Tree, key.Mode)
	}
	return result, wrongMode, err
}

// checkMode returns a model.WrongMode apart from err, which would fail the store.
func (s *State) checkMode(v store.View, name string, mode messages.Mode) (wrongMode, err error) {
	t, err := s.readTree(v, name)
	if err == nil && !t.Dropped && modeShown(t) != mode {
		return model.WrongMode(modeShown(t)), nil
	}
	return nil, err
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
	rows        *store.Snapshot
	mode        *treeMode
	prefixBytes int
	// remaining is what the limit still allows, and before what it did at the last page.
	remaining, before uint64
}

// Scan opens a cursor on a range of one tree.
func (s *State) Scan(keys *messages.KeyRange) (*Cursor, error) {
	var c *Cursor
	var wrongMode error
	err := s.store.Read(func(v store.View) (err error) {
		if wrongMode, err = s.checkMode(v, keys.Tree, keys.Mode); wrongMode == nil && err == nil {
			c = newCursor(v, keys.Mode, spanOf(keys.Tree, keys.Mode, keys.Start, keys.End), keys.Reverse)
			if keys.Limit != 0 {
				c.remaining = min(c.remaining, keys.Limit)
			}
		}
		return err
	})
	if err = cmp.Or(err, wrongMode); err != nil {
		return nil, err
	}
	return c, nil
}

func newCursor(v store.View, mode messages.Mode, rows store.Span, reverse bool) *Cursor {
	return &Cursor{rows: v.Snapshot(rows, reverse), mode: modeOf(mode), prefixBytes: rows.PrefixBytes, remaining: math.MaxUint64}
}

// Next returns the next page, of about 256 KiB, which the caller owns. It is
// empty at the end.
func (c *Cursor) Next() ([]*messages.KeyValue, error) {
	var page []*messages.KeyValue
	err := c.visitPage(func(suffix, row []byte) (bool, error) {
		found, err := c.mode.read(suffix, row)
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
	if c.before = c.remaining; c.remaining == 0 {
		c.rows.SkipRest()
	}
	size := 0
	err := c.rows.VisitPage(func(suffix, row []byte) (bool, error) {
		taken, err := take(suffix, row)
		if taken {
			size += c.prefixBytes + len(suffix) + len(row) + keyValueOverheadBytes
			c.remaining--
		}
		return size < pageBytes && c.remaining > 0, store.Malformed(err)
	})
	if err != nil {
		return err
	}
	return c.rows.NoteLive(int(c.before-c.remaining), c.mode.isLive)
}

// Rewind makes Next return its last page again.
func (c *Cursor) Rewind() {
	c.remaining = c.before
	c.rows.Rewind()
}

// Close releases the cursor. Closing again does nothing.
func (c *Cursor) Close() { c.rows.Close() }
