package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// randomLog returns entries from index 1 with much contention, many retries and
// a clock that jumps both ways.
func randomLog(t testing.TB, rng *rand.Rand, length int) []*messages.Entry {
	var entries []*messages.Entry
	var sent []*messages.Batch
	now := start
	for index := uint64(1); index <= uint64(length); index++ {
		if rng.IntN(15) == 0 {
			entries = append(entries, &messages.Entry{Index: index, Term: 2})
			continue
		}
		after := now - minute
		switch rng.IntN(25) {
		case 0:
			now += 30 * minute
		case 1, 2:
			now += epochNanos - now%epochNanos - 2 // A batch will straddle the edge.
		default:
			now += rng.Uint64N(3*minute) - minute
		}
		var batches []*messages.Batch
		for range 1 + rng.IntN(3) {
			batch := &messages.Batch{Lane: rng.Uint64N(8), Sequence: uint64(len(sent)), After: after}
			for range rng.IntN(5) {
				batch.Writes = append(batch.Writes, randomWrite(rng))
			}
			if rng.IntN(40) == 0 {
				batch = &messages.Batch{LinkStep: linkChange("west", rng.IntN(3) > 0)}
			}
			if len(sent) > 0 && rng.IntN(3) == 0 {
				batch = sent[len(sent)-1-rng.IntN(min(len(sent), 1<<rng.IntN(7)))]
			}
			sent, batches = append(sent, batch), append(batches, batch)
		}
		entries = append(entries, entryOf(t, index, &messages.Proposal{Level: roster.Level, Stamp: now, Batches: batches, FeedBytes: 4 << 10, Chores: rng.IntN(4) == 0}))
	}
	return entries
}

// randomWrite mostly gives a tree its usual mode, so that drops can change it.
func randomWrite(rng *rand.Rand) *messages.Write {
	tree := rng.IntN(5)
	write := &messages.Write{Tree: string("tcsru"[tree]), Mode: messages.Mode(tree % 4)}
	switch rng.IntN(30) {
	case 0:
		return in(write.Tree, &messages.Op{Kind: messages.Op_DROP_TREE})
	case 1:
		return in(write.Tree, &messages.Op{Kind: messages.Op_DELETE_RANGE, Key: []byte("1"), End: []byte("3")})
	case 2:
		write.Mode = messages.Mode(rng.IntN(4))
	}
	for range 1 + rng.IntN(2) {
		op := randomOp(rng, write.Mode)
		if write.Mode == lww {
			op.IfAbsent, op.IfPresent = rng.IntN(12) == 0, rng.IntN(12) == 0
		}
		write.Ops = append(write.Ops, op)
	}
	if rng.IntN(6) == 0 {
		write.IdempotencyKey = []byte{byte(rng.IntN(4))}
	}
	return write
}

func randomOp(rng *rand.Rand, mode messages.Mode) *messages.Op {
	op, kinds := put(fmt.Sprint(rng.IntN(4)), fmt.Sprint(rng.IntN(2))), model.OpsOf(mode)
	// The logs are also applied at level 1.
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind messages.Op_Kind) bool { return operations[kind].level > messages.FirstLevel })
	switch op.Kind = kinds[rng.IntN(len(kinds)+1)%len(kinds)]; {
	case op.Kind == messages.Op_ADD:
		op.Value, op.Amount = nil, rng.Int64N(10)-3
	case op.Kind == messages.Op_PUT && mode == lww:
		op.Ttl = rng.Uint64N(3) * minute
	}
	return op
}
