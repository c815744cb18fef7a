package jsonapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", kv.ErrInvalid, fmt.Sprintf(format, args...))
}

// ParseDuration reads the duration of a field or a parameter.
func ParseDuration(name, text string) (time.Duration, error) {
	duration, err := time.ParseDuration(text)
	if err != nil {
		return 0, invalid("%s is a duration with a unit, such as 500ms, 30s or 24h, not %.40q", name, text)
	}
	return duration, nil
}

// key is a key as text, or in base64 if it is not UTF-8.
type key struct {
	Key       *string `json:"key"`
	KeyBase64 []byte  `json:"key_base64"`
}

// value is a value as text, or in base64 if it is not UTF-8.
type value struct {
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64"`
}

// Bytes is a set's member or a register's value: a string, or an object with
// value_base64 if it is not UTF-8.
type Bytes []byte

// UnmarshalJSON takes either form.
func (b *Bytes) UnmarshalJSON(text []byte) error {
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

// Each decodes a list one element at a time, to stop at the limit of a batch: a body
// of "{}," would take forty times its size as a slice.
func Each[Element any](name, noun string, list json.RawMessage, use func(*Element) error) error {
	decoder := strictDecoder(list)
	if start, _ := decoder.Token(); start != json.Delim('[') {
		return invalid(`the body must be {%q:[...]}`, name)
	}
	for i := 0; decoder.More(); i++ {
		from := decoder.InputOffset()
		if i == kv.MaxBatchOps {
			return fmt.Errorf("%w: the request has more than the limit of %d %ss", kv.ErrTooLarge, kv.MaxBatchOps, noun)
		}
		var element Element
		err := decoder.Decode(&element)
		if err != nil {
			err = badJSON(err)
		} else if err = checkFields(bytes.TrimLeft(list[from:decoder.InputOffset()], ", \t\r\n")); err == nil {
			err = use(&element)
		}
		if err != nil {
			return fmt.Errorf("%s %d: %w", noun, i, err)
		}
	}
	return nil
}

// eitherForm returns the bytes of a field that must be given in just one form.
func eitherForm(name string, text *string, decoded []byte) ([]byte, error) {
	if (text == nil) == (decoded == nil) {
		return nil, invalid("give either %q or %q", name, name+"_base64")
	}
	if text != nil {
		return []byte(*text), nil
	}
	return decoded, nil
}

// Decode reads one JSON object, with no field that into lacks.
func Decode(body []byte, into any) error {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	// The decoder would store U+FFFD in place of either.
	if !utf8.Valid(body) || hasLoneSurrogate(body) {
		return invalid("the body is not valid Unicode text; send other bytes as key_base64 or value_base64")
	}
	decoder := strictDecoder(body)
	if err := decoder.Decode(into); err != nil {
		return badJSON(err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return invalid("the body has more after its JSON object")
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
			return invalid("the field %.40q is given more than once", name)
		}
		if folded := strings.ToLower(name); bool(null) && (strings.HasPrefix(folded, "if_") || strings.HasPrefix(folded, "at_") || folded == "lease") {
			return invalid("the condition %.40q is null; give it a value, or leave it out", name)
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
		return invalid("bad JSON: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	case wrong.Field == "":
		return invalid("bad JSON: expected an object, not %.40s", wrong.Value)
	}
	field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
	return invalid("bad JSON: the field %q cannot hold a value of type %.40s", field, wrong.Value)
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
