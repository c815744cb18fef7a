package state

import (
	"cmp"

	"github.com/heliograph-kv/heliograph/messages"
)

// part is a write's ops on one tree.
type part struct {
	*messages.Write
	// places are their indexes in the whole write.
	places []int
}

// partsOf returns nil if an op names no tree.
func partsOf(write *messages.Write) []part {
	parts := make([]part, max(1, len(write.Trees)))
	for i := range parts {
		parts[i].Write = new(messages.Write)
	}
	for i, op := range write.Ops {
		if int64(op.Tree) >= int64(len(parts)) {
			return nil
		}
		p := &parts[op.Tree]
		p.Tree, p.Mode = write.TreeOf(op)
		p.Ops, p.places = append(p.Ops, op), append(p.places, i)
	}
	return parts
}

// applyTransaction does a write that may span trees, or use a lease or a touch. It changes
// nothing until it knows that no tree will refuse its part.
func (a *applier) applyTransaction(write *messages.Write) (*messages.WriteException, error) {
	parts := partsOf(write)
	if parts == nil || a.level == messages.FirstLevel {
		return refusal(messages.Code_INVALID, 0), nil
	}
	if refused, err := a.checkTransaction(write, parts); refused != nil || err != nil {
		return refused, err
	}
	a.resetSetBudget()
	counts := make([][]int64, len(parts))
	for i, p := range parts {
		outcome, err := modeOf(p.Mode).apply(a, p.Write)
		if err != nil {
			return nil, err
		}
		counts[i] = outcome.GetCounts()
	}
	var outcome *messages.WriteException
	for _, op := range write.Ops {
		if own := counts[op.Tree]; op.Kind == messages.Op_ADD && len(own) > 0 {
			outcome = cmp.Or(outcome, new(messages.WriteException))
			outcome.Counts, counts[op.Tree] = append(outcome.Counts, own[0]), own[1:]
		}
	}
	return outcome, nil
}

func (a *applier) checkTransaction(write *messages.Write, parts []part) (first *messages.WriteException, err error) {
	for _, p := range parts {
		refused, err := a.checkMode(p.Write)
		if refused == nil && err == nil {
			refused, err = modeOf(p.Mode).check(a, p.Write)
		}
		if err != nil {
			return nil, err
		}
		if refused != nil && len(p.places) > 0 {
			if refused.Op = uint32(p.places[refused.Op]); first == nil || refused.Op < first.Op {
				first = refused
			}
		}
	}
	if first == nil {
		first = a.checkNewTrees(parts)
	}
	if first == nil {
		first, err = a.checkLeases(write)
	}
	if first == nil && err == nil {
		first, err = a.checkTouches(write)
	}
	return first, err
}

// checkNewTrees makes sure that there is room for all the trees that the parts would make.
func (a *applier) checkNewTrees(parts []part) *messages.WriteException {
	listed, rows := a.listed, len(a.trees)
	for _, p := range parts {
		t, stores := a.trees[p.Tree], p.Stores()
		if t == nil && (stores || a.linksCover(p.Tree)) {
			if rows++; rows > maxTreeRows {
				return refusal(messages.Code_TOO_MANY_TREES, 0)
			}
		}
		if stores && (t == nil || t.Dropped) {
			if listed++; listed > maxTrees {
				return refusal(messages.Code_TOO_MANY_TREES, 0)
			}
		}
	}
	return nil
}
