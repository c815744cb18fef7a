package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heliograph-kv/heliograph/messages"
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestApplyStampsAndCounts(t *testing.T) {
	s := open(t, vfs.NewMem())
	wantEqual(t, s.Meta(), &messages.StateMeta{Applied: &messages.EntryID{}})
	failing := &messages.Op{Key: []byte("b"), IfPresent: true}
	results, err := s.Apply([]*messages.Entry{
		{Index: 1, Term: 1, ChangesMembership: true, Data: []byte("not a proposal")},
		newEntry(t, 2, start, s.nextBatch(in("t", put("a", "1")), in("t", failing), in("t", put("c", "")))),
		newEntry(t, 3, start-minute, s.nextBatch(in("t", put("a", "2"), del("a"), put("d", "3"), put("d", "4")))),
		{Index: 4, Term: 3},
	}, roster)
	check(t, err)

	ok := []messages.Code{messages.Code_OK}
	wantEqual(t, results, []*messages.ProposalResult{
		{Term: 2, Index: 2, Id: 102, Codes: ok, Results: []*messages.BatchResult{{
			FirstTime: start, Writer: incarnation,
			Exceptions: []*messages.WriteException{{Write: 1, Code: messages.Code_CONDITION_FAILED}},
		}}},
		{Term: 2, Index: 3, Id: 103, Codes: ok, Results: []*messages.BatchResult{{FirstTime: start + 3, Writer: incarnation}}},
	})
	s.restart()
	wantEqual(t, s.Meta(), &messages.StateMeta{
		Applied: &messages.EntryID{Index: 4, Term: 3}, Membership: roster, Clock: start + 3, Writes: 4,
		FeedSizes: s.Meta().FeedSizes,
	})
	wantEqual(t, s.scan(&messages.KeyRange{Tree: "t"}), []*messages.KeyValue{
		{Key: []byte("c"), Time: start + 2, Writer: incarnation},
		{Key: []byte("d"), Value: []byte("4"), Time: start + 3, Writer: incarnation},
	})
}

func TestApplyRefusesWhatCannotFollow(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", put("a", "1")))
	before := s.dump()
	for _, entries := range [][]*messages.Entry{{{Index: 1}}, {{Index: 3}}, {{Index: 2}, {Index: 3, Data: []byte{0xff}}}} {
		if _, err := s.Apply(entries, nil); err == nil {
			t.Errorf("%v was applied", entries)
		}
	}
	wantEqual(t, s.dump(), before)
}

func TestConditions(t *testing.T) {
	current := &messages.Version{Time: start, Writer: incarnation}
	for title, c := range map[string]struct {
		op   *messages.Op
		want messages.Code
	}{
		"version":            {&messages.Op{Key: []byte("old"), IfVersion: current}, messages.Code_OK},
		"other time":         {&messages.Op{Key: []byte("old"), IfVersion: &messages.Version{Time: 1, Writer: incarnation}}, messages.Code_CONDITION_FAILED},
		"other writer":       {&messages.Op{Key: []byte("old"), IfVersion: &messages.Version{Time: start}}, messages.Code_CONDITION_FAILED},
		"version of nothing": {&messages.Op{Key: []byte("none"), IfVersion: &messages.Version{}}, messages.Code_CONDITION_FAILED},
		"absent":             {&messages.Op{Key: []byte("none"), IfAbsent: true}, messages.Code_OK},
		"not absent":         {&messages.Op{Key: []byte("old"), IfAbsent: true}, messages.Code_CONDITION_FAILED},
		"present":            {&messages.Op{Kind: messages.Op_CHECK, Key: []byte("old"), IfPresent: true}, messages.Code_OK},
		"own put is unseen":  {&messages.Op{Kind: messages.Op_CHECK, Key: []byte("new"), IfPresent: true}, messages.Code_CONDITION_FAILED},
		"unknown kind":       {&messages.Op{Kind: 99, Key: []byte("old")}, messages.Code_INVALID},
	} {
		t.Run(title, func(t *testing.T) {
			s := open(t, vfs.NewMem())
			got := s.write(start, in("t", put("old", "1")), in("t", put("new", "2"), c.op)).Exceptions
			if c.want == messages.Code_OK {
				wantEqual(t, len(got), 0)
				wantEqual(t, s.value("new"), "2")
				return
			}
			wantEqual(t, got, []*messages.WriteException{{Write: 1, Code: c.want, Op: 1}})
			wantEqual(t, s.value("new")+s.value("old"), "absent1")
		})
	}
}

func TestTreeLimit(t *testing.T) {
	skipIfShort(t)
	s := open(t, vfs.NewMem())
	writes := []*messages.Write{in("deleted-from", del("k")), in("failed", &messages.Op{IfPresent: true})}
	for i := range maxTrees {
		writes = append(writes, in(fmt.Sprintf("%05d", i), put("k", "")))
	}
	wantEqual(t, len(s.write(start, writes...).Exceptions), 1)
	s.reseed()
	got := s.write(start, in("00007", put("k", "")), in("t", del("k")), in("t", put("k", "")))
	wantEqual(t, got.Exceptions, []*messages.WriteException{{Write: 2, Code: messages.Code_TOO_MANY_TREES}})
	trees, err := s.Trees()
	check(t, err)
	if len(trees) != maxTrees || trees[7].Name != "00007" || s.value("k") != "absent" {
		t.Errorf("%d trees, the eighth being %v", len(trees), trees[7])
	}
}

func TestOutcomeDependsOnEntriesAlone(t *testing.T) {
	skipIfShort(t)
	rng := newRNG(t)
	entries := randomLog(t, rng, 600)
	run := func(groupSize func() int, between func(*subject)) ([]*messages.ProposalResult, []byte) {
		s := open(t, vfs.NewMem())
		var all []*messages.ProposalResult
		for rest := entries; len(rest) > 0; {
			n := min(groupSize(), len(rest))
			results, err := s.Apply(rest[:n], roster)
			check(t, err)
			all, rest = append(all, results...), rest[n:]
			between(s)
		}
		meta := proto.CloneOf(s.Meta())
		check(t, s.Rebase(meta)) // Evens out Installed.
		return all, s.dump()
	}
	wantResults, wantDump := run(func() int { return 1 }, func(*subject) {})
	codes := map[messages.Code]bool{}
	for _, result := range wantResults {
		for i, code := range result.Codes {
			codes[code] = true
			for _, exception := range result.Results[i].Exceptions {
				codes[exception.Code] = true
			}
		}
	}
	if len(codes) < 6 {
		t.Errorf("the log reached only %v", codes)
	}

	some := func() int { return 1 + rng.IntN(30) }
	for title, c := range map[string]struct {
		groupSize func() int
		between   func(*subject)
	}{
		"at once":   {func() int { return len(entries) }, func(*subject) {}},
		"in groups": {some, func(*subject) {}},
		"uncached":  {func() int { return 1 }, func(s *subject) { s.applier.lanes.bytes += maxLaneCacheBytes }},
		"restarted": {some, (*subject).restart},
		"reseeded":  {some, (*subject).reseed},
	} {
		results, dump := run(c.groupSize, c.between)
		for i := range results {
			if !proto.Equal(results[i], wantResults[i]) {
				t.Fatalf("%s: got %v, want %v", title, results[i], wantResults[i])
			}
		}
		if !bytes.Equal(dump, wantDump) {
			t.Errorf("%s: the state differs", title)
		}
	}
}

func TestLargestWrite(t *testing.T) {
	s := open(t, vfs.NewMem())
	value := strings.Repeat("v", 1<<20)
	s.write(start, in("t", put("a", value), put("b", value), put("c", value), put("d", value)))
	s.restart()
	s.reseed()
	if got := s.scan(&messages.KeyRange{Tree: "t"}); len(got) != 4 || string(got[3].Value) != value {
		t.Errorf("%d keys came back", len(got))
	}
}

// BenchmarkApply puts batches of 128 random 16-byte keys with 256-byte values.
func BenchmarkApply(b *testing.B) {
	s, err := Open(Options{FS: vfs.Default, Dir: b.TempDir(), CacheBytes: 96 << 20})
	check(b, err)
	defer s.Close()
	batch := &messages.Batch{Lane: 1}
	for _, op := range noise(newRNG(b), 128, 256).Ops {
		op.Key = make([]byte, 16)
		batch.Writes = append(batch.Writes, in("t", op))
	}
	b.ReportAllocs()
	for b.Loop() {
		batch.Sequence++
		for _, write := range batch.Writes {
			binary.BigEndian.PutUint64(write.Ops[0].Key, rand.Uint64())
		}
		_, err := s.Apply([]*messages.Entry{newEntry(b, batch.Sequence, start, batch)}, roster)
		check(b, err)
	}
	b.ReportMetric(float64(128*b.N)/b.Elapsed().Seconds(), "puts/s")
}
