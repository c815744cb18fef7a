package state

import (
	"bytes"
	"encoding/binary"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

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
	return append(appendName(append(dst, spaceOf(mode)), tree), suffix...)
}

// suffixOf returns a row's suffix. In a set it is the key, escaped and ended so
// that rows sort by key first, and then the member.
func suffixOf(mode messages.Mode, key, member []byte) []byte {
	if !modeOf(mode).hasMembers {
		return key
	}
	return append(append(suffixStart(mode, key), 0, 1), member...)
}

// suffixStart returns what the suffixes of a key's rows begin with.
func suffixStart(mode messages.Mode, key []byte) []byte {
	if !modeOf(mode).hasMembers {
		return key
	}
	return appendEscaped(nil, key)
}

// appendEscaped appends a key such that the bytes 0 and 1 can end it, and keys keep their order.
func appendEscaped(dst, key []byte) []byte {
	for {
		before, after, found := bytes.Cut(key, []byte{0})
		if dst, key = append(dst, before...), after; !found {
			return dst
		}
		dst = append(dst, 0, 0xff)
	}
}

// splitEscaped returns the key that a suffix begins with, and what follows its end.
func splitEscaped(suffix []byte) (key, rest []byte) {
	key, rest, _ = bytes.Cut(suffix, []byte{0, 1})
	return bytes.ReplaceAll(key, []byte{0, 0xff}, []byte{0}), rest
}

// splitSuffix undoes suffixOf.
func splitSuffix(mode messages.Mode, suffix []byte) (key, member []byte) {
	if !modeOf(mode).hasMembers {
		return suffix, nil
	}
	return splitEscaped(suffix)
}

// spanOf returns the rows of the keys start <= key < end, or with no upper bound
// if end is empty.
func spanOf(tree string, mode messages.Mode, start, end []byte) store.Span {
	rows := store.Prefixed(appendRowKey(nil, tree, mode, nil))
	if len(start) > 0 {
		rows.Lower = appendRowKey(nil, tree, mode, suffixStart(mode, start))
	}
	if len(end) > 0 {
		rows.Upper = appendRowKey(nil, tree, mode, suffixStart(mode, end))
	}
	return rows
}

// spanOfPrefix returns the rows of the keys that begin with prefix.
func spanOfPrefix(tree string, mode messages.Mode, prefix []byte) store.Span {
	prefix = suffixStart(mode, prefix)
	rows := store.Prefixed(appendRowKey(nil, tree, mode, prefix))
	rows.PrefixBytes -= len(prefix)
	return rows
}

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
