package jsonl

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// readAll returns keys and values, in turn, up to the first error.
func readAll(input io.Reader, keyField string) ([]string, error) {
	var got []string
	for r := NewReader(input, Options{KeyField: keyField}); ; {
		pair, err := r.Next()
		if errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		got = append(got, pair.Key, string(pair.Value))
	}
}

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	const first, second = `{"id":"é", "a":"<&>"}`, ` {"n":1.0,"id": 9007199254740993 } `
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, input := range map[string]string{
		"clean":           first + "\n" + second + "\n",
		"no last newline": first + "\n" + second,
		"CRLF":            first + "\r\n" + second + "\r\n",
		"byte order mark": "\ufeff" + first + "\n" + second + "\n",
		"joined files":    "\ufeff" + first + "\n\ufeff" + second + "\n",
		"blank lines":     "\n" + first + "\n \t\r\n\n" + second + "\n\n",
		"UTF-16":          utf16,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readAll(strings.NewReader(input), "id")
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff([]string{"é", first, "9007199254740993", second}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for _, c := range []struct{ keyField, line, want string }{
		{"id", `{"id":"a"`, "not one whole JSON object"},
		{"id", `{"id":"a"}{"id":"b"}`, "not one whole JSON object"},
		{"id", `{"id":"a","n":NaN}`, "near `{\"id\":\"a\",\"n\":NaN}`"},
		{"id", "{\"id\":1}\r{\"id\":2}", "CR alone"},
		{"id", `[{"id":"a"}]`, "jq -c"},
		{"id", `null`, "it is null, not a JSON object"},
		{"id", `"a"`, "it is a string, not a JSON object"},
		{"id", `{"ID":"a"}`, `no field "id", only ["ID"]`},
		{"id", `{"id":null}`, `"id" is null`},
		{"id", `{"id":{}}`, `"id" is an object`},
		{"id", `{"id":""}`, "key is empty"},
		{"id", "{\"id\":\"caf\xe9\"}", "not UTF-8"},
		{"id", `{"id":"\udce9"}`, "half a surrogate pair"},
		{"id", `{"id":"` + strings.Repeat("k", kv.MaxKeyBytes+1) + `"}`, "the limit is 4096"},
		{"id", `{"id":"a","v":"` + strings.Repeat("v", kv.MaxValueBytes) + `"}`, "the limit is 1048576"},
		{"id", strings.Repeat("v", maxLineBytes), "too long"},
		{"", `{"key":"a","value":"b","colour":"red"}`, `"colour" is not one that export writes`},
		{"", `{"key":"a"}`, `no "value"`},
		{"", `{"key":"a","value":{"b":1}}`, `"value" is an object`},
		{"", `{"key":"a","key_base64":"YQ==","value":""}`, "both"},
		{"", `{"key":"a","value_base64":"?"}`, "base64"},
		{"", `{"key":"a","value_base64":null}`, "base64"},
		{"", `{"key":"a","value":1}`, "a counter's number, where earlier lines hold a string"},
		{"", `{"key":"a","value":1.5}`, "64-bit integer"},
		{"", `{"key":"a","value":9223372036854775808}`, "64-bit integer"},
		{"", `{"key":"a","value":"b","members":["c"]}`, "both"},
		{"", `{"key":"a","members":[]}`, "at least one item"},
		{"", `{"key":"a","members":["b",7]}`, `item 2 of "members" is a number`},
		{"", `{"key":"a","members":["b"],"expires":"2100-01-01T00:00:00Z"}`, "a set cannot expire"},
		{"", `{"key":"a","value":"b","expires":"2100-01-01 00:00:00"}`, "not a time with a zone"},
		{"", `{"key":"a","value":"b","expires":4102444800}`, "not a time with a zone"},
		{"", `{"key":"a","value":"b","expires":"9999-01-01T00:00:00Z"}`, "over 100 years"},
	} {
		t.Run(c.want, func(t *testing.T) {
			good := `{"key":"k","value":"v"}`
			if c.keyField != "" {
				good = `{"id":"\uFFFD"}`
			}
			got, err := readAll(strings.NewReader(good+"\n\n"+c.line+"\n"+good), c.keyField)
			if len(got) != 2 || err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("read %d pairs, then %v", len(got)/2, err)
			}
		})
	}
}

func TestExpiriesAreReadAsToolsWriteThem(t *testing.T) {
	want := time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, text := range []string{"2100-01-02T03:04:05Z", "2100-01-02 03:04:05.000Z", "2100-01-02T04:34:05+0130", "2100-01-02 05:04:05+02"} {
		entry, err := NewReader(strings.NewReader(`{"key":"a","value":"b","expires":"`+text+`"}`), Options{}).Next()
		if err != nil || !entry.Expires.Equal(want) {
			t.Errorf("%s is read as %v, %v", text, entry.Expires, err)
		}
	}
}

func TestOversizedSetsAreNamed(t *testing.T) {
	for members, want := range map[string]string{
		`""`: "a member has 0 bytes",
		`"` + strings.Repeat("m", kv.MaxMemberBytes+1) + `"`: "from 1 to 4096",
		strings.Repeat(`"m",`, kv.MaxBatchOps) + `"m"`:       "several lines",
	} {
		if _, err := readAll(strings.NewReader(`{"key":"a","members":[`+members+`]}`), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFailedReadIsNotBlamedOnTheLine(t *testing.T) {
	broken := errors.New("broken")
	got, err := readAll(io.MultiReader(strings.NewReader("{\"id\":1}\n{\"id\""), iotest.ErrReader(broken)), "id")
	if len(got) != 2 || !errors.Is(err, broken) {
		t.Errorf("read %q, then %v", got, err)
	}
}

func TestAnyBytesSurviveTheRoundTrip(t *testing.T) {
	roundTrip := func(t rapid.TB, key, value string) {
		var file bytes.Buffer
		if err := NewWriter(&file).Write(Entry{Mode: kv.ModeLWW, Key: key, Value: []byte(value)}); err != nil {
			t.Fatal(err)
		}
		got, err := readAll(&file, "")
		if err != nil || !cmp.Equal(got, []string{key, value}) {
			t.Fatalf("wrote %.80q = %.80q, read %.80q, %v", key, value, got, err)
		}
	}
	roundTrip(t, strings.Repeat("\x00", kv.MaxKeyBytes), strings.Repeat("\x00", kv.MaxValueBytes))
	roundTrip(t, "\ufeff\ufffd", "")

	text := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, "k"+text.Draw(t, "key"), text.Draw(t, "value")) })
}
