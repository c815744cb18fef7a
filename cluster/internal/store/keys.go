package store

import (
	"bytes"
	"encoding/binary"
)

// The first byte of a row's key says what it is. The numbers are on disk and in
// dumps. The meta row sorts first, so that its table never overlaps staged ones.
const (
	spaceMeta        byte = 0x01
	spaceTrees       byte = 0x02
	spaceLanes       byte = 0x03
	spaceIdempotency byte = 0x04
	spaceValues      byte = 0x10
	spaceEnd         byte = 0xff
)

func metaKey() []byte { return []byte{spaceMeta} }

func treeKey(tree string) []byte { return append([]byte{spaceTrees}, tree...) }

func appendEpochPrefix(dst []byte, space byte, epoch uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, space), epoch)
}

func appendLaneKey(dst []byte, epoch, lane uint64) []byte {
	return binary.BigEndian.AppendUint64(appendEpochPrefix(dst, spaceLanes, epoch), lane)
}

func appendIdempotencyKey(dst []byte, epoch uint64, tree string, key []byte) []byte {
	return append(appendName(appendEpochPrefix(dst, spaceIdempotency, epoch), tree), key...)
}

func appendValueKey(dst []byte, tree string, key []byte) []byte {
	return append(appendName(append(dst, spaceValues), tree), key...)
}

func appendName(dst []byte, tree string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(tree))), tree...)
}

// userKey returns the user's part of a key in spaceValues.
func userKey(rowKey []byte) ([]byte, bool) {
	nameBytes, n := binary.Uvarint(rowKey[1:])
	if n <= 0 || nameBytes > uint64(len(rowKey)-1-n) {
		return nil, false
	}
	return rowKey[1+n+int(nameBytes):], true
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
