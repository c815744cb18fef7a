package codec

import (
	"encoding/binary"
	"fmt"
)

// tailReader walks a tail, and words its faults with the byte that they are at.
type tailReader struct {
	data     []byte
	at       int
	inflated bool // data is an inflated tail, and not a frame less its checksum
}

func newTailReader(frame []byte) tailReader {
	return tailReader{data: frame[:len(frame)-checksumBytes], at: headerBytes}
}

// item returns the next length-prefixed item. If that does not fit it stays put.
func (t *tailReader) item() ([]byte, bool) {
	rest := t.data[t.at:]
	if len(rest) < lengthBytes || uint64(binary.LittleEndian.Uint32(rest)) > uint64(len(rest)-lengthBytes) {
		return nil, false
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(rest))
	t.at += end
	return rest[lengthBytes:end:end], true
}

// checkLengths says whether two names and that many records fill the tail exactly.
func (t tailReader) checkLengths(records int) error {
	for _, name := range [...]string{"the tree's name", "the origin's name"} {
		if _, ok := t.item(); !ok {
			return t.overrun(name)
		}
	}
	for i := range records {
		if _, ok := t.item(); !ok {
			return t.overrun(fmt.Sprintf("record %d of %d", i, records))
		}
	}
	return t.checkEnd()
}

// name reads an item that is known to fit. It keeps *name if that is the same,
// which spares a reused Frame the copy.
func (t *tailReader) name(of string, name *string) error {
	at := t.at
	item, _ := t.item()
	if len(item) > maxNameBytes {
		return t.locate(at, nameTooLong(of, len(item)))
	}
	if *name != string(item) {
		*name = string(item)
	}
	if err := checkName(of, *name); err != nil {
		return t.locate(at, err)
	}
	return nil
}

// block reads a compressed tail.
func (t tailReader) block() (inflatedBytes uint32, block []byte, err error) {
	if len(t.data)-t.at < lengthBytes {
		return 0, nil, t.overrun("the inflated tail")
	}
	inflatedBytes = binary.LittleEndian.Uint32(t.data[t.at:])
	t.at += lengthBytes
	block, ok := t.item()
	if !ok {
		return 0, nil, t.overrun("the compressed block")
	}
	return inflatedBytes, block, t.checkEnd()
}

func (t *tailReader) checkEnd() error {
	if t.at < len(t.data) {
		return t.broken(t.at, "%d bytes are left over at the end of the tail", len(t.data)-t.at)
	}
	return nil
}

func (t *tailReader) overrun(what string) error {
	rest := t.data[t.at:]
	if len(rest) < lengthBytes {
		return t.broken(t.at, "the tail ends before the length of %s", what)
	}
	return t.broken(t.at, "%s claims %d bytes, and %d remain", what, binary.LittleEndian.Uint32(rest), len(rest)-lengthBytes)
}

func (t *tailReader) broken(at int, format string, args ...any) error {
	return t.locate(at, refuse(ErrMalformed, format, args...))
}

func (t *tailReader) locate(at int, err error) error {
	if t.inflated {
		return fmt.Errorf("byte %d of the inflated tail: %w", at, err)
	}
	return fmt.Errorf("byte %d: %w", at, err)
}
