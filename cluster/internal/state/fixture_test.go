package state

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// The first release of format 2 wrote this state. Every later one must open it, so it is never rewritten.
const unfinishedFixture = "../../testdata/formats/2/unfinished"

var newFixture = flag.Bool("new-fixture", false, "write the fixture, which must not exist")

func importStep(kind messages.Op_Kind, key string, revision int64) *messages.Write {
	op := &messages.Op{Kind: kind, Key: []byte(key), History: &messages.HistoryOp{Revision: revision, Created: revision, Writes: 1}}
	return &messages.Write{Tree: "imported", Mode: history, Ops: []*messages.Op{op}}
}

func TestUnfinishedWorkInFormat2CanBeFinished(t *testing.T) {
	if messages.LevelField(2) != roster.Level {
		t.Skip("it runs once, in format 2")
	}
	east, west := linkedPair(t)
	east.level, west.level, west.roster.Level = 2, 2, roster.Level
	east.write(start, in("t", put("a", "1"), put("b", "2")))
	if *newFixture {
		east.ship(west, 1)
		west.write(start, importStep(messages.Op_BEGIN_IMPORT, "", 9), importStep(messages.Op_IMPORT, "early", 5))
		check(t, west.Close())
		check(t, os.Mkdir(unfinishedFixture, 0o750))
		_, err := vfs.Clone(west.disk, vfs.Default, "state", filepath.Join(unfinishedFixture, "state"))
		check(t, err)
	}
	disk := vfs.NewMem()
	_, err := vfs.Clone(vfs.Default, disk, filepath.Join(unfinishedFixture, "state"), "state")
	check(t, err)
	west.State, west.sequence = open(t, disk).State, west.sequence+100

	rows, _ := west.countRows(spacePrepared)
	wantEqual(t, rows, 1)
	wantEqual(t, west.contents(lww), "")
	east.ship(west, everything)
	wantEqual(t, west.contents(lww), "a=1 b=2")

	wantEqual(t, west.outcome(importStep(messages.Op_IMPORT, "late", 7)).Code, messages.Code_OK)
	wantEqual(t, west.outcome(importStep(messages.Op_END_IMPORT, "", 0)).Revision, 9)
	page, err := west.ReadHistory(&messages.HistoryQuery{Tree: "imported", End: model.NoBound})
	if check(t, err); len(page.Entries) != 2 || string(page.Entries[0].Key) != "early" {
		t.Fatalf("the tree holds %v", page)
	}
}
