package state

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestADumpIsCountedAndInstalled(t *testing.T) {
	source := open(t, vfs.NewMem())
	source.write(start, noise(newRNG(t), 1000, 1000), in("u", put("key", "value")))
	dump := source.dump()
	summary, err := Verify(bytes.NewReader(dump))
	check(t, err)
	wantEqual(t, summary, Summary{
		store.Summary{Format: messages.MaxLevel, Meta: source.Meta(), Checksum: dump[len(dump)-32:]},
		Totals{Trees: 2, Keys: 1001, Bytes: 1005*1000 + 8},
	})

	target := open(t, vfs.NewMem())
	target.write(start, in("t", put("stale", "1")), &messages.Write{Tree: "gone", Mode: counter, Ops: []*messages.Op{add("k", 1)}})
	staged, err := target.Stage(bytes.NewReader(dump))
	check(t, err)
	wantEqual(t, staged.Summary(), summary)
	wantEqual(t, target.value("stale"), "1")
	check(t, target.Install(staged, summary.Meta))
	wantEqual(t, target.value("stale"), "absent")

	// The applier has forgotten the old trees too, so the name is free for another mode.
	target.sequence = source.sequence
	wantEqual(t, target.outcome(in("gone", put("k", "1"))), new(messages.WriteException))
	wantEqual(t, target.story("gone", 0), "put:k")
}

func TestADumpWithARowThatCannotBeReadIsRefused(t *testing.T) {
	for key, row := range map[string]string{
		"\x7f": "", "\x15\x01tk": "", "\x1f\x01tk": "\xff", "\x14\x01tk": "\xff", "\x10\x09t": "", "\x10\x01tk": "\xff", "\x13\x01tk": "\xff", "\x02t": "\xff", "\x03": "", "\x04": "\xff",
	} {
		source, target := open(t, vfs.NewMem()), open(t, vfs.NewMem())
		check(t, source.store.Write(store.BatchOptions{}, func(batch store.Batch) (*messages.StateMeta, error) {
			return source.Meta(), batch.Set([]byte(key), []byte(row))
		}))
		_, verifyErr := Verify(bytes.NewReader(source.dump()))
		_, stageErr := target.Stage(bytes.NewReader(source.dump()))
		for _, err := range []error{verifyErr, stageErr} {
			if err == nil || errors.Is(err, datadir.ErrCorrupt) || !strings.Contains(err.Error(), "cannot be decoded") {
				t.Errorf("the row %q gave %v", key, err)
			}
		}
		wantEqual(t, len(target.failures), 0)
	}
}
