package state

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// A write to a history tree returns no entry. Whoever wants what it read or replaced reads
// that afterwards, as of a moment within its revision. So results stay small, however much is read.

// applyHistory does a write to a history tree, which is not about a lease.
func (a *applier) applyHistory(write *messages.Write) (*messages.WriteException, error) {
	if refused, err := a.checkMode(write); refused != nil || err != nil {
		return refused, err
	}
	t := a.trees[write.Tree]
	if !isHistory(t.stored()) && len(write.Ops) > 0 && write.Ops[0].Kind == messages.Op_COMPACT {
		// Unlike a delete, it has to make the tree.
		if takes, err := a.takesMode(t, history); !takes {
			return &messages.WriteException{Code: messages.Code_WRONG_MODE, Mode: t.Mode}, err
		}
	}
	a.forgetLastHead()
	switch {
	case len(write.Ops) == 0:
		return refusal(messages.Code_INVALID, 0), nil
	case write.Ops[0].Kind >= messages.Op_BEGIN_IMPORT:
		return a.applyImport(write)
	case t.stored().GetHistory().GetImporting():
		return refusal(messages.Code_REFUSED, 0), nil
	case write.Ops[0].Kind == messages.Op_COMPACT:
		return a.compact(write.Tree, write.Ops[0].History.GetRevision()), nil
	}
	p := plan{a: a, write: write, revisions: revisionsOf(t.stored())}
	if refused, err := p.make(); refused != nil || err != nil {
		return refused, err
	}
	return p.carryOut()
}

// plan is a write that has changed nothing yet.
type plan struct {
	a         *applier
	write     *messages.Write
	revisions *messages.Revisions
	model.Path
	// cost is the work that the write's own size does not bound.
	cost   int
	stores bool
	// leases are as the write's puts will leave them, at most.
	leases map[uint64]*messages.StoredLease
	// deletes are those on the path so far.
	deletes []model.Span
}

// make finds the path, and says why the write is refused if it is.
func (p *plan) make() (refused *messages.WriteException, err error) {
	if p.Path, err = model.Choose(p.write.Ops, p.holds); err != nil {
		return nil, err
	}
	for _, i := range p.Ops {
		if code, err := p.check(p.write.Ops[i]); code != messages.Code_OK || err != nil {
			refused = refusal(code, i)
			if refused.Revision = p.revisions.Latest; code == messages.Code_COMPACTED {
				refused.Revision = p.revisions.Compacted
			}
			return refused, err
		}
	}
	const cheap = 64 << 10
	if p.cost > cheap && p.a.rewrittenBytes > maxRewrittenBytes {
		return refusal(messages.Code_OVERLOADED, 0), nil
	}
	if p.a.rewrittenBytes += p.cost; p.cost > maxRevisionCost {
		return refusal(messages.Code_TOO_LARGE, 0), nil
	}
	return nil, nil
}

// spend reports whether there is anything left to spend.
func (p *plan) spend(cost int) bool {
	p.cost += cost
	return p.cost <= maxRevisionCost
}

func (p *plan) holds(compare *messages.Op) (bool, error) {
	holds := model.Holds(compare, nil)
	err := p.a.eachHead(p.write.Tree, compare, func(key []byte, head *messages.StoredHead) (_ bool, err error) {
		entry := entryOfHead(key, head)
		if compare.History.GetTarget() == messages.HistoryOp_VALUE && p.spend(int(head.ValueBytes)/readDiscount) {
			entry, err = readVersion(p.a.batch.Reader, p.write.Tree, key, momentOf(head))
		}
		holds = model.Holds(compare, entry)
		return p.spend(len(key)+keyCost) && holds, err
	})
	return holds, err
}

func (p *plan) check(op *messages.Op) (messages.Code, error) {
	if holds, err := p.conditionHolds(op); !holds {
		return messages.Code_CONDITION_FAILED, err
	}
	switch revision := op.History.GetRevision(); {
	case op.Kind == messages.Op_PUT:
		return p.checkPut(op)
	case op.Kind == messages.Op_DELETE:
		if p.deletes = append(p.deletes, model.SpanOf(op.Key, op.End)); len(op.End) == 0 {
			return messages.Code_OK, nil
		}
		return messages.Code_OK, p.a.eachHead(p.write.Tree, op, func(key []byte, _ *messages.StoredHead) (bool, error) { return p.spend(len(key) + keyCost), nil })
	case op.Kind != messages.Op_CHECK:
		return messages.Code_INVALID, nil
	case revision > p.revisions.Latest:
		return messages.Code_FUTURE_REVISION, nil
	case revision != 0 && revision < p.revisions.Compacted:
		return messages.Code_COMPACTED, nil
	}
	return messages.Code_OK, nil
}

func (p *plan) conditionHolds(op *messages.Op) (bool, error) {
	if !op.HasCondition() {
		return true, nil
	}
	head, err := p.a.readHead(p.write.Tree, op.Key)
	switch {
	case err != nil:
		return false, err
	case head == nil:
		return !op.IfPresent && op.IfVersion == nil && op.IfValue == nil, nil
	case op.IfAbsent || (op.IfVersion != nil && (op.IfVersion.Time != uint64(head.Revision) || op.IfVersion.Writer != 0)):
		return false, nil
	case op.IfValue == nil || len(op.IfValue) != int(head.ValueBytes):
		return op.IfValue == nil, nil
	}
	entry, err := readVersion(p.a.batch.Reader, p.write.Tree, op.Key, momentOf(head))
	return err == nil && bytes.Equal(entry.Value, op.IfValue), err
}

func keeps(op *messages.Op) bool { return op.History.GetKeepValue() || op.History.GetKeepLease() }

func (p *plan) checkPut(op *messages.Op) (messages.Code, error) {
	p.stores = true
	if code, err := p.checkLease(op); code != messages.Code_OK || err != nil || !keeps(op) {
		return code, err
	}
	head, err := p.a.readHead(p.write.Tree, op.Key)
	if head == nil || (p.spend(len(p.deletes)) && slices.ContainsFunc(p.deletes, func(keys model.Span) bool { return keys.Has(op.Key) })) {
		return messages.Code_CONDITION_FAILED, err
	}
	if op.History.KeepValue {
		// An earlier put of this write may have made the value larger, by no more than the write's own size.
		p.spend(max(int(head.ValueBytes), p.largestValue(op.Key)))
	}
	return messages.Code_OK, err
}

func (p *plan) largestValue(key []byte) (sizeBytes int) {
	if !p.spend(len(p.Ops)) {
		return 0
	}
	for _, i := range p.Ops {
		if op := p.write.Ops[i]; len(op.Value) > sizeBytes && bytes.Equal(op.Key, key) {
			sizeBytes = len(op.Value)
		}
	}
	return sizeBytes
}

// checkLease makes sure that a put's lease exists, and has room.
func (p *plan) checkLease(op *messages.Op) (_ messages.Code, err error) {
	if op.Lease == 0 {
		return messages.Code_OK, nil
	}
	lease := p.leases[op.Lease]
	if lease == nil {
		if lease, err = readLease(p.a.batch.Reader, op.Lease); lease == nil {
			return messages.Code_NO_SUCH_LEASE, err
		}
		if p.leases == nil {
			p.leases = map[uint64]*messages.StoredLease{}
		}
		p.leases[op.Lease] = lease
	}
	head, err := p.a.readHead(p.write.Tree, op.Key)
	if head.GetLease() != op.Lease {
		lease.HistoryCost += uint64(len(op.Key) + keyCost)
	}
	if lease.HistoryCost > maxRevisionCost {
		return messages.Code_LEASE_FULL, err
	}
	return messages.Code_OK, err
}

func (p *plan) carryOut() (*messages.WriteException, error) {
	a, outcome := p.a, &messages.WriteException{Revision: p.revisions.Latest, Branches: p.Branches}
	t := a.trees[p.write.Tree]
	if p.stores {
		if t = a.historyToStoreIn(p.write.Tree); t == nil {
			return refusal(messages.Code_TOO_MANY_TREES, 0), nil
		}
	}
	if !isHistory(t.stored()) || (!p.stores && len(p.deletes) == 0) {
		outcome.Counts = make([]int64, len(p.deletes))
		return outcome, nil
	}
	r := a.beginRevision(t)
	for _, i := range p.Ops {
		var err error
		switch op, before := p.write.Ops[i], r.next.Index; op.Kind {
		case messages.Op_PUT:
			err = r.applyPut(op)
		case messages.Op_DELETE:
			err = a.eachHead(t.name, op, func(key []byte, head *messages.StoredHead) (bool, error) { return true, r.delete(key, head) })
			outcome.Counts = append(outcome.Counts, int64(r.next.Index-before))
		}
		if err != nil {
			return nil, err
		}
	}
	outcome.Revision = t.History.Revisions.Latest
	return outcome, nil
}

func (r *revision) applyPut(op *messages.Op) error {
	old, err := r.a.readHead(r.tree.name, op.Key)
	value, lease := op.Value, op.Lease
	if op.History.GetKeepLease() {
		lease = old.GetLease()
	}
	if op.History.GetKeepValue() && old != nil && err == nil {
		var entry *messages.KeyValue
		entry, err = readVersion(r.a.batch.Reader, r.tree.name, op.Key, momentOf(old))
		value = entry.GetValue()
	}
	return cmp.Or(err, r.put(op.Key, value, lease, old))
}

// applyImport does a step of an import. That makes no revision, so the journal has nothing of it.
func (a *applier) applyImport(write *messages.Write) (*messages.WriteException, error) {
	t, op := a.trees[write.Tree], write.Ops[0]
	h := t.stored().GetHistory()
	refuse := func(reason string) (*messages.WriteException, error) {
		return &messages.WriteException{Code: messages.Code_REFUSED, Reason: reason}, nil
	}
	switch {
	case op.Kind == messages.Op_BEGIN_IMPORT && h.GetKeys() > 0 && !h.Importing:
		return refuse("the tree has keys; drop it first, or import into another")
	case op.Kind == messages.Op_BEGIN_IMPORT:
		return a.beginImport(write.Tree, op.History.GetRevision())
	case !h.GetImporting():
		return refuse("no import into the tree is under way; it may have been dropped")
	case op.Kind == messages.Op_END_IMPORT:
		a.touch(t)
		h.Importing = false
		return &messages.WriteException{Revision: h.Revisions.Latest}, nil
	}
	p, keys := plan{a: a, write: write}, map[string]bool{}
	for i, op := range write.Ops {
		old, err := a.readHead(t.name, op.Key)
		if err != nil {
			return nil, err
		}
		if old != nil || keys[string(op.Key)] || op.History.GetRevision() > h.Revisions.Latest {
			return refuse("a key is imported twice, or is later than the tree; is another import running?")
		}
		if code, err := p.checkLease(op); code != messages.Code_OK || err != nil {
			return refusal(code, i), err
		}
		keys[string(op.Key)] = true
	}
	a.touch(t)
	for _, op := range write.Ops {
		head := &messages.StoredHead{Revision: op.History.GetRevision(), Created: op.History.GetCreated(), Writes: op.History.GetWrites(), Lease: op.Lease}
		if err := a.storeHead(t, op.Key, op.Value, head, nil); err != nil {
			return nil, err
		}
	}
	return &messages.WriteException{Revision: h.Revisions.Latest}, nil
}

func (a *applier) beginImport(name string, revision int64) (*messages.WriteException, error) {
	t := a.trees[name]
	if takes, err := a.takesMode(t, history); !takes {
		return &messages.WriteException{Code: messages.Code_WRONG_MODE, Mode: t.Mode}, err
	}
	if t.stored().GetHistory() != nil && !t.History.Importing {
		revision = max(revision, t.History.Revisions.Latest+1)
	}
	if t = a.historyToStoreIn(name); t == nil {
		return refusal(messages.Code_TOO_MANY_TREES, 0), nil
	}
	err := a.clearHistory(t, max(revision, t.History.Revisions.Latest))
	t.History.Active, t.History.Importing = true, true
	return &messages.WriteException{Revision: t.History.Revisions.Latest}, err
}
