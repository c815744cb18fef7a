// Package crdt holds the rules by which counters, sets and registers merge. It is
// not for import.
//
// All three have one shape. A row has a cell for each writer that has touched it,
// in order of writer. A cell is a put and a cut, each with a time, and is live
// while the put is the later. Only its writer moves a cell's put. Anyone may
// remove what it has seen by copying the put to the cut. So a removal loses to a
// put that it did not see, and since both halves merge by the later time, a delta
// may come twice or in any order.
//
// The functions are pure: they change no cell that they are given.
package crdt

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Row is the cells of a counter, a register or one member of a set.
type Row []*messages.Cell

// Live reports whether a cell counts.
func Live(c *messages.Cell) bool { return c.PutTime > c.CutTime }

// Live reports whether the row's key, or member, is present.
func (r Row) Live() bool { return slices.ContainsFunc(r, Live) }

// HasDead reports whether any cell is a tombstone.
func (r Row) HasDead() bool { return len(r.Living()) < len(r) }

// Living returns the row without its tombstones.
func (r Row) Living() Row {
	return slices.DeleteFunc(slices.Clone(r), func(c *messages.Cell) bool { return !Live(c) })
}

func (r Row) find(writer uint64) (int, bool) {
	return slices.BinarySearchFunc(r, writer, func(c *messages.Cell, writer uint64) int { return cmp.Compare(c.Writer, writer) })
}

// Merge returns the row that knows all that r and delta do. It is commutative,
// associative and idempotent.
func (r Row) Merge(delta Row) Row {
	merged := slices.Clone(r)
	for _, c := range delta {
		if i, found := merged.find(c.Writer); found {
			merged[i] = mergeCells(merged[i], c)
		} else {
			merged = slices.Insert(merged, i, mergeCells(c, c))
		}
	}
	return merged
}

// mergeCells breaks ties by content. A writer never gives one time two contents,
// but a directory that was rolled back could.
func mergeCells(a, b *messages.Cell) *messages.Cell {
	put, cut := a, a
	if cmp.Or(cmp.Compare(a.PutTime, b.PutTime), cmp.Compare(a.PutTotal, b.PutTotal), bytes.Compare(a.Value, b.Value)) < 0 {
		put = b
	}
	if cmp.Or(cmp.Compare(a.CutTime, b.CutTime), cmp.Compare(a.CutTotal, b.CutTotal)) < 0 {
		cut = b
	}
	merged := &messages.Cell{Writer: a.Writer, PutTime: put.PutTime, PutTotal: put.PutTotal, CutTime: cut.CutTime, CutTotal: cut.CutTotal}
	if Live(merged) {
		merged.Value = put.Value
	}
	return merged
}

// Since returns the cells that differ from those of an earlier row: the delta
// between the two.
func (r Row) Since(earlier Row) Row {
	var delta Row
	for _, c := range r {
		if i, found := earlier.find(c.Writer); !found || !equalCells(c, earlier[i]) {
			delta = append(delta, c)
		}
	}
	return delta
}

func equalCells(a, b *messages.Cell) bool {
	return a.PutTime == b.PutTime && a.CutTime == b.CutTime && a.PutTotal == b.PutTotal && a.CutTotal == b.CutTotal && bytes.Equal(a.Value, b.Value)
}

// Cut removes all that the row holds.
func (r Row) Cut() Row {
	cut := slices.Clone(r)
	for i, c := range r {
		if Live(c) {
			cut[i] = &messages.Cell{Writer: c.Writer, PutTime: c.PutTime, PutTotal: c.PutTotal, CutTime: c.PutTime, CutTotal: c.PutTotal}
		}
	}
	return cut
}

// Share returns a writer's cell alone, or nothing.
func (r Row) Share(writer uint64) Row {
	if i, found := r.find(writer); found {
		return r[i : i+1]
	}
	return nil
}

// Put makes a writer's cell live, with amount more in it and with a value. now
// must be later than every time in the row but the writer's own put.
func (r Row) Put(writer, now uint64, amount int64, value []byte) Row {
	// The writer may have had a cell that it has since collected and that others
	// still hold. A cut just before now replaces that one's.
	own := &messages.Cell{Writer: writer, PutTime: now, PutTotal: amount, CutTime: now - 1, Value: value}
	i, found := r.find(writer)
	if !found {
		return slices.Insert(slices.Clone(r), i, own)
	}
	// A total may wrap around: only its distance from the cut has a meaning.
	own.PutTotal, own.CutTime, own.CutTotal = r[i].PutTotal+amount, r[i].CutTime, r[i].CutTotal
	return slices.Replace(slices.Clone(r), i, i+1, own)
}

// Add is Put for a counter. It refuses an amount that would take the counter, or
// the writer's share of it, beyond 64 bits.
func (r Row) Add(writer, now uint64, amount int64) (_ Row, ok bool) {
	if !r.Share(writer).sum(amount).IsInt64() || !r.sum(amount).IsInt64() {
		return r, false
	}
	return r.Put(writer, now, amount, nil), true
}

func (r Row) sum(extra int64) *big.Int {
	sum := big.NewInt(extra)
	for _, c := range r {
		if Live(c) {
			sum.Add(sum, big.NewInt(c.PutTotal-c.CutTotal))
		}
	}
	return sum
}

// Count returns a counter's value. Adds at different sites can together pass 64
// bits, and the value then stays at the limit.
func (r Row) Count() int64 {
	switch sum := r.sum(0); {
	case sum.IsInt64():
		return sum.Int64()
	case sum.Sign() > 0:
		return math.MaxInt64
	default:
		return math.MinInt64
	}
}

// ByAge returns the live cells, the oldest put first.
func (r Row) ByAge() Row {
	living := r.Living()
	slices.SortStableFunc(living, func(a, b *messages.Cell) int { return cmp.Compare(a.PutTime, b.PutTime) })
	return living
}

// Latest returns the latest time in the row.
func (r Row) Latest() uint64 {
	var latest uint64
	for _, c := range r {
		latest = max(latest, c.PutTime, c.CutTime)
	}
	return latest
}
