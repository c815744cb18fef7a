package model

import (
	"bytes"
	"cmp"

	"github.com/heliograph-kv/heliograph/messages"
)

// Path is the way that a write to a history tree takes through its branches.
type Path struct {
	// Ops are the indexes of those that are to be done, which are neither branches nor compares.
	Ops []int
	// Branches says of each branch on the way whether all its compares held.
	Branches []bool
}

// Choose finds the path through valid ops. All compares are of the state before the write.
func Choose(ops []*messages.Op, holds func(compare *messages.Op) (bool, error)) (path Path, err error) {
	path.follow(ops, 0, len(ops), func(compares []*messages.Op) bool {
		all := true
		for i := 0; i < len(compares) && all && err == nil; i++ {
			all, err = holds(compares[i])
		}
		return all
	})
	return path, err
}

// Retrace returns the ops that a write did, given the way that its branches went.
func Retrace(ops []*messages.Op, branches []bool) []int {
	var path Path
	path.follow(ops, 0, len(ops), func([]*messages.Op) bool { return len(path.Branches) >= len(branches) || branches[len(path.Branches)] })
	return path.Ops
}

func (p *Path) follow(ops []*messages.Op, from, before int, decide func(compares []*messages.Op) bool) {
	for i := from; i < before; i++ {
		if ops[i].Kind != messages.Op_BRANCH {
			p.Ops = append(p.Ops, i)
			continue
		}
		thens, elses, end := partsOfBranch(ops, i)
		all := decide(ops[i+1 : thens])
		if p.Branches = append(p.Branches, all); all {
			p.follow(ops, thens, elses, decide)
		} else {
			p.follow(ops, elses, end, decide)
		}
		i = end - 1
	}
}

// partsOfBranch returns where the two alternatives of the branch at an index begin, and where they end.
func partsOfBranch(ops []*messages.Op, i int) (thens, elses, end int) {
	lengths := ops[i].History
	thens = i + 1 + int(min(lengths.GetCompares(), MaxBatchOps))
	elses = thens + int(min(lengths.GetThenOps(), MaxBatchOps))
	return thens, elses, elses + int(min(lengths.GetElseOps(), MaxBatchOps))
}

// Holds reports whether a compare is true of one key. Where a compare finds no key, it is asked about nil.
func Holds(compare *messages.Op, entry *messages.KeyValue) bool {
	var order int
	switch number := compare.History.GetNumber(); compare.History.GetTarget() {
	case messages.HistoryOp_VALUE:
		if entry == nil {
			return false
		}
		order = bytes.Compare(entry.Value, compare.Value)
	case messages.HistoryOp_WRITES:
		order = cmp.Compare(entry.GetWrites(), number)
	case messages.HistoryOp_CREATED:
		order = cmp.Compare(entry.GetCreated(), number)
	case messages.HistoryOp_REVISION:
		order = cmp.Compare(int64(entry.GetTime()), number)
	case messages.HistoryOp_LEASE:
		order = cmp.Compare(int64(entry.GetLease()), number)
	}
	switch compare.History.GetRelation() {
	case messages.HistoryOp_EQUAL:
		return order == 0
	case messages.HistoryOp_GREATER:
		return order > 0
	case messages.HistoryOp_LESS:
		return order < 0
	case messages.HistoryOp_NOT_EQUAL:
		return order != 0
	}
	return true
}
