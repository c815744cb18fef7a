package sim

import (
	"math"
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestTheModelRefusesBadHistories(t *testing.T) {
	type call struct {
		request
		response
	}
	write := func(value string, known bool) call {
		return call{request{kind: put, value: value}, response{known: known}}
	}
	read := func(value string) call { return call{request{kind: get}, response{known: true, value: value}} }
	add := func(sum string) call { return call{request{kind: increment}, response{known: true, value: sum}} }
	swapped := call{request{kind: swap, expect: "a", value: "c"}, response{known: true}}

	for title, c := range map[string]struct {
		calls []call
		sound bool
	}{
		"a late write of unknown outcome": {[]call{write("a", false), write("b", true), read("b"), read("a")}, true},
		"a stale read":                    {[]call{write("a", true), write("b", true), read("a")}, false},
		"a swap":                          {[]call{write("a", true), swapped, read("c")}, true},
		"a swap of another value":         {[]call{write("b", true), swapped}, false},
		"two adds":                        {[]call{add("1"), add("2"), read("2")}, true},
		"an add that counts twice":        {[]call{add("1"), add("3")}, false},
	} {
		var history []porcupine.Operation
		for i, each := range c.calls {
			op := porcupine.Operation{Input: each.request, Output: each.response, Call: int64(2 * i), Return: math.MaxInt64}
			if each.known {
				op.Return = op.Call + 1
			}
			history = append(history, op)
		}
		if got := linearizable("", history); got != c.sound {
			t.Errorf("%s: linearizable is %v", title, got)
		}
	}
}
