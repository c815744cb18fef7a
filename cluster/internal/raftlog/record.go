package raftlog

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// Offsets within a record's header. The salt comes first.
const (
	crcAt       = 8
	lengthAt    = 12
	kindAt      = 16
	flagsAt     = 17
	headerBytes = 18
)

// kind says what a record's body is. The numbers are on disk.
type kind byte

const (
	kindCheckpoint kind = 1
	kindEntry      kind = 2
	kindHardState  kind = 3
)

const flagStartsGroup = 1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type record struct {
	kind        kind
	startsGroup bool
	body        []byte
}

func (r record) bytes() int { return headerBytes + len(r.body) }

type marshaler interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// appendRecord adds a record to group, which holds one group from its start.
func appendRecord(group []byte, salt uint64, k kind, body marshaler) ([]byte, error) {
	start, length := len(group), body.SizeVT()
	group = slices.Grow(group, headerBytes+length)[:start+headerBytes+length]
	raw := group[start:]
	if _, err := body.MarshalToSizedBufferVT(raw[headerBytes:]); err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint64(raw, salt)
	binary.LittleEndian.PutUint32(raw[lengthAt:], uint32(length))
	raw[kindAt], raw[flagsAt] = byte(k), 0
	if start == 0 {
		raw[flagsAt] = flagStartsGroup
	}
	binary.LittleEndian.PutUint32(raw[crcAt:], checksum(raw))
	return group, nil
}

// parseRecord returns the record at the start of data, if a sound one is there.
func parseRecord(data []byte, salt uint64) (record, bool) {
	if len(data) < headerBytes || binary.LittleEndian.Uint64(data) != salt {
		return record{}, false
	}
	length := binary.LittleEndian.Uint32(data[lengthAt:])
	if uint64(length) > uint64(len(data)-headerBytes) {
		return record{}, false
	}
	raw := data[:headerBytes+int(length)]
	if binary.LittleEndian.Uint32(raw[crcAt:]) != checksum(raw) {
		return record{}, false
	}
	return record{
		kind:        kind(raw[kindAt]),
		startsGroup: raw[flagsAt]&flagStartsGroup != 0,
		body:        slices.Clip(raw[headerBytes:]),
	}, true
}

// holdsGroupStart reports whether a group starts anywhere in data.
func holdsGroupStart(data []byte, salt uint64) bool {
	marker := binary.LittleEndian.AppendUint64(nil, salt)
	for {
		at := bytes.Index(data, marker)
		if at < 0 {
			return false
		}
		if r, ok := parseRecord(data[at:], salt); ok && r.startsGroup {
			return true
		}
		data = data[at+1:]
	}
}

// holdsRemains reports whether data has any part of a record. Each begins with the salt.
func holdsRemains(data []byte, salt uint64) bool {
	marker := binary.LittleEndian.AppendUint64(nil, salt)
	return bytes.Contains(data, marker) || (len(data) > 0 && bytes.HasPrefix(marker, data))
}

func checksum(raw []byte) uint32 {
	return crc32.Update(crc32.Checksum(raw[:crcAt], castagnoli), castagnoli, raw[lengthAt:])
}
