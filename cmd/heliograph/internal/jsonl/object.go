package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// object is one line, with its fields still encoded.
type object map[string]json.RawMessage

func parseObject(line []byte) (object, error) {
	// encoding/json would put U+FFFD for such bytes, and so change a key.
	if !utf8.Valid(line) {
		return nil, errors.New("it is not UTF-8; convert the file, for example with iconv")
	}
	if bytes.TrimSpace(line)[0] == '[' {
		return nil, errors.New("it starts an array, not an object; jq -c '.[]' turns an array into JSON Lines")
	}
	var fields object
	err := json.Unmarshal(line, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		near := line[max(0, int(syntax.Offset)-20):min(len(line), int(syntax.Offset)+20)]
		if bytes.Contains(near, []byte("}\r{")) {
			return nil, errors.New(`its objects are parted by CR alone; tr '\r' '\n' turns those into line endings`)
		}
		return nil, fmt.Errorf("it is not one whole JSON object: %w, at byte %d, near %#q", syntax, syntax.Offset, near)
	}
	if err != nil || fields == nil {
		return nil, fmt.Errorf("it is %s, not a JSON object", kindOf(bytes.TrimSpace(line)))
	}
	return fields, nil
}

func (o object) names() []string { return slices.Sorted(maps.Keys(o)) }

// key returns a field's text. A number keeps its digits as they are written,
// since a float would merge long ids.
func (o object) key(field string) (string, error) {
	raw, found := o[field]
	if !found {
		names := o.names()
		if len(names) > 20 {
			names = append(names[:20], "…")
		}
		return "", fmt.Errorf("it has no field %q, only %.60q", field, names)
	}
	switch kind := kindOf(raw); kind {
	case kindString:
		return unquote(field, raw)
	case kindNumber:
		return string(raw), nil
	default:
		return "", fmt.Errorf("%q is %s; a key must be a string or a number", field, kind)
	}
}

const (
	kindString = "a string"
	kindNumber = "a number"
)

// kindOf names the type of a valid JSON value.
func kindOf(raw json.RawMessage) string {
	switch raw[0] {
	case '"':
		return kindString
	case '{':
		return "an object"
	case '[':
		return "an array"
	case 't', 'f', 'n':
		return string(raw)
	}
	return kindNumber
}

func unquote(field string, raw json.RawMessage) (string, error) {
	var text string
	if err := json.Unmarshal(raw, &text); err != nil {
		return "", err
	}
	// Half a surrogate pair decodes to U+FFFD, so different ids would become one.
	if found := strings.Count(text, "\ufffd"); found > 0 {
		written := strings.ToLower(string(raw))
		if found > strings.Count(written, "\ufffd")+strings.Count(written, `\ufffd`) {
			return "", fmt.Errorf("%q holds half a surrogate pair, which has no form in UTF-8", field)
		}
	}
	return text, nil
}
