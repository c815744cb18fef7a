package jsonl

import (
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// entry is the written form of a key and its value.
type entry struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	Version     string  `json:"version,omitempty"`
}

// Writer writes entries, one on each line.
type Writer struct{ encoder *json.Encoder }

// NewWriter returns a Writer that does no buffering of its own.
func NewWriter(w io.Writer) *Writer {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return &Writer{encoder}
}

// Write writes one entry. An empty version is left out.
func (w *Writer) Write(key string, value []byte, version string) error {
	e := entry{Version: version}
	if utf8.ValidString(key) {
		e.Key = &key
	} else {
		e.KeyBase64 = []byte(key)
	}
	if utf8.Valid(value) {
		e.Value = new(string(value))
	} else {
		e.ValueBase64 = value
	}
	return w.encoder.Encode(e)
}

const keyFlagHint = "to store whole lines, name their key's field with --key"

// parseEntry refuses a field that it would have to drop: such a line is most
// likely a record whose --key was forgotten.
func parseEntry(line object) (key string, value []byte, err error) {
	for _, name := range line.names() {
		switch name {
		case "key", "key_base64", "value", "value_base64", "version":
		default:
			return "", nil, fmt.Errorf("the field %.60q is not one that export writes; %s", name, keyFlagHint)
		}
	}
	keyBytes, err := entryBytes(line, "key")
	if err != nil {
		return "", nil, err
	}
	value, err = entryBytes(line, "value")
	return string(keyBytes), value, err
}

// entryBytes reads the field called name, or its twin in base64.
func entryBytes(line object, name string) ([]byte, error) {
	plain, encoded := line[name], line[name+"_base64"]
	switch {
	case plain != nil && encoded != nil:
		return nil, fmt.Errorf("it has both %q and %q", name, name+"_base64")
	case encoded != nil:
		var decoded []byte
		if encoded[0] != '"' || json.Unmarshal(encoded, &decoded) != nil {
			return nil, fmt.Errorf("%q is not a string in base64", name+"_base64")
		}
		return decoded, nil
	case plain == nil:
		return nil, fmt.Errorf("it has no %q; %s", name, keyFlagHint)
	case plain[0] != '"':
		return nil, fmt.Errorf("%q is %s, not a string; %s", name, kindOf(plain), keyFlagHint)
	}
	text, err := unquote(name, plain)
	return []byte(text), err
}
