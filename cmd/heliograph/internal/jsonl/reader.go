package jsonl

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// maxLineBytes fits the longest entry, one whose every byte is a \u escape.
const maxLineBytes = 6*(kv.MaxKeyBytes+kv.MaxHistoryValueBytes) + 1024

// Options say how lines are read.
type Options struct {
	// KeyField names the key of a record. If it is empty, lines are entries.
	KeyField string
	// KeepNewest takes the last of a register's concurrent values. One site cannot
	// write several, so such a line is otherwise refused.
	KeepNewest bool
}

// Reader turns lines into entries of one mode that are within the store's limits.
type Reader struct {
	lines   *bufio.Scanner
	options Options
	line    int
	mode    kv.Mode
}

// NewReader returns a Reader of r.
func NewReader(r io.Reader, options Options) *Reader {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	return &Reader{lines: lines, options: options}
}

// Next returns the next entry, io.EOF, or an error that starts with the line's number.
func (r *Reader) Next() (Entry, error) {
	// After a failed read the scanner still offers the part of a line that it has.
	for r.lines.Scan() && r.lines.Err() == nil {
		r.line++
		// Files joined with cat have a byte order mark where each began.
		text := bytes.TrimPrefix(r.lines.Bytes(), []byte("\ufeff"))
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		entry, err := r.parse(text)
		if err != nil {
			return Entry{}, fmt.Errorf("line %d: %w", r.line, err)
		}
		return entry, nil
	}
	switch err := r.lines.Err(); {
	case err == nil:
		return Entry{}, io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return Entry{}, fmt.Errorf("line %d: it is too long; the limit for a value is %d bytes", r.line+1, kv.MaxValueBytes)
	default:
		return Entry{}, fmt.Errorf("line %d: %w", r.line+1, err)
	}
}

// Line returns the number of the line last read. It counts from 1, blank lines included.
func (r *Reader) Line() int { return r.line }

func (r *Reader) parse(text []byte) (Entry, error) {
	fields, err := parseObject(text)
	if err != nil && r.mode == "" {
		err = cmp.Or(foreign(text), err)
	}
	if err != nil {
		return Entry{}, err
	}
	var entry Entry
	if r.options.KeyField == "" {
		entry, err = parseEntry(fields)
	} else {
		entry = Entry{Mode: kv.ModeLWW, Value: bytes.Clone(text)}
		entry.Key, err = fields.key(r.options.KeyField)
	}
	if err != nil {
		return Entry{}, err
	}
	if r.mode = cmp.Or(r.mode, entry.Mode); entry.Mode != r.mode {
		return Entry{}, fmt.Errorf("it holds %s, where earlier lines hold %s; a tree has one kind", contents[entry.Mode], contents[r.mode])
	}
	if n := len(entry.Items); entry.Mode == kv.ModeRegister && n > 1 {
		if !r.options.KeepNewest {
			return Entry{}, fmt.Errorf("it has %d concurrent values, and a site can write only one; choose one, or give --keep-newest", n)
		}
		entry.Items = entry.Items[n-1:]
	}
	return entry, entry.checkLimits()
}

var contents = map[kv.Mode]string{
	kv.ModeLWW: "a string", kv.ModeCounter: "a counter's number", kv.ModeSet: "a set's members", kv.ModeRegister: "a register's values",
	kv.ModeHistory: "a history tree's key",
}
