package model

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestUnitedSpansHaveTheKeysOfEach(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 'b', 0xff}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		var spans []Span
		for range rapid.IntRange(1, 5).Draw(t, "count") {
			span := SpanOf(keys.Draw(t, "key"), rapid.OneOf(keys, rapid.Just([]byte{})).Draw(t, "end"))
			if span.Has(span.Start) {
				spans = append(spans, span)
			}
		}
		united, key := Unite(slices.Clone(spans)), keys.Draw(t, "probe")
		want := slices.ContainsFunc(spans, func(span Span) bool { return span.Has(key) })
		if united.Has(key) != want || (want && !bytes.HasPrefix(key, united.Prefix())) {
			t.Fatalf("%q became %q, with the prefix %q; is %q in them: %v", spans, united, united.Prefix(), key, want)
		}
		var oneByOne Spans
		for _, span := range spans {
			oneByOne = oneByOne.With(span)
		}
		if fmt.Sprintf("%q", oneByOne) != fmt.Sprintf("%q", united) {
			t.Fatalf("%q became %q one by one, and %q at once", spans, oneByOne, united)
		}
	})
}

func TestABranchMustFitItsWrite(t *testing.T) {
	branch := func(compares, thens, elses uint32) *messages.Op {
		return &messages.Op{Kind: messages.Op_BRANCH, History: &messages.HistoryOp{Compares: compares, ThenOps: thens, ElseOps: elses}}
	}
	put, compare := &messages.Op{Key: []byte("k")}, &messages.Op{Kind: messages.Op_COMPARE, Key: []byte("k")}
	for title, ops := range map[string][]*messages.Op{
		"too long":               {branch(1, 1, 1), compare, put},
		"overflowing":            {branch(1<<32-1, 1<<32-1, 2)},
		"a put among compares":   {branch(1, 0, 0), put},
		"a compare by itself":    {compare},
		"beyond its own branch":  {branch(0, 1, 1), branch(0, 1, 0), put},
		"a compaction in a part": {branch(0, 1, 0), {Kind: messages.Op_COMPACT}},
	} {
		if err := ValidateWrite(&messages.Write{Tree: "t", Mode: messages.Mode_MODE_HISTORY, Ops: ops}); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", title, err)
		}
	}
}
