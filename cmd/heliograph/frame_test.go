package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestFrameInspect(t *testing.T) {
	t.Parallel()
	check := func(data []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	long := bytes.Repeat([]byte("0123456789"), 100)
	records := []*messages.Record{
		{Key: []byte("ada\x1b"), Value: []byte{}, Time: 1_700_000_000_000_000_001, Origin: 0xabc, Deadline: 1_700_000_030_000_000_000},
		{Key: []byte("long"), Value: long, BatchId: 9, Prepared: true},
		{Kind: messages.Record_COMMIT, BatchId: 9},
	}
	dir := t.TempDir()
	check(nil, os.WriteFile(filepath.Join(dir, "words"), long, 0o600))
	dictionary, err := codec.NewDictionary(7, long)
	check(nil, err)
	c, err := codec.New(codec.Options{Dictionaries: codec.Dictionaries{dictionary}})
	check(nil, err)

	f := codec.Frame{Tree: "users", Origin: "east", Position: 300, BatchCount: 1, DictionaryID: 7}
	for _, r := range records {
		f.Records = append(f.Records, check(codec.AppendRecord(nil, r)))
	}
	plain := check(c.AppendFrame(nil, &f))
	f.Compression = codec.CompressionZstdDictionary
	compressed := check(c.AppendFrame(nil, &f))
	f.Compression, f.Records[1] = codec.CompressionNone, []byte{0x12, 0x7f}
	badRecord := check(c.AppendFrame(nil, &f))
	envelope := &messages.Envelope{Tree: "users", Origin: "east", Records: records}
	binary, text := check(codec.Protobuf{}.Append(nil, envelope)), check(codec.JSON{}.Append(nil, envelope))

	const shown = `tree         users
origin       east

record 0     put
  key        "ada\x1b"
  value      ""
  written    2023-11-14T22:13:20.000000001Z by 0000000000000abc
  expires    2023-11-14T22:13:50Z

record 1     put
  key        "long"
  value      "0123456789012345678901234567890123456789012345678901234567890123"... (1000 bytes)
  written    1970-01-01T00:00:00Z by 0000000000000000
  batch      9, prepared

record 2     commit
`
	const header = "records      3\nbatches      1\nposition     300\nmode         lww\ncompression  none\n"
	for name, row := range map[string]struct {
		input          []byte
		args           string
		status         int
		stdout, stderr string
	}{
		"frame":           {plain, "-", 0, header + "checksum     good\n" + shown, ""},
		"full":            {plain, "- --full", 0, string(long), ""},
		"binary envelope": {binary, "-", 0, "+protobuf\nrecords      3\n" + shown, ""},
		"JSON envelope":   {text, "-", 0, "+json\nrecords      3\n" + shown, ""},
		"dictionary":      {compressed, "- --dictionary 7=words", 0, "dictionary   7\nchecksum     good\n" + shown, ""},
		"no dictionary":   {compressed, "-", 1, "zstd with a dictionary", "--dictionary 7=FILE"},
		"cut frame":       {plain[:200], "-", 1, header, "byte 88: malformed: record 1 of 3 claims 1020 bytes, and 104 remain"},
		"cut header":      {plain[:20], "-", 1, "", "byte 20"},
		"changed byte":    {bytes.Replace(plain, []byte("ada"), []byte("eve"), 1), "-", 1, header, "the checksum is"},
		"newer version":   {append([]byte("HLGF\x06"), plain[5:]...), "-", 1, "version 6", "byte 4: unsupported"},
		"bad record":      {badRecord, "-", 1, "record 0     put", "byte 88: record 1: malformed"},
		"cut envelope":    {binary[:100], "-", 1, "", "byte 54: malformed"},
		"cut JSON":        {text[:100], "-", 1, "", "+json: malformed"},
		"empty":           {nil, "-", 1, "", "0 bytes"},
		"another file":    {nil, "words", 1, "", "does not begin with a frame's HLGF"},
		"missing file":    {nil, "missing", 1, "", "missing"},
		"bad flag":        {plain, "- --dictionary words", 2, "", "ID=FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), "heliograph", strings.Fields("frame inspect "+row.args)...)
			var stdout, stderr strings.Builder
			command.Dir, command.Stdin, command.Stdout, command.Stderr = dir, bytes.NewReader(row.input), &stdout, &stderr
			command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
			if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
				t.Fatal(err)
			}
			status := command.ProcessState.ExitCode()
			if status != row.status || !strings.Contains(stdout.String(), row.stdout) || !strings.Contains(stderr.String(), row.stderr) {
				t.Errorf("got status %d and\n%s%s\nwant %d and\n%s\n%s", status, &stdout, &stderr, row.status, row.stdout, row.stderr)
			}
		})
	}
}
