package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type jsonKey = front.JSONKey

// jsonValue is a value as text, or in base64 if it is not UTF-8.
type jsonValue struct {
	Value       *string `json:"value,omitzero"`
	ValueBase64 []byte  `json:"value_base64,omitzero"`
}

// jsonBytes is a set's member or a register's value: a string, or a [jsonValue] in
// base64 if it is not UTF-8.
type jsonBytes []byte

func (b *jsonBytes) UnmarshalJSON(text []byte) error {
	var either struct {
		Base64 []byte `json:"value_base64"`
	}
	var plain *string
	switch {
	case json.Unmarshal(text, &plain) == nil && plain != nil:
		*b = []byte(*plain)
	case strictDecoder(text).Decode(&either) == nil && either.Base64 != nil:
		*b = either.Base64
	default:
		return errors.New(`a member is a string, or {"value_base64":"…"}`)
	}
	return nil
}

// eachOf decodes a list of operations one at a time, to stop at the limit: a body
// of "{}," would take forty times its size as a slice.
func eachOf[Element any](name string, list json.RawMessage, use func(*Element) error) error {
	decoder := strictDecoder(list)
	if start, _ := decoder.Token(); start != json.Delim('[') {
		return front.Invalid(`the body must be {%q:[...]}`, name)
	}
	for i := 0; decoder.More(); i++ {
		from := decoder.InputOffset()
		if i == kv.MaxBatchOps {
			return fmt.Errorf("%w: the batch has more than the limit of %d operations", kv.ErrTooLarge, kv.MaxBatchOps)
		}
		var element Element
		err := decoder.Decode(&element)
		if err != nil {
			err = badJSON(err)
		} else if err = checkFields(bytes.TrimLeft(list[from:decoder.InputOffset()], ", \t\r\n")); err == nil {
			err = use(&element)
		}
		if err != nil {
			return fmt.Errorf("operation %d: %w", i, err)
		}
	}
	return nil
}

// eitherForm returns the bytes of a field that must be given in just one form.
func eitherForm(name string, text *string, decoded []byte) ([]byte, error) {
	if (text == nil) == (decoded == nil) {
		return nil, front.Invalid("give either %q or %q", name, name+"_base64")
	}
	if text != nil {
		return []byte(*text), nil
	}
	return decoded, nil
}

func sendJSON(w http.ResponseWriter, r *front.Request, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return front.Send(w, r, "application/json", append(body, '\n'))
}

// readJSON reads a body that holds one JSON object, with no field that into lacks.
// An empty body is an empty object.
func readJSON(w http.ResponseWriter, r *front.Request, limit int64, into any) error {
	body, err := front.ReadBody(w, r, "the request's body", limit)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	// Only a list of operations is allowed to be large, and a set's member takes at least `"a",`.
	if limit > service.SmallMessageBytes {
		if err := r.Caller.AwaitOps(r.Context(), len(body)/4); err != nil {
			return err
		}
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	// The decoder would store U+FFFD in place of either.
	if !utf8.Valid(body) || hasLoneSurrogate(body) {
		return front.Invalid("the body is not valid Unicode text; send other bytes as key_base64 or value_base64")
	}
	decoder := strictDecoder(body)
	if err := decoder.Decode(into); err != nil {
		return badJSON(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return front.Invalid("the body has more after its JSON object")
	}
	return checkFields(body)
}

// checkFields refuses what the decoder has passed over in silence: a field of an object that
// comes twice, in any case of letters, and a condition that is null.
func checkFields(decoded []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(decoded))
	if start, _ := decoder.Token(); start != json.Delim('{') {
		return nil
	}
	for seen := make([]string, 0, 8); decoder.More(); {
		var null isNull
		token, err := decoder.Token()
		if err = cmp.Or(err, decoder.Decode(&null)); err != nil {
			return badJSON(err)
		}
		name, _ := token.(string)
		if slices.ContainsFunc(seen, func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			return front.Invalid("the field %.40q is given more than once", name)
		}
		if bool(null) && strings.HasPrefix(strings.ToLower(name), "if_") {
			return front.Invalid("the condition %.40q is null; give it a value, or leave it out", name)
		}
		seen = append(seen, name)
	}
	return nil
}

// isNull is all that is kept of a JSON value.
type isNull bool

func (n *isNull) UnmarshalJSON(text []byte) error {
	*n = string(text) == "null"
	return nil
}

func strictDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder
}

// badJSON rewords a decoder's error, leaving out the names of Go types.
func badJSON(err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return front.Invalid("bad JSON: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	case wrong.Field == "":
		return front.Invalid("bad JSON: expected an object, not %.40s", wrong.Value)
	}
	field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
	return front.Invalid("bad JSON: the field %q cannot hold a value of type %.40s", field, wrong.Value)
}

// surrogates matches an escaped pair, or with its group, half of one.
var surrogates = regexp.MustCompile(`(?i)^\\u(?:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(d[89a-f][0-9a-f]{2}))`)

func hasLoneSurrogate(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i+2 >= len(text) {
			return false
		}
		text = text[i:]
		escapeBytes := 2
		if text[1] == 'u' && text[2]|0x20 == 'd' {
			if match := surrogates.FindSubmatch(text[:min(len(text), 12)]); match != nil {
				if match[1] != nil {
					return true
				}
				escapeBytes = len(match[0])
			}
		}
		text = text[escapeBytes:]
	}
}
