package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// maxLineBytes fits the longest entry, one whose every byte is a \u escape.
const maxLineBytes = 6*(kv.MaxKeyBytes+kv.MaxValueBytes) + 1024

// Pair is what one line asks to store.
type Pair struct {
	// Line counts from 1, blank lines included.
	Line  int
	Key   string
	Value []byte
}

// Reader turns lines into pairs that are within the store's limits.
type Reader struct {
	lines    *bufio.Scanner
	keyField string
	line     int
}

// NewReader reads records keyed by keyField or, if that is empty, entries.
func NewReader(r io.Reader, keyField string) *Reader {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	return &Reader{lines: lines, keyField: keyField}
}

// Next returns the next pair, io.EOF, or an error that starts with the line's number.
func (r *Reader) Next() (Pair, error) {
	// After a failed read the scanner still offers the part of a line that it has.
	for r.lines.Scan() && r.lines.Err() == nil {
		r.line++
		// Files joined with cat have a byte order mark where each began.
		text := bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff"))
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		pair, err := r.parse(text)
		if err != nil {
			return Pair{}, fmt.Errorf("line %d: %w", r.line, err)
		}
		return pair, nil
	}
	switch err := r.lines.Err(); {
	case err == nil:
		return Pair{}, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return Pair{}, fmt.Errorf("line %d: it is too long; the limit for a value is %d bytes", r.line+1, kv.MaxValueBytes)
	default:
		return Pair{}, fmt.Errorf("line %d: %w", r.line+1, err)
	}
}

func (r *Reader) parse(text []byte) (Pair, error) {
	fields, err := parseObject(text)
	if err != nil {
		return Pair{}, err
	}
	pair := Pair{Line: r.line}
	if r.keyField == "" {
		pair.Key, pair.Value, err = parseEntry(fields)
	} else {
		pair.Key, err = fields.key(r.keyField)
		pair.Value = bytes.Clone(text)
	}
	switch {
	case err != nil:
		return Pair{}, err
	case pair.Key == "":
		return Pair{}, errors.New("its key is empty")
	case len(pair.Key) > kv.MaxKeyBytes:
		return Pair{}, fmt.Errorf("its key has %d bytes; the limit is %d", len(pair.Key), kv.MaxKeyBytes)
	case len(pair.Value) > kv.MaxValueBytes:
		return Pair{}, fmt.Errorf("its value has %d bytes; the limit is %d", len(pair.Value), kv.MaxValueBytes)
	}
	return pair, nil
}
