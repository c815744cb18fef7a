package sim

import (
	"cmp"
	"math"
	"strconv"

	"github.com/anishathalye/porcupine"

	"github.com/heliograph-kv/heliograph/messages"
)

// Each site has two trees that no link ships, whose calls must be linearizable.
const (
	localValues   = secret + "local-values"
	localCounters = secret + "local-counters"
	tally         = secret + "tally"
)

var localKeys = []string{secret + "x", secret + "y", tally}

type kind int

const (
	get kind = iota
	put
	swap
	remove
	increment
)

type request struct {
	kind               kind
	key, value, expect string
}

type response struct {
	known, failed bool
	value         string
}

type history []*porcupine.Operation

// begin records a call, which until it ends may take effect at any later time.
func (h *history) begin(c *client, r request) *porcupine.Operation {
	op := &porcupine.Operation{ClientId: c.number, Input: r, Output: response{}, Call: int64(c.next()), Return: math.MaxInt64}
	*h = append(*h, op)
	return op
}

func (*history) end(c *client, op *porcupine.Operation, r response) {
	op.Output, op.Return = r, int64(c.next())
}

func (s *volatileState) localValue(key string) string {
	if key != tally {
		return string(must(s.Get(&messages.ReadKey{Tree: localValues, Key: []byte(key)})).GetValue())
	}
	if found := must(s.Get(&messages.ReadKey{Tree: localCounters, Key: []byte(key), Mode: counter})); found != nil {
		return strconv.FormatInt(found.Count, 10)
	}
	return ""
}

func (c *client) writeLocal() {
	r := request{kind: pick(c.world, put, put, swap, swap, remove), key: pick(c.world, localKeys...), value: c.freshValue()}
	op := &messages.Op{Key: []byte(r.key), Value: []byte(r.value)}
	write := &messages.Write{Tree: localValues, Ops: []*messages.Op{op}}
	switch {
	case r.key == tally:
		r.kind, op.Kind, op.Amount, op.Value = increment, messages.Op_ADD, 1, nil
		write.Tree, write.Mode = localCounters, counter
	case r.kind == remove:
		r.value, op.Kind, op.Value = "", messages.Op_DELETE, nil
	case r.kind == swap && c.seen[r.key] == "":
		op.IfAbsent = true
	case r.kind == swap:
		r.expect = c.seen[r.key]
		op.IfValue = []byte(r.expect)
	}
	call := c.history.begin(c, r)
	c.write(write, func(result *messages.BatchResult) {
		if result == nil {
			return
		}
		answer := response{known: true}
		for _, e := range result.Exceptions {
			if answer.failed = e.Code != messages.Code_OK; len(e.Counts) > 0 {
				answer.value = strconv.FormatInt(e.Counts[0], 10)
			}
		}
		c.seen[r.key] = r.value
		c.history.end(c, call, answer)
	})
}

// step is one key, as a program with no other would see it.
func step(state, input, output any) (bool, any) {
	value, r, answer := state.(string), input.(request), output.(response)
	switch r.kind {
	case get:
		return answer.value == value, value
	case increment:
		next := strconv.Itoa(must(strconv.Atoi(cmp.Or(value, "0"))) + 1)
		return !answer.known || answer.value == next, next
	case swap:
		if value != r.expect {
			return !answer.known || answer.failed, value
		}
	}
	return !answer.failed, r.value
}

func linearizable(initial string, calls []porcupine.Operation) bool {
	return porcupine.CheckOperations(porcupine.Model{Init: func() any { return initial }, Step: step}, calls)
}

func (s *site) checkHistory() {
	for _, key := range localKeys {
		var calls []porcupine.Operation
		for _, op := range s.history {
			if r := op.Input.(request); r.key == key && (r.kind != get || op.Output.(response).known) {
				calls = append(calls, *op)
			}
		}
		if !linearizable(s.backup.local[key], calls) {
			s.fail("the calls on key %s at %s are not linearizable", key, s.name)
		}
	}
}
