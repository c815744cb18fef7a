package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestATransactionMakesAllOfItsTreesOrNone(t *testing.T) {
	s := openAtLevel2(t)
	spread := func(prefix string, trees int) *messages.Write {
		write := new(messages.Write)
		for i := range trees {
			write.Trees = append(write.Trees, &messages.TreeRef{Name: fmt.Sprint(prefix, i)})
			write.Ops = append(write.Ops, &messages.Op{Key: []byte("k"), Tree: uint32(i)})
		}
		return write
	}
	wantEqual(t, s.outcome(spread("a", maxTrees-1)).Code, messages.Code_OK)
	wantEqual(t, s.outcome(spread("b", 2)).Code, messages.Code_TOO_MANY_TREES)
	wantEqual(t, s.countKeys("b0"), 0)
	wantEqual(t, s.outcome(spread("b", 1)).Code, messages.Code_OK)
}

func TestATransactionsTreesShareOneLimitOnDeletingSets(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large, and has one goroutine")
	}
	s, both := openAtLevel2(t), new(messages.Write)
	for i, name := range []string{"a", "b"} {
		fill := &messages.Write{Tree: name, Mode: set}
		for member := range maxSetDeleteRows/2 + 1 {
			fill.Ops = append(fill.Ops, insert("k", fmt.Sprint(member)))
		}
		s.write(start, fill)
		both.Trees = append(both.Trees, &messages.TreeRef{Name: name, Mode: set})
		both.Ops = append(both.Ops, &messages.Op{Kind: messages.Op_DELETE, Key: []byte("k"), Tree: uint32(i)})
	}
	wantEqual(t, s.outcome(both).Code, messages.Code_TOO_LARGE)
	s.write(start, &messages.Write{Tree: "a", Mode: set, Ops: []*messages.Op{remove("k", "0"), remove("k", "1")}})
	wantEqual(t, s.outcome(both).Code, messages.Code_OK)
	wantEqual(t, len(s.scan(&messages.KeyRange{Tree: "b", Mode: set})), 0)
}

// randomAtLevel2 keeps its leases few and short, so that its writes often meet.
func randomAtLevel2(rng *rand.Rand, leases []uint64) *messages.Write {
	key, lease := fmt.Sprint(rng.IntN(3)), leases[max(0, len(leases)-1-rng.IntN(3))]
	expiring := add(key, rng.Int64N(5)-2)
	expiring.Ttl, expiring.AtLeast, expiring.Tree = second, new(int64(0)), 1
	writes := []*messages.Write{
		in("", &messages.Op{Kind: messages.Op_GRANT, Ttl: 3 * second}), onLease(messages.Op_RENEW, lease), onLease(messages.Op_REVOKE, lease),
		in("t", leased(key, lease)), in("t", leased("lock", lease)), in("t", put(key, "plain")), in("t", del(key)), in("t", del("lock")),
		in("t", touch(key, second)), in("t", touch(key, 5*minute)), in("t", &messages.Op{Kind: messages.Op_DROP_TREE}),
		queueOp(messages.Op_WAIT, key, lease), queueOp(messages.Op_WAIT, key+"b", lease), queueOp(messages.Op_LEAVE, key, lease),
		{Trees: []*messages.TreeRef{{Name: "t"}, {Name: "n", Mode: counter}}, Ops: []*messages.Op{leased(key, lease), expiring}},
	}
	return writes[rng.IntN(len(writes))]
}

func TestLevel2DoesNotDependOnHowEntriesAreGroupedAndLeavesNothingBehind(t *testing.T) {
	rng, single, grouped := newRNG(t), openAtLevel2(t), openAtLevel2(t)
	var entries []*messages.Entry
	leases, term := []uint64{1}, uint64(2)
	for i := range uint64(600) {
		write := randomAtLevel2(rng, leases)
		entry := entryOf(t, i+1, &messages.Proposal{
			Stamp: start + i*second/10, Level: 2, Elapsed: second / 10, Chores: rng.IntN(3) == 0, Batches: []*messages.Batch{single.nextBatch(write)},
		})
		term += uint64(rng.IntN(41) / 40)
		entry.Term, entries = term, append(entries, entry)
		results, err := single.Apply([]*messages.Entry{entry}, roster)
		if check(t, err); write.Ops[0].Kind == messages.Op_GRANT {
			leases = append(leases, messages.LeaseID(results[0].Results[0].FirstTime, incarnation))
		}
	}
	for len(entries) > 0 {
		n := min(len(entries), 1+rng.IntN(40))
		_, err := grouped.Apply(entries[:n], roster)
		if check(t, err); rng.IntN(4) == 0 {
			grouped.restart()
		}
		entries = entries[n:]
	}
	wantEqual(t, bytes.Equal(single.dump(), grouped.dump()), true)
	single.pass(term, minute)
	single.wantNoRowsOfLeases()
	wantEqual(t, single.applier.trees["t"].Leased+single.applier.trees["t"].Queues, 0)
}
