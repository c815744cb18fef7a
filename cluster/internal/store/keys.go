package store

import (
	"bytes"
	"encoding/binary"

	"github.com/heliograph-kv/heliograph/messages"
)

// The first byte of a row's key says what it is. The numbers are on disk and in
// dumps. The meta row sorts first, so that its table never overlaps staged ones.
const (
	spaceMeta         byte = 0x01
	spaceTrees        byte = 0x02
	spaceLanes        byte = 0x03
	spaceIdempotency  byte = 0x04
	spaceLinks        byte = 0x05
	spaceDictionaries byte = 0x06
	spacePrepared     byte = 0x07
	spaceExpiry       byte = 0x08
	spaceGraves       byte = 0x09
	// A tree's rows are in spaceValues plus its mode.
	spaceValues byte = 0x10
	spaceFeed   byte = 0x20
	spaceEnd    byte = 0xff
)

func metaKey() []byte { return []byte{spaceMeta} }

func treeKey(tree string) []byte { return append([]byte{spaceTrees}, tree...) }

// appendNumberedPrefix begins the key of a row that sorts by an epoch, a deadline
// or a generation.
func appendNumberedPrefix(dst []byte, space byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, space), number)
}

func appendLaneKey(dst []byte, epoch, lane uint64) []byte {
	return binary.BigEndian.AppendUint64(appendNumberedPrefix(dst, spaceLanes, epoch), lane)
}

func appendIdempotencyKey(dst []byte, epoch uint64, tree string, key []byte) []byte {
	return append(appendName(appendNumberedPrefix(dst, spaceIdempotency, epoch), tree), key...)
}

// appendRowKey appends the key of one of a tree's rows. A row's suffix is the
// user's key, except in a set.
func appendRowKey(dst []byte, tree string, mode messages.Mode, suffix []byte) []byte {
	return append(appendName(append(dst, spaceValues+byte(mode)), tree), suffix...)
}

// suffixOf returns a row's suffix. In a set it is the key, escaped and ended so
// that rows sort by key first, and then the member.
func suffixOf(mode messages.Mode, key, member []byte) []byte {
	if mode != messages.Mode_MODE_SET {
		return key
	}
	return append(append(escaped(key), 0, 1), member...)
}

func escaped(key []byte) []byte { return bytes.ReplaceAll(key, []byte{0}, []byte{0, 0xff}) }

// splitSuffix undoes suffixOf.
func splitSuffix(mode messages.Mode, suffix []byte) (key, member []byte) {
	if mode != messages.Mode_MODE_SET {
		return suffix, nil
	}
	key, member, _ = bytes.Cut(suffix, []byte{0, 1})
	return bytes.ReplaceAll(key, []byte{0, 0xff}, []byte{0}), member
}

// span is the rows lower <= key < upper of one tree.
type span struct {
	lower, upper []byte
	// prefixBytes is where a row's suffix begins.
	prefixBytes int
}

// spanOf returns the rows of the keys start <= key < end, or with no upper bound
// if end is empty.
func spanOf(tree string, mode messages.Mode, start, end []byte) span {
	if mode == messages.Mode_MODE_SET {
		start, end = escaped(start), escaped(end)
	}
	prefix := appendRowKey(nil, tree, mode, nil)
	s := span{lower: appendRowKey(nil, tree, mode, start), upper: prefixEnd(prefix), prefixBytes: len(prefix)}
	if len(end) > 0 {
		s.upper = appendRowKey(nil, tree, mode, end)
	}
	return s
}

func spanOfPrefix(prefix []byte) span {
	return span{lower: prefix, upper: prefixEnd(prefix), prefixBytes: len(prefix)}
}

// after returns the part of the span beyond a suffix, if one is given.
func (s span) after(suffix []byte) span {
	if next := append(append(bytes.Clone(s.lower[:s.prefixBytes]), suffix...), 0); len(suffix) > 0 && bytes.Compare(next, s.lower) > 0 {
		s.lower = next
	}
	return s
}

func (s span) empty() bool { return bytes.Compare(s.lower, s.upper) >= 0 }

func linkKey(site string) []byte { return append([]byte{spaceLinks}, site...) }

func dictionaryKey(id uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{spaceDictionaries}, id)
}

func preparedPrefix(tree, site string) []byte {
	return appendName(appendName([]byte{spacePrepared}, tree), site)
}

func gravePrefix(tree string) []byte { return appendName([]byte{spaceGraves}, tree) }

// appendFeedKey appends the key of the feed row that ends at a position.
func appendFeedKey(dst []byte, generation uint64, tree string, position uint64) []byte {
	return binary.BigEndian.AppendUint64(appendName(appendNumberedPrefix(dst, spaceFeed, generation), tree), position)
}

func appendName(dst []byte, tree string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(tree))), tree...)
}

// cutName undoes appendName.
func cutName(data []byte) (name string, rest []byte, ok bool) {
	nameBytes, n := binary.Uvarint(data)
	if n <= 0 || nameBytes > uint64(len(data)-n) {
		return "", nil, false
	}
	return string(data[n:][:nameBytes]), data[n:][nameBytes:], true
}

// prefixEnd returns the least key above all that begin with prefix, which itself
// begins with a space.
func prefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}
