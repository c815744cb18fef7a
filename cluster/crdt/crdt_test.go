package crdt_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/heliograph-kv/heliograph/cluster/crdt"
	"github.com/heliograph-kv/heliograph/messages"
)

// anyRow draws from so few times and contents that ties are common.
var anyRow = rapid.Custom(func(t *rapid.T) crdt.Row {
	small := rapid.Uint64Range(0, 3)
	var row crdt.Row
	for range small.Draw(t, "cells") {
		row = row.Merge(crdt.Row{&messages.Cell{
			Writer: small.Draw(t, "writer"), PutTime: small.Draw(t, "put"), CutTime: small.Draw(t, "cut"),
			PutTotal: int64(small.Draw(t, "put total")), CutTotal: int64(small.Draw(t, "cut total")),
			Value: []byte{byte(small.Draw(t, "value"))},
		}})
	}
	return row
})

func equal(a, b crdt.Row) bool { return len(a.Since(b)) == 0 && len(b.Since(a)) == 0 }

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := anyRow.Draw(t, "a"), anyRow.Draw(t, "b"), anyRow.Draw(t, "c")
		switch ab := a.Merge(b); {
		case !equal(ab, b.Merge(a)):
			t.Fatal("not commutative")
		case !equal(ab.Merge(c), a.Merge(b.Merge(c))):
			t.Fatal("not associative")
		case !equal(ab.Merge(b), ab) || !equal(a.Merge(a), a):
			t.Fatal("not idempotent")
		case !equal(a.Merge(ab.Since(a)), ab):
			t.Fatal("the delta does not carry the change")
		}
	})
}

// Sites add and delete, and hear of each other's deltas late, twice or out of order.
func TestCounterIsWorthTheAddsThatNoDeleteSaw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type add struct {
			writer, time uint64
			amount       int64
			deleted      bool
		}
		var sites [3]crdt.Row
		var deltas []crdt.Row
		var adds []add
		for now := uint64(10); now < 400; now += 10 {
			site := rapid.IntRange(0, 2).Draw(t, "site")
			before := sites[site]
			switch action := rapid.IntRange(0, 4).Draw(t, "action"); {
			case action == 0:
				sites[site] = before.Cut()
				for _, cell := range before {
					for i := range adds {
						adds[i].deleted = adds[i].deleted || (adds[i].writer == cell.Writer && adds[i].time <= cell.PutTime)
					}
				}
			case action < 3 || len(deltas) == 0:
				adds = append(adds, add{writer: uint64(site), time: now, amount: rapid.Int64Range(-9, 9).Draw(t, "amount")})
				sites[site], _ = before.Add(uint64(site), now, adds[len(adds)-1].amount)
			default:
				sites[site] = before.Merge(rapid.SampledFrom(deltas).Draw(t, "delta"))
			}
			deltas = append(deltas, sites[site].Since(before))
		}
		var want int64
		for _, a := range adds {
			if !a.deleted {
				want += a.amount
			}
		}
		for _, row := range sites {
			for _, delta := range rapid.Permutation(deltas).Draw(t, "order") {
				row = row.Merge(delta)
			}
			if row.Count() != want {
				t.Fatalf("the counter is %d, and should be %d", row.Count(), want)
			}
		}
	})
}

func TestAddBeatsARemoveThatDidNotSeeIt(t *testing.T) {
	member := crdt.Row{}.Put(1, 10, 0, nil)
	removed, again := member.Cut(), member.Put(1, 20, 0, nil)
	if removed.Live() || !removed.Merge(again).Live() || again.Cut().Merge(again).Live() {
		t.Fatal("a remove must take what it saw, and only that")
	}
}

func TestRegisterKeepsBothUntilAWriteSawBoth(t *testing.T) {
	first := crdt.Row{}.Put(1, 10, 0, []byte("first"))
	east, west := first.Cut().Put(2, 30, 0, []byte("east")), first.Cut().Put(3, 20, 0, []byte("west"))
	both := east.Merge(west)
	if values := both.ByAge(); len(values) != 2 || string(values[0].Value) != "west" || string(values[1].Value) != "east" {
		t.Fatalf("the register holds %v", values)
	}
	if values := west.Merge(both.Cut().Put(1, 40, 0, []byte("last"))).ByAge(); len(values) != 1 || string(values[0].Value) != "last" {
		t.Fatalf("the register holds %v", values)
	}
}

func TestWriterThatCollectedItsCellStartsAfresh(t *testing.T) {
	old, _ := crdt.Row{}.Add(1, 10, 100)
	kept := old.Cut()
	fresh, _ := kept.Living().Add(1, 20, 1)
	if got := kept.Merge(fresh).Count(); got != 1 {
		t.Fatalf("a site that kept the tombstone counts %d", got)
	}
}

func TestOverflow(t *testing.T) {
	full, ok := crdt.Row{}.Add(1, 10, math.MaxInt64)
	if _, more := full.Add(2, 20, 1); !ok || more {
		t.Fatal("the limit itself must be taken, and one more refused")
	}
	other, _ := crdt.Row{}.Add(2, 10, 5)
	if got := full.Merge(other).Count(); got != math.MaxInt64 {
		t.Fatalf("two sites' adds came to %d", got)
	}
	if wrapped, ok := full.Cut().Add(1, 20, 7); !ok || wrapped.Count() != 7 {
		t.Fatalf("after a delete the counter is %d", wrapped.Count())
	}
}
