package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// laterOp is of a kind that release 1 does not have.
var laterOp = &messages.Op{Kind: 99, Key: []byte("k")}

func TestAnEntryOfAnUnknownLevelIsRefused(t *testing.T) {
	s := open(t, vfs.NewMem())
	before := s.dump()
	known := newEntry(t, 1, start, s.nextBatch(in("t", put("k", "1"))))
	_, err := s.Apply([]*messages.Entry{known, entryOf(t, 2, &messages.Proposal{Stamp: start, Level: messages.MaxLevel + 1})}, roster)
	if !errors.Is(err, model.ErrNeedsUpgrade) || !strings.Contains(err.Error(), "entry 2 is of level") {
		t.Errorf("Apply returned %v", err)
	}
	wantEqual(t, s.dump(), before)
	wantEqual(t, len(s.failures), 0)
}

func TestTheFormatRisesOnlyWithALaterBatchAtALaterLevel(t *testing.T) {
	s := open(t, vfs.NewMem())
	for _, step := range []struct {
		level  uint32
		op     *messages.Op
		format uint32
	}{
		{0, laterOp, 0},
		{1, laterOp, 0},
		{2, put("k", "1"), 0},
		{2, laterOp, 2},
		{2, put("k", "2"), 2},
		{1, put("k", "3"), 2},
	} {
		s.level = step.level
		s.write(start, in("t", step.op))
		wantEqual(t, s.Meta().Format, step.format)
		s.restart()
	}
	s.reseed()
	wantEqual(t, s.Meta().Format, 2)
}

func TestOnlyLevel1TellsAnEmptyCursorFromNone(t *testing.T) {
	for level, want := range map[uint32]messages.Code{1: messages.Code_WRONG_CURSOR, 2: messages.Code_OK} {
		east, west := linkedPair(t)
		west.level = level
		east.write(start, in("t", put("k", "1")))
		d := east.shipment(west, everything)
		d.Before = new(messages.Cursor)
		wantEqual(t, west.receive(east, d), want)
		d.Before = &messages.Cursor{Incarnation: incarnation, Position: 7}
		wantEqual(t, west.receive(east, d), messages.Code_WRONG_CURSOR)
	}
}

// Some of these come from package model, where a change would look harmless.
func TestLevel1KeepsItsLimits(t *testing.T) {
	wantEqual(t,
		[]int{maxTrees, maxTreeRows, maxDroppedTrees, maxLinks, maxDictionaries, maxPreparedBytes, readDiscount, feedGenerations},
		[]int{10_000, 20_000, 1000, 64, 256, 32 << 20, 16, 8})
	wantEqual(t,
		[][2]int{{maxSetDeleteRows, maxSetDeleteBytes}, {maxRangeRows, maxRangeBytes}, {maxExpiryRows, maxExpiryBytes}, {maxCollectRows, maxCollectBytes}},
		[][2]int{{10_000, 4 << 20}, {2048, 512 << 10}, {128, 512 << 10}, {1024, 1 << 20}})
	wantEqual(t, time.Duration(epochNanos), 10*time.Minute)
}

// Whoever adds a kind of op or a mode learns here what is still missing.
func TestTheTablesAgreeWithTheSchemaAndTheModel(t *testing.T) {
	wantEqual(t, []int{len(operations), len(modes)}, []int{len(messages.Op_Kind_name), int(history)})
	wantEqual(t, len(messages.Mode_name), int(history)+1)
	for m := range messages.Mode(len(modes)) {
		for kind := range messages.Op_Kind(len(operations)) {
			op := &messages.Op{Kind: kind}
			batch := &messages.Batch{Writes: []*messages.Write{as(m, op)}}
			wantEqual(t, max(modeOf(m).level, operationOf(op).level), batch.Level())
			if operationOf(op).onTree != nil {
				continue
			}
			s := open(t, vfs.NewMem())
			s.level = messages.MaxLevel
			if invalid := s.outcome(as(m, op)).Code == messages.Code_INVALID; invalid == slices.Contains(model.OpsOf(m), kind) {
				t.Errorf("%v in a tree of %v: invalid is %v", kind, m, invalid)
			}
			check(t, s.Close())
		}
	}
}

func TestApplyingKeepsEveryFieldOfTheMetaAndSharesTheRoster(t *testing.T) {
	meta := &messages.StateMeta{Applied: &messages.EntryID{Index: 1}, FeedSizes: []uint64{1}, Drained: true, Format: 2}
	fields := meta.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); !field.IsList() && (field.Kind() == protoreflect.Uint64Kind || field.Kind() == protoreflect.Fixed64Kind) {
			meta.ProtoReflect().Set(field, protoreflect.ValueOfUint64(1))
		}
	}
	meta.ProtoReflect().SetUnknown([]byte("\xf8\x07\x01"))
	s := open(t, vfs.NewMem())
	check(t, s.Install(nil, meta))
	_, err := s.Apply([]*messages.Entry{{Index: 2}}, roster)
	check(t, err)
	published := s.Meta()
	meta.Applied.Index, meta.Membership = 2, roster
	wantEqual(t, published, meta)

	s.step(&messages.LinkStep{Step: &messages.LinkStep_Change{Change: &messages.LinkChange{Change: &messages.LinkChange_Drain{}}}})
	s.write(start, in("t", put("k", "1")))
	if !proto.Equal(published, meta) || s.Meta().Membership != roster {
		t.Errorf("a later entry changed a reader's meta, or copied the roster: %v", published)
	}
}

// They differ in how they list the keys that are to expire.
func TestBothLevelsGiveTheSameValuesAndFeedForRelease1sOps(t *testing.T) {
	entries := randomLog(t, newRNG(t), 200)
	applyAt := func(level uint32) (results []*messages.ProposalResult, rows []string) {
		var err error
		for _, entry := range entries {
			if len(entry.Data) > 0 {
				// Protobuf merges messages that follow each other.
				entry.Data, err = proto.MarshalOptions{}.MarshalAppend(entry.Data, &messages.Proposal{Level: level})
				check(t, err)
			}
		}
		s := open(t, vfs.NewMem())
		results, err = s.Apply(entries, roster)
		check(t, err)
		_, err = store.Verify(bytes.NewReader(s.dump()), func(key, row []byte) bool {
			if key[0] != spaceExpiry && key[0] != spaceTrees {
				rows = append(rows, string(key)+string(row))
			}
			return true
		})
		check(t, err)
		return results, rows
	}
	wantResults, wantRows := applyAt(1)
	results, rows := applyAt(2)
	wantEqual(t, results, wantResults)
	wantEqual(t, rows, wantRows)
}
