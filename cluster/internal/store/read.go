package store

import (
	"bytes"
	"math"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	pageBytes = 256 << 10
	// keyValueOverheadBytes is about what a KeyValue takes besides its bytes.
	keyValueOverheadBytes = 112
)

// Get returns a key's value, or nil if it has none. The caller owns the result.
func (s *Store) Get(tree string, key []byte) (*messages.KeyValue, error) {
	var result *messages.KeyValue
	err := s.use(func() error {
		rowKey := appendValueKey(make([]byte, 0, 3+len(tree)+len(key)), tree, key)
		_, err := getRow(s.db, rowKey, func(row []byte) (err error) {
			result, err = decodeKeyValue(key, row)
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// decodeKeyValue copies key and value into one allocation.
func decodeKeyValue(key, row []byte) (*messages.KeyValue, error) {
	var stored messages.StoredValue
	if err := stored.UnmarshalVTUnsafe(row); err != nil {
		return nil, err
	}
	both := append(append(make([]byte, 0, len(key)+len(stored.Value)), key...), stored.Value...)
	return &messages.KeyValue{
		Key:    both[:len(key):len(key)],
		Value:  both[len(key):],
		Time:   stored.Time,
		Writer: stored.Writer,
	}, nil
}

// Trees lists the trees that have been put to, by name.
func (s *Store) Trees() ([]*messages.TreeInfo, error) {
	var trees []*messages.TreeInfo
	err := s.use(func() (err error) {
		trees, err = readTrees(s.db)
		return err
	})
	if err != nil {
		return nil, err
	}
	return trees, nil
}

// Cursor reads a range of keys as they were when Scan was called. It belongs to
// one goroutine, and holds disk space until it is closed.
type Cursor struct {
	moment      *moment
	prefixBytes int
	remaining   uint64
}

// Scan opens a cursor on a range of one tree.
func (s *Store) Scan(keys *messages.KeyRange) (*Cursor, error) {
	prefix := appendValueKey(nil, keys.Tree, nil)
	c := &Cursor{prefixBytes: len(prefix), remaining: keys.Limit}
	if keys.Limit == 0 {
		c.remaining = math.MaxUint64
	}
	lower, upper := appendValueKey(nil, keys.Tree, keys.Start), prefixEnd(prefix)
	if len(keys.End) > 0 && bytes.Compare(keys.Start, keys.End) < 0 {
		upper = appendValueKey(nil, keys.Tree, keys.End)
	} else if len(keys.End) > 0 {
		c.remaining = 0 // Pebble takes no empty or inverted range.
	}
	err := s.use(func() error {
		c.moment = s.newMoment(lower, upper, keys.Reverse)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Next returns the next page, of about 256 KiB, which the caller owns. It is
// empty at the end.
func (c *Cursor) Next() ([]*messages.KeyValue, error) {
	if c.remaining == 0 {
		c.moment.exhausted = true
	}
	var page []*messages.KeyValue
	size := 0
	err := c.moment.visitPage(func(key, row []byte) (bool, error) {
		found, err := decodeKeyValue(key[c.prefixBytes:], row)
		page = append(page, found)
		size += len(key) + len(row) + keyValueOverheadBytes
		c.remaining--
		return size < pageBytes && c.remaining > 0, malformedRow(err)
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// Close releases the cursor. Closing again does nothing.
func (c *Cursor) Close() { c.moment.close() }
