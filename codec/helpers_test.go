package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	lww      = messages.Mode_MODE_LWW
	counter  = messages.Mode_MODE_COUNTER
	set      = messages.Mode_MODE_SET
	register = messages.Mode_MODE_REGISTER
)

var dataFiles = []string{"birdstrikes", "earthquakes", "artworks"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fataler is what testing.TB and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func same(t fataler, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

// refused checks that err is of that class and no other, and says these things.
func refused(t fataler, err, class error, says ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got %v, want %v", err, class)
	}
	if classes(err) > 1 {
		t.Fatalf("%q is of several classes", err)
	}
	for _, words := range says {
		if !strings.Contains(err.Error(), words) {
			t.Fatalf("%q does not say %q", err, words)
		}
	}
}

func classes(err error) (n int) {
	for _, class := range []error{codec.ErrMalformed, codec.ErrUnsupported, codec.ErrTooLarge} {
		if errors.Is(err, class) {
			n++
		}
	}
	return n
}

func put(key string, value []byte) *messages.Record {
	return &messages.Record{Key: []byte(key), Value: value, Time: 1_700_000_000_000_000_000, Origin: 0x1122334455667788}
}

func frameOf(records ...*messages.Record) *codec.Frame {
	f := &codec.Frame{Tree: "users", Origin: "east", Records: [][]byte{}}
	for _, r := range records {
		f.Records = append(f.Records, must(codec.AppendRecord(nil, r)))
	}
	return f
}

func with(f *codec.Frame, change func(*codec.Frame)) *codec.Frame {
	changed := *f
	change(&changed)
	return &changed
}

func decode(t fataler, c *codec.Codec, data []byte) *codec.Frame {
	t.Helper()
	var f codec.Frame
	if ok, err := c.DecodeFrame(data, &f); !ok || err != nil {
		t.Fatalf("decode: %v, %v", ok, err)
	}
	return &f
}

func header(data []byte) codec.Header {
	h, _ := codec.ReadHeader(data)
	return h
}

func fnv1a(data []byte) uint64 {
	hash := fnv.New64a()
	hash.Write(data)
	return hash.Sum64()
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(bytes.Clone(body), crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

// patched overwrites some of a frame's bytes, and gives it a good checksum again.
func patched(frame []byte, at int, patch ...byte) []byte {
	body := bytes.Clone(frame[:len(frame)-4])
	copy(body[at:], patch)
	return withChecksum(body)
}

func uint32Bytes(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }

// zstdFrame puts any block, and any claim about it, behind a frame's header.
func zstdFrame(frame []byte, declared int, block []byte) []byte {
	return withChecksum(bytes.Join([][]byte{frame[:31], {1}, uint32Bytes(declared), uint32Bytes(len(block)), block}, nil))
}

func randomBytes(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func allocatedBy(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// dataset returns a put for each line of one of dataFiles, or for "random" 1,000
// puts of 512 random bytes, with the uneven timestamps of real writes.
func dataset(t testing.TB, name string) (records []*messages.Record) {
	t.Helper()
	if name == "random" {
		noise := randomBytes(1, 1000*512)
		for i := range 1000 {
			records = append(records, put(fmt.Sprintf("%06d", i), noise[i*512:][:512]))
		}
	} else {
		file, err := os.ReadFile("../benchmarks/testdata/" + name + ".jsonl")
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("this needs benchmarks/testdata, which is in a checkout of the repository but not in the module cache")
		}
		for line := range bytes.Lines(must(file, err)) {
			var fields struct{ ID string }
			if err := json.Unmarshal(line, &fields); err != nil {
				t.Fatal(err)
			}
			records = append(records, put(fields.ID, bytes.TrimSpace(line)))
		}
	}
	gaps := rand.New(rand.NewPCG(1, 2))
	for i := 1; i < len(records); i++ {
		records[i].Time = records[i-1].Time + 1 + gaps.Uint64N(10_000_000)
	}
	return records
}

var raceDetector bool

func allocatesNothing(t *testing.T, what string, f func()) {
	t.Helper()
	if raceDetector {
		t.Skip("the race detector allocates, and empties pools at random")
	}
	if allocations := testing.AllocsPerRun(20, f); allocations > 0 {
		t.Errorf("%s: %v allocations", what, allocations)
	}
}

func skipUnderRace(t *testing.T) {
	t.Helper()
	if raceDetector {
		t.Skip("this has one goroutine, and the race detector makes zstd 50 times slower")
	}
}
