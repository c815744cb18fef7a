//go:build linux || darwin

package torture

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// request is a get, a put or a delete. Each put has a value of its own, which so
// stands for its version too. The empty value stands for an absent key.
type request struct {
	key   string
	write bool
	value string
	// If conditional is set, a write requires the key to be as expected.
	conditional bool
	expected    entry
}

type entry struct{ value, version string }

type reply struct {
	value                    string
	conditionFailed, unknown bool
}

var keyModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		in, out := input.(request), output.(reply)
		switch {
		case !in.write:
			return out.value == state, state
		case in.conditional && in.expected.value != state:
			return out.conditionFailed || out.unknown, state
		default:
			return !out.conditionFailed, in.value
		}
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%+v: %+v", input, output) },
}

// call is a request as its client saw it.
type call struct {
	client       int
	began, ended int64
	request      request
	value        string
	err          error
}

// appendTo adds what the call says about its key, if anything, to a history.
func (c call) appendTo(ops []porcupine.Operation) []porcupine.Operation {
	out := reply{value: c.value, conditionFailed: errors.Is(c.err, kv.ErrConditionFailed), unknown: errors.Is(c.err, kv.ErrUnknownOutcome)}
	switch {
	case c.request.write && out.unknown:
		c.ended = math.MaxInt64 // It may take effect at any later time, or after all else, which is never.
	case c.err != nil && !out.conditionFailed && !errors.Is(c.err, kv.ErrNotFound):
		return ops // A refused write is left out, so any sign of it is a violation.
	}
	return append(ops, porcupine.Operation{ClientId: c.client, Input: c.request, Output: out, Call: c.began, Return: c.ended})
}

func TestModelTellsBadHistoriesFromGood(t *testing.T) {
	put := func(value string, err error) call { return call{request: request{write: true, value: value}, err: err} }
	swap := func(from, to string, err error) call {
		return call{request: request{write: true, value: to, conditional: true, expected: entry{value: from}}, err: err}
	}
	get := func(value string) call { return call{value: value} }
	// slow makes a call last until after all the others.
	slow := func(c call) call { c.ended = 1000; return c }
	absent := call{err: kv.ErrNotFound}

	for name, test := range map[string]struct {
		good  bool
		calls []call
	}{
		"puts, swaps and deletes":        {true, []call{absent, swap("", "a", nil), swap("a", "b", nil), swap("a", "c", kv.ErrConditionFailed), get("b"), put("", nil), absent}},
		"reads around a slow write":      {true, []call{put("a", nil), slow(put("b", nil)), get("a"), get("b")}},
		"an unknown write lands late":    {true, []call{put("a", kv.ErrUnknownOutcome), put("b", nil), get("b"), get("a")}},
		"an unknown write never lands":   {true, []call{put("a", nil), swap("a", "b", kv.ErrUnknownOutcome), get("a")}},
		"a failed read says nothing":     {true, []call{put("a", nil), {err: kv.ErrUnavailable}, {err: kv.ErrUnknownOutcome}, get("a")}},
		"a lost write":                   {false, []call{put("a", nil), absent}},
		"a stale read":                   {false, []call{put("a", nil), put("b", nil), get("a")}},
		"reads that go back":             {false, []call{put("a", nil), slow(put("b", nil)), get("b"), get("a")}},
		"a delete that is undone":        {false, []call{put("a", nil), put("", nil), get("a")}},
		"a refused write lands":          {false, []call{put("a", kv.ErrUnavailable), get("a")}},
		"an unknown write lands twice":   {false, []call{put("a", kv.ErrUnknownOutcome), get("a"), put("b", nil), get("a")}},
		"an unknown swap ignores its if": {false, []call{put("a", nil), swap("", "b", kv.ErrUnknownOutcome), get("b")}},
		"two swaps of one version":       {false, []call{put("a", nil), slow(swap("a", "b", nil)), swap("a", "c", nil)}},
		"a retry fails on its own write": {false, []call{swap("", "a", kv.ErrConditionFailed), get("a")}},
		"a true condition fails":         {false, []call{put("a", nil), swap("a", "b", kv.ErrConditionFailed)}},
	} {
		var ops []porcupine.Operation
		for i, c := range test.calls {
			c.began, c.ended = int64(2*i), max(c.ended, int64(2*i+1))
			ops = c.appendTo(ops)
		}
		if got := porcupine.CheckOperations(keyModel, ops); got != test.good {
			t.Errorf("%s: linearizable is %t", name, got)
		}
	}
}
