package jsonl

import (
	"bytes"
	"encoding/csv"
	"errors"
	"unicode/utf8"
)

// openings are how some files begin that people take for JSON Lines.
var openings = []struct{ magic, complaint string }{
	{"\x1f\x8b", "the file is compressed with gzip; unpack it on the way in, as in: gzip -dc FILE | heliograph import TREE - …"},
	{"\x28\xb5\x2f\xfd", "the file is compressed with zstd; unpack it on the way in, as in: zstd -dc FILE | heliograph import TREE - …"},
	{"HELIODMP", `the file is a backup, not JSON Lines; "heliograph restore FILE --tree TREE" puts one of its trees back`},
	{"age-encryption.org/", `the file is encrypted with age; if it is a backup, "heliograph restore FILE --tree TREE --identity KEY" puts one of its trees back`},
}

// foreign says what kind of file has this as its first line, which is no JSON object. It returns nil if it cannot tell.
func foreign(line []byte) error {
	for _, opening := range openings {
		if bytes.HasPrefix(line, []byte(opening.magic)) {
			return errors.New(opening.complaint)
		}
	}
	switch text := bytes.TrimSpace(line); {
	case text[0] == '{' && bytes.ContainsAny(text[len(text)-1:], ",{["):
		return errors.New("the file looks like indented JSON, but each object must be on one line; jq -c . turns it into JSON Lines")
	case string(text) == "[" || string(text) == "[{":
		return errors.New("the file is an array in indented JSON; jq -c '.[]' turns it into JSON Lines")
	case text[0] != '{' && text[0] != '[' && utf8.Valid(text) && hasColumns(text):
		return errors.New("the file looks like CSV or another table, not JSON Lines; convert it to one JSON object for each row, as mlr --icsv --ojsonl cat FILE does for commas")
	}
	return nil
}

func hasColumns(line []byte) bool {
	for _, separator := range ",;\t" {
		row := csv.NewReader(bytes.NewReader(line))
		row.Comma = separator
		if columns, err := row.Read(); err == nil && len(columns) > 1 {
			return true
		}
	}
	return false
}
