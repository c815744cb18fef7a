package rest

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
)

// jsonPieceBytes of a value are escaped at a time, since that can make them six times as long.
const jsonPieceBytes = 16 << 10

// jsonWriter writes JSON of any length. A copy goes on from where it was made. It passes over
// errors, which say only that the client has gone.
type jsonWriter struct {
	to io.Writer
	// separate is set after a value.
	separate bool
}

func (j *jsonWriter) write(data []byte) { _, _ = j.to.Write(data) }

// open begins a value or a field with text, after a comma if one is due.
func (j *jsonWriter) open(text string) {
	if j.separate {
		j.write([]byte(","))
	}
	j.write([]byte(text))
	j.separate = false
}

// close ends a value with text.
func (j *jsonWriter) close(text string) {
	j.write([]byte(text))
	j.separate = true
}

// inside writes an object without its braces, or a string without its quotes.
func (j *jsonWriter) inside(value any) {
	// Unlike Marshal, an encoder makes no copy. It writes once, and adds a newline.
	_ = json.NewEncoder(iofunc.Writer(func(line []byte) (int, error) { // The reply's types always encode.
		j.write(line[1 : len(line)-2])
		return len(line), nil
	})).Encode(value)
}

// jsonText is a string that need not be copied to be encoded.
type jsonText []byte

func (t jsonText) MarshalText() ([]byte, error) { return t, nil }

// fields adds those of a small object, which has at least one, to the object that is open.
func (j *jsonWriter) fields(object any) {
	j.open("")
	j.inside(object)
	j.close("")
}

// valueField adds a value as text, or in base64 if it is not UTF-8.
func (j *jsonWriter) valueField(value []byte) {
	if utf8.Valid(value) {
		j.open(`"value":`)
		j.text(value)
		return
	}
	j.open(`"value_base64":"`)
	encoder := base64.NewEncoder(base64.StdEncoding, j.to)
	_, _ = encoder.Write(value)
	_ = encoder.Close()
	j.close(`"`)
}

// bytes adds a [jsonapi.Bytes].
func (j *jsonWriter) bytes(value []byte) {
	if utf8.Valid(value) {
		j.text(value)
		return
	}
	j.open("{")
	j.valueField(value)
	j.close("}")
}

func (j *jsonWriter) text(valid []byte) {
	j.open(`"`)
	for len(valid) > 0 {
		n := min(len(valid), jsonPieceBytes)
		for n < len(valid) && !utf8.RuneStart(valid[n]) {
			n++
		}
		j.inside(jsonText(valid[:n]))
		valid = valid[n:]
	}
	j.close(`"`)
}
