package jsonl

import (
	"bytes"
	"encoding/json"
	"io"
	"time"
	"unicode/utf8"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Writer writes entries and changes, one on each line.
type Writer struct{ encoder *json.Encoder }

// NewWriter returns a Writer that does no buffering of its own.
func NewWriter(w io.Writer) *Writer {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return &Writer{encoder}
}

// Write writes one entry. A zero version or expiry is left out.
func (w *Writer) Write(e Entry) error {
	if e.Mode == kv.ModeCounter {
		return w.encoder.Encode(counterLine{keyFieldsOf(e.Key), e.Count})
	}
	line := entryLine{keyFields: keyFieldsOf(e.Key), Version: e.Version, Expires: e.Expires.UTC(), Revisions: e.Revisions}
	items := make([]item, len(e.Items))
	for i := range items {
		items[i] = e.Items[i]
	}
	switch e.Mode {
	case kv.ModeSet:
		line.Members = items
	case kv.ModeRegister:
		line.Values = items
	default:
		line.valueFields = valueFieldsOf(e.Value)
	}
	return w.encoder.Encode(line)
}

// WriteChange writes an event of the HTTP API's watch, with its kind and position.
func (w *Writer) WriteChange(c kv.Change) error {
	line := changeLine{Kind: c.Kind, Position: c.Position, EndOfBatch: c.EndOfBatch}
	if c.Entry.Key != "" {
		line.entryLine = entryLine{keyFields: keyFieldsOf(c.Entry.Key), Version: c.Entry.Version, Expires: c.Entry.Expires.UTC(), Revisions: revisionsOf(c.Entry)}
	}
	if c.Delta != nil {
		line.Delta = deltaOf(c.Delta)
	} else if c.Kind == kv.ChangePut {
		line.valueFields = valueFieldsOf(c.Entry.Value)
	}
	return w.encoder.Encode(line)
}

// WriteConflict writes a conflict as the HTTP API lists it.
func (w *Writer) WriteConflict(c kv.Conflict) error {
	line := conflictLine{ID: c.ID, Tree: c.Tree, keyFields: keyFieldsOf(c.Key), Found: c.Found, Won: c.Won}
	if line.Lost.ConflictingWrite = c.Lost; c.LostValue != nil {
		line.Lost.valueFields = valueFieldsOf(c.LostValue)
	}
	return w.encoder.Encode(line)
}

type conflictLine struct {
	ID   uint64 `json:"id"`
	Tree string `json:"tree"`
	keyFields
	Found time.Time           `json:"found"`
	Won   kv.ConflictingWrite `json:"won"`
	Lost  struct {
		kv.ConflictingWrite
		valueFields
	} `json:"lost"`
}

type entryLine struct {
	keyFields
	valueFields
	Members []item     `json:"members,omitzero"`
	Values  []item     `json:"values,omitzero"`
	Version kv.Version `json:"version,omitzero"`
	Expires time.Time  `json:"expires,omitzero"`
	Revisions
}

type counterLine struct {
	keyFields
	Value int64 `json:"value"`
}

type changeLine struct {
	Kind kv.ChangeKind `json:"kind"`
	entryLine
	Delta      *delta      `json:"delta,omitzero"`
	Position   kv.Position `json:"position,omitzero"`
	EndOfBatch bool        `json:"end_of_batch,omitzero"`
}

type delta struct {
	Mode   kv.Mode `json:"mode"`
	Member item    `json:"member,omitempty"`
	Cells  []cell  `json:"cells"`
}

type cell struct {
	Writer string `json:"writer"`
	Live   bool   `json:"live"`
	Count  *int64 `json:"count,omitzero"`
	valueFields
}

func deltaOf(d *kv.Delta) *delta {
	cells := make([]cell, len(d.Cells))
	for i, c := range d.Cells {
		cells[i] = cell{Writer: c.Writer, Live: c.Live}
		if d.Mode == kv.ModeCounter {
			cells[i].Count = &c.Count
		} else if d.Mode == kv.ModeRegister && c.Live {
			cells[i].valueFields = valueFieldsOf(c.Value)
		}
	}
	return &delta{Mode: d.Mode, Member: item(d.Member), Cells: cells}
}

type keyFields struct {
	Key       string `json:"key,omitempty"`
	KeyBase64 []byte `json:"key_base64,omitempty"`
}

func keyFieldsOf(key string) keyFields {
	if utf8.ValidString(key) {
		return keyFields{Key: key}
	}
	return keyFields{KeyBase64: []byte(key)}
}

type valueFields struct {
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func valueFieldsOf(value []byte) valueFields {
	if utf8.Valid(value) {
		return valueFields{Value: new(string(value))}
	}
	return valueFields{ValueBase64: value}
}

// item is a set's member or a register's value.
type item []byte

func (i item) MarshalJSON() ([]byte, error) {
	if !utf8.Valid(i) {
		return json.Marshal(valueFields{ValueBase64: i})
	}
	var text bytes.Buffer
	err := NewWriter(&text).encoder.Encode(string(i)) // json.Marshal would escape <, > and &.
	return text.Bytes(), err
}
