package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestDumpAndInstall(t *testing.T) {
	t.Chdir(t.TempDir())
	source := open(t, vfs.NewMem())
	source.write(noise(newRNG(t), 1000, 1000))
	source.restart()
	dump, err := source.Dump()
	check(t, err)
	defer dump.Close()
	var stream bytes.Buffer
	var percents []uint32
	check(t, dump.Stream(&stream, messages.MaxLevel, model.Once, func(bytes uint64, percent uint32) {
		wantEqual(t, int(bytes), stream.Len())
		percents = append(percents, percent)
	}))
	if n := len(percents); n < 4 || !slices.IsSorted(percents) || percents[1] == 0 || percents[1] > 90 || percents[n-2] == 100 || percents[n-1] != 100 {
		t.Errorf("progress went %v", percents)
	}
	summary, err := Verify(bytes.NewReader(stream.Bytes()), anyRow)
	check(t, err)
	wantEqual(t, summary, Summary{Format: messages.MaxLevel, Meta: source.Meta(), Checksum: stream.Bytes()[stream.Len()-32:]})

	target := open(t, vfs.Default)
	target.write(rows{"stale": "1"})
	stream.WriteString("next")
	staged, err := target.Stage(&stream, anyRow)
	check(t, err)
	wantEqual(t, stream.String(), "next")
	wantEqual(t, staged.Summary(), summary)
	wantEqual(t, target.value("stale"), "1")

	meta := &messages.StateMeta{Applied: &messages.EntryID{Index: 9, Term: 4}, Membership: roster, Clock: summary.Meta.Clock}
	check(t, target.Install(staged, meta))
	if target.Install(staged, meta) == nil {
		t.Error("a staged dump was installed twice")
	}
	wantEqual(t, []uint64{target.Meta().Installed, target.Durable(), meta.Installed}, []uint64{9, 9, 0})
	wantEqual(t, len(crashfs.List(t, vfs.Default, target.stagingDir())), 0)
	if target.Size() < 1000*1000 {
		t.Errorf("the size is %d", target.Size())
	}
	check(t, source.Rebase(meta))
	target.restart()
	if !bytes.Equal(target.dump(), source.dump()) {
		t.Error("the states differ")
	}
}

// forge frames parts soundly, whether or not they make sense.
func forge(t *testing.T, parts ...*messages.DumpPart) []byte {
	var out bytes.Buffer
	frames, err := newFrameWriter(&out, messages.FirstLevel, model.Once)
	check(t, err)
	for _, part := range parts {
		check(t, frames.writePart(part))
	}
	check(t, frames.writeTrailer())
	return out.Bytes()
}

func TestBadDumpsAreRefused(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(rows{"a": "1", "b": "2"})
	good := s.dump()
	makesSense := func(_, row []byte) bool { return string(row) != "nonsense" }
	refuse := func(bad []byte, want string) {
		t.Helper()
		_, verifyErr := Verify(bytes.NewReader(bad), makesSense)
		_, stageErr := s.Stage(bytes.NewReader(bad), makesSense)
		for _, err := range []error{verifyErr, stageErr} {
			if err == nil || errors.Is(err, datadir.ErrCorrupt) || !strings.Contains(err.Error(), want) {
				t.Fatalf("error is %v, want a plain one that says %q", err, want)
			}
		}
	}
	for at := range good {
		refuse(good[:at], "truncated")
		for bit := range 8 {
			altered := bytes.Clone(good)
			altered[at] ^= 1 << bit
			refuse(altered, "backup")
		}
	}
	refuse([]byte("{}\n"), "not a Heliograph backup")
	refuse(binary.LittleEndian.AppendUint32([]byte(dumpMagic), messages.MaxLevel+1), "newer release")
	refuse(binary.LittleEndian.AppendUint32([]byte(dumpMagic), 0), "format 0")

	header := &messages.DumpPart{Meta: s.Meta()}
	row := func(key, value string) *messages.DumpPart {
		return &messages.DumpPart{Rows: []*messages.DumpRow{{Key: []byte(key), Value: []byte(value)}}}
	}
	refuse(forge(t, row("\x02a", "")), "not a header")
	refuse(forge(t, header, header), "out of place")
	refuse(forge(t, header, row("\x02b", ""), row("\x02a", "")), "out of order")
	refuse(forge(t, header, row("", "")), "out of order")
	refuse(forge(t, header, row("\x01a", "")), "cannot be decoded")
	refuse(forge(t, header, row("\xff", "")), "cannot be decoded")
	refuse(forge(t, header, row("\x02a", "nonsense")), "cannot be decoded")
	refuse(forge(t, &messages.DumpPart{Meta: &messages.StateMeta{Applied: new(messages.EntryID), Format: 2}}), "later format")
	refuse(forge(t, header, &messages.DumpPart{Rows: slices.Repeat([]*messages.DumpRow{{}}, pageBytes)}), "cannot be decoded")

	// Each frame is sound, but one has gone.
	const trailerBytes = frameHeaderBytes + 2 + 32
	empty := forge(t, header)
	refuse(slices.Concat(empty[:len(empty)-trailerBytes], good[len(good)-trailerBytes:]), "do not match")

	if _, err := Verify(bytes.NewReader(append(bytes.Clone(good), 0)), anyRow); err == nil {
		t.Error("trailing bytes were accepted")
	}
	wantEqual(t, len(s.failures), 0)
	wantEqual(t, len(crashfs.List(t, s.disk, s.stagingDir())), 0)
	wantEqual(t, s.dump(), good)
}

func TestBrokenWriterDoesNotFailTheStore(t *testing.T) {
	s := open(t, vfs.NewMem())
	dump, err := s.Dump()
	check(t, err)
	defer dump.Close()
	r, w := io.Pipe()
	check(t, r.Close())
	if err := dump.Stream(w, messages.MaxLevel, model.Once, nil); !errors.Is(err, io.ErrClosedPipe) || len(s.failures) > 0 {
		t.Errorf("Stream returned %v, with %d failures", err, len(s.failures))
	}
}

func TestLargeDumpsTakeLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	const frameCount, limit = 640, 40 << 20 // 160 MiB, which is three tables.
	t.Chdir(t.TempDir())
	s := open(t, vfs.Default)
	row := []byte(noise(newRNG(t), 1, pageBytes/16)["00000"])

	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	baseline, calls := liveBytes(), 0
	sample := func() {
		if calls++; calls%100 == 0 {
			if grown := liveBytes() - baseline; grown > limit {
				t.Errorf("the heap has grown by %d MiB", grown>>20)
			}
		}
	}
	generate := func(w io.Writer) error {
		frames, err := newFrameWriter(w, messages.MaxLevel, model.Once)
		err = errors.Join(err, frames.writePart(&messages.DumpPart{Meta: s.Meta()}))
		for i := uint32(0); i < frameCount*16; sample() {
			err = errors.Join(err, frames.writeFrame(model.Rows, func(next *frame, _ bool) (err error) {
				for ; next.bodyBytes() < pageBytes && err == nil; i++ {
					err = next.addRow(binary.BigEndian.AppendUint32(keyOf(""), i), row)
				}
				return err
			}))
		}
		return errors.Join(err, frames.writeTrailer())
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(generate(w)) }()
	staged, err := s.Stage(r, anyRow)
	check(t, err)
	check(t, s.Install(staged, staged.Summary().Meta))

	dump, err := s.Dump()
	check(t, err)
	defer dump.Close()
	back, out := io.Pipe()
	go func() {
		out.CloseWithError(dump.Stream(out, messages.MaxLevel, model.Once, func(uint64, uint32) { sample() }))
	}()
	summary, err := Verify(back, anyRow)
	check(t, err)
	wantEqual(t, summary, staged.Summary())
}
