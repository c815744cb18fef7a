package state

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/messages"
)

func brief(key string, ttl uint64) *messages.Op {
	return &messages.Op{Key: []byte(key), Value: []byte("brief"), Ttl: ttl}
}

func TestAKeyExpiresAtItsDeadlineUnlessRewritten(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", brief("a", minute)), in("t", brief("renewed", minute), brief("kept", minute), brief("deleted", minute)))
	s.write(start, in("t", brief("renewed", 2*minute), put("kept", "for good"), del("deleted")))
	head := s.feedPage("t", 0).Head
	s.reseed()

	s.doChores(start + minute - 1)
	wantEqual(t, s.value("a"), "brief")
	s.doChores(start + minute)
	wantEqual(t, s.value("a"), "absent")
	wantEqual(t, s.feed("t", head), []*messages.Record{{Kind: messages.Record_EXPIRE, Key: []byte("a"), Time: start, Origin: incarnation}})
	wantEqual(t, s.Meta().NextExpiry, start+2*minute)

	s.doChores(start + 9*minute)
	wantEqual(t, s.story("t", head), "expire:a expire:renewed")
	wantEqual(t, s.value("kept"), "for good")
	listed, _ := s.countRows(spaceExpiry)
	wantEqual(t, []int{listed, int(s.Meta().NextExpiry)}, []int{0, 0})
}

func TestOneEntryExpiresOnlySoManyKeys(t *testing.T) {
	s, write := open(t, vfs.NewMem()), in("t")
	for i := range 2*maxExpiryRows + 1 {
		write.Ops = append(write.Ops, brief(fmt.Sprint(i), 1))
	}
	s.write(start, write)
	var left []int
	for s.Meta().NextExpiry != 0 && len(left) < 5 {
		s.doChores(start + minute)
		left = append(left, len(s.scan(&messages.KeyRange{Tree: "t"})))
	}
	wantEqual(t, left, []int{maxExpiryRows + 1, 1, 0})
}

func TestARangeIsDeletedInParts(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, noise(newRNG(t), maxRangeRows+12, 1), in("u", put("00001", "")))
	head := s.feedPage("t", 0).Head
	op := &messages.Op{Kind: messages.Op_DELETE_RANGE, Key: []byte("00001"), End: fmt.Appendf(nil, "%05d", maxRangeRows+11)}
	first := s.outcome(in("t", op))
	wantEqual(t, first.Deleted, maxRangeRows)
	op.Resume = first.Resume
	wantEqual(t, s.outcome(in("t", op)), &messages.WriteException{Deleted: 10})
	wantEqual(t, []int{len(s.scan(&messages.KeyRange{Tree: "t"})), len(s.scan(&messages.KeyRange{Tree: "u"}))}, []int{2, 1})
	wantEqual(t, len(s.feed("t", head)), maxRangeRows+10)
}

func TestLargeValuesAreRemovedAFewAtATime(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	const keys, valueBytes = 10, 1 << 20
	const perEntry = maxRangeBytes * readDiscount / valueBytes
	s := open(t, vfs.NewMem())
	fill := func() {
		for i := range keys {
			s.write(start, in("t", &messages.Op{Key: fmt.Append(nil, i), Value: make([]byte, valueBytes), Ttl: 1}))
		}
	}
	fill()
	wantEqual(t, s.outcome(drop("t", nil)).Deleted, perEntry)

	s = open(t, vfs.NewMem())
	fill()
	s.doChores(start + minute)
	wantEqual(t, len(s.feed("t", keys)), perEntry)
}

func drop(tree string, resume []byte) *messages.Write {
	return in(tree, &messages.Op{Kind: messages.Op_DROP_TREE, Resume: resume})
}

func (s *subject) listed(tree string) bool {
	names, err := s.TreeNames()
	check(s.t, err)
	return names[tree]
}

func TestADroppedTreeTakesAnyModeAndKeepsItsPositions(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", put("a", "1")))
	wantEqual(t, s.outcome(as(counter, add("b", 1))).Code, messages.Code_WRONG_MODE)
	wantEqual(t, s.outcome(drop("t", nil)), &messages.WriteException{Deleted: 1})
	wantEqual(t, s.listed("t"), false)
	wantEqual(t, s.outcome(as(counter, add("b", 1))).Counts, []int64{1})
	wantEqual(t, s.listed("t"), true)
	wantEqual(t, s.story("t", 0), "put:a delete:a put:b")
}

func TestAPutDuringADropKeepsTheTree(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, noise(newRNG(t), maxRangeRows+1, 1))
	resume := s.outcome(drop("t", nil)).Resume
	s.write(start, in("t", put("00000", "again")))
	wantEqual(t, s.outcome(drop("t", resume)), &messages.WriteException{Deleted: 1})
	wantEqual(t, s.listed("t"), true)
	wantEqual(t, s.value("00000"), "again")
}

func TestAForgottenTreesPositionsAreNotUsedAgain(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, in("t", put("old", "")), drop("t", nil))
	var churn []*messages.Write
	for i := range maxDroppedTrees {
		churn = append(churn, in(fmt.Sprint(i), put("k", "")), drop(fmt.Sprint(i), nil))
	}
	s.write(start, churn...)
	names, err := s.TreeNames()
	check(t, err)
	if _, known := names["t"]; known {
		t.Fatal("the tree's row is still there")
	}
	s.write(start, in("t", put("new", "")))
	wantEqual(t, s.feedPage("t", 1).Trimmed, true)
	wantEqual(t, s.story("t", 2), "put:new")
}
