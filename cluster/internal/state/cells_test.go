package state

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// as is a write to tree "t".
func as(mode messages.Mode, ops ...*messages.Op) *messages.Write {
	return &messages.Write{Tree: "t", Mode: mode, Ops: ops}
}

func add(key string, amount int64) *messages.Op {
	return &messages.Op{Kind: messages.Op_ADD, Key: []byte(key), Amount: amount}
}

func insert(key, member string) *messages.Op {
	return &messages.Op{Kind: messages.Op_INSERT, Key: []byte(key), Value: []byte(member)}
}

func remove(key, member string) *messages.Op {
	return &messages.Op{Kind: messages.Op_REMOVE, Key: []byte(key), Value: []byte(member)}
}

// contents tells all that tree "t" holds.
func (s *subject) contents(mode messages.Mode) string {
	s.t.Helper()
	var words []string
	for _, found := range s.scan(&messages.KeyRange{Tree: "t", Mode: mode}) {
		value := string(found.Value)
		switch mode {
		case counter:
			value = fmt.Sprint(found.Count)
		case register:
			value = fmt.Sprintf("%s", found.Values)
		}
		words = append(words, fmt.Sprintf("%s=%s", found.Key, value))
	}
	return strings.Join(words, " ")
}

func TestOpsTakeEffectInOrderInOneWriteOrMany(t *testing.T) {
	for want, write := range map[string]*messages.Write{
		"a=3 b=0":               as(counter, add("a", 5), del("a"), add("a", 4), add("a", -1), add("b", 0), add("c", 1), del("c")),
		"a=y b=z":               as(set, insert("a", "x"), insert("a", "y"), remove("a", "x"), insert("b", "x"), del("b"), insert("b", "z")),
		"a= a\x00=\x01 a\x01=x": as(set, insert("a\x01", "x"), insert("a\x00", "\x01"), insert("a", "\x00"), del("a"), insert("a", "")),
		"a=[2] b=[]":            as(register, put("a", "1"), put("a", "2"), put("b", ""), put("c", "1"), del("c")),
	} {
		together, apart := open(t, vfs.NewMem()), open(t, vfs.NewMem())
		together.write(start, write)
		for _, op := range write.Ops {
			apart.write(start, as(write.Mode, op))
		}
		apart.reseed()
		wantEqual(t, []string{together.contents(write.Mode), apart.contents(write.Mode)}, []string{want, want})
	}
}

func TestAnOverflowRefusesTheWholeWrite(t *testing.T) {
	s := open(t, vfs.NewMem())
	got := s.outcome(as(counter, add("max", math.MaxInt64-1), add("max", 1), add("min", math.MinInt64)))
	wantEqual(t, got.Counts, []int64{math.MaxInt64 - 1, math.MaxInt64, math.MinInt64})
	before, head := s.contents(counter), s.feedPage("t", 0).Head
	for _, op := range []*messages.Op{add("max", 1), add("min", -1)} {
		wantEqual(t, s.outcome(as(counter, add("other", 1), op)), &messages.WriteException{Code: messages.Code_OVERFLOW, Op: 1})
	}
	wantEqual(t, s.contents(counter), before)
	wantEqual(t, s.story("t", head), "")
}

func TestARepeatedAddCountsOnce(t *testing.T) {
	s := open(t, vfs.NewMem())
	write := as(counter, add("n", 5))
	write.IdempotencyKey = []byte("once")
	batch := s.nextBatch(as(counter, add("n", 1)), write)
	first, _ := s.send(start, batch)
	s.reseed()
	again, _ := s.send(start, batch)
	wantEqual(t, again, first)
	wantEqual(t, s.outcome(write).Counts, []int64{6})
	wantEqual(t, s.contents(counter), "n=6")
}

func TestASetTooLargeForOneWriteIsLeftWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	s, fill := open(t, vfs.NewMem()), as(set)
	for i := range maxSetDeleteRows + 1 {
		fill.Ops = append(fill.Ops, insert("k", fmt.Sprint(i)))
	}
	s.write(start, fill)
	wantEqual(t, s.outcome(as(set, del("k"))).Code, messages.Code_TOO_LARGE)
	wantEqual(t, len(s.scan(&messages.KeyRange{Tree: "t", Mode: set})), maxSetDeleteRows+1)
	s.write(start, as(set, remove("k", "0")), as(set, del("k")))
	wantEqual(t, s.contents(set), "")
}

func TestATreeRefusesAnotherMode(t *testing.T) {
	s := open(t, vfs.NewMem())
	s.write(start, as(set, insert("k", "m")))
	for _, write := range []*messages.Write{in("t", put("k", "")), in("t", del("k")), as(counter, add("k", 1)), as(register, put("k", ""))} {
		wantEqual(t, s.outcome(write), &messages.WriteException{Code: messages.Code_WRONG_MODE, Mode: set})
	}
	_, getErr := s.Get(&messages.ReadKey{Tree: "t", Key: []byte("k")})
	_, scanErr := s.Scan(&messages.KeyRange{Tree: "t", Mode: counter})
	if want := model.WrongMode(set); !errors.Is(getErr, want) || !errors.Is(scanErr, want) || len(s.failures) > 0 {
		t.Errorf("got %v and %v, with %d failures", getErr, scanErr, len(s.failures))
	}
}
