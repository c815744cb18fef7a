package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// dumpWith returns a dump of one row, with a meta.
func dumpWith(t *testing.T, meta *messages.StateMeta) *Dump {
	s := open(t, vfs.NewMem())
	s.write(rows{"k": "v"})
	meta.Applied = &messages.EntryID{Index: 1}
	check(t, s.Rebase(meta))
	dump, err := s.Dump()
	check(t, err)
	t.Cleanup(dump.Close)
	return dump
}

func streamed(t *testing.T, dump *Dump, format uint32) []byte {
	var out bytes.Buffer
	check(t, dump.Stream(&out, format, model.Once, nil))
	return out.Bytes()
}

func TestADumpHasTheFormatAskedFor(t *testing.T) {
	raised := &messages.Membership{Site: "east", Level: 2, AsFounded: true}
	dump := dumpWith(t, &messages.StateMeta{Membership: raised})
	for format, want := range map[uint32]*messages.Membership{1: {Site: "east"}, 2: raised} {
		stream := streamed(t, dump, format)
		wantEqual(t, binary.LittleEndian.Uint32(stream[len(dumpMagic):]), format)
		summary, err := Verify(bytes.NewReader(stream), anyRow)
		check(t, err)
		wantEqual(t, summary.Format, format)
		wantEqual(t, summary.Meta.Membership, want)

		target := open(t, vfs.NewMem())
		check(t, target.installDump(stream))
		wantEqual(t, target.value("k"), "v")
	}
	neverRaised := dumpWith(t, &messages.StateMeta{Membership: &messages.Membership{Site: "east"}})
	wantEqual(t, streamed(t, dump, 1), streamed(t, neverRaised, 1))
	wantEqual(t, dump.Meta().Membership, raised)
}

func TestADumpRefusesAFormatBeforeAnyByte(t *testing.T) {
	dump := dumpWith(t, &messages.StateMeta{Format: 2})
	for format, want := range map[uint32]error{0: model.ErrInvalid, 1: model.ErrNeedsUpgrade, messages.MaxLevel + 1: model.ErrInvalid} {
		var out bytes.Buffer
		if err := dump.Stream(&out, format, model.Once, nil); !errors.Is(err, want) || out.Len() > 0 {
			t.Errorf("format %d gave %v, after %d bytes", format, err, out.Len())
		}
	}
	summary, err := Verify(bytes.NewReader(streamed(t, dump, 2)), anyRow)
	check(t, err)
	wantEqual(t, summary.Meta.Format, 2)
}
