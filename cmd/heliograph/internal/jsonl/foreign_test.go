package jsonl

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

func TestAFileOfAnotherKindIsNamed(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(`{"key":"k","value":"v"}`)); err != nil || packer.Close() != nil {
		t.Fatal("cannot compress")
	}
	for _, c := range []struct{ file, want string }{
		{packed.String(), "gzip"},
		{"id,name\r\n1,ada\r\n", "CSV"},
		{"\"id\";\"name\"\n", "CSV"},
		{"\n{\n  \"key\": \"k\"\n}\n", "line 2: the file looks like indented JSON"},
		{"[\n  {\n", "array in indented JSON"},
		{"age-encryption.org/v1\n", "encrypted"},
		// A file that has begun well is JSON Lines with a bad line.
		{"{\"key\":\"k\",\"value\":\"v\"}\na,b\n", "line 2: it is not one whole JSON object"},
		{"{\"key\":\"k\"\n", "line 1: it is not one whole JSON object"},
	} {
		lines := NewReader(strings.NewReader(c.file), Options{})
		_, err := lines.Next()
		if err == nil {
			_, err = lines.Next()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.file, err, c.want)
		}
	}
}
