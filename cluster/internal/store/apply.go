package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/messages"
)

// maxTrees is part of the rules of applying: all nodes must agree on it.
const maxTrees = 10_000

// Apply makes the entries that follow Meta().Applied take effect, atomically and
// without a sync, and returns a result for each that holds a Proposal. If
// membership is not nil it is the roster after them, and the caller must not
// change it afterwards.
func (s *Store) Apply(entries []*messages.Entry, membership *messages.Membership) ([]*messages.ProposalResult, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	before := s.Meta()
	proposals, err := decodeProposals(before.Applied.Index, entries)
	if err != nil {
		return nil, err
	}
	meta := &messages.StateMeta{
		Applied:          before.Applied,
		Membership:       before.Membership,
		Clock:            before.Clock,
		Writes:           before.Writes,
		Installed:        before.Installed,
		EpochBegan:       before.EpochBegan,
		ForgottenThrough: before.ForgottenThrough,
	}
	meta.ProtoReflect().SetUnknown(before.ProtoReflect().GetUnknown())
	if membership != nil {
		meta.Membership = membership
	}
	if n := len(entries); n > 0 {
		meta.Applied = &messages.EntryID{Index: entries[n-1].Index, Term: entries[n-1].Term}
	}

	var results []*messages.ProposalResult
	err = s.useOrGiveUp(func() (err error) {
		if results, err = s.applier.apply(proposals, meta); err == nil {
			s.meta.Store(meta)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// proposal is a decoded entry. It aliases the entry's bytes.
type proposal struct {
	*messages.Proposal
	entry *messages.Entry
}

func decodeProposals(applied uint64, entries []*messages.Entry) ([]proposal, error) {
	proposals := make([]proposal, 0, len(entries))
	for _, entry := range entries {
		if entry.Index != applied+1 {
			return nil, fmt.Errorf("entry %d cannot be applied after entry %d", entry.Index, applied)
		}
		applied++
		if entry.ChangesMembership || len(entry.Data) == 0 {
			continue
		}
		p := proposal{new(messages.Proposal), entry}
		if err := p.UnmarshalVTUnsafe(entry.Data); err != nil {
			return nil, fmt.Errorf("entry %d holds no proposal: %w", entry.Index, err)
		}
		proposals = append(proposals, p)
	}
	return proposals, nil
}

// applier holds the rules of applying, and the caches that spare a plain put any read.
type applier struct {
	db    *pebble.DB
	trees map[string]struct{} // All of them.
	lanes laneCache

	// These two last for one call of apply.
	batch *pebble.Batch
	meta  *messages.StateMeta

	// Scratch space.
	key   []byte
	value messages.StoredValue
}

func newApplier(db *pebble.DB) (*applier, error) {
	trees, err := readTrees(db)
	if err != nil {
		return nil, err
	}
	a := &applier{db: db, trees: make(map[string]struct{}, len(trees))}
	for _, tree := range trees {
		a.trees[tree.Name] = struct{}{}
	}
	return a, nil
}

// apply commits the proposals together with meta, which it brings up to date.
// After an error the caches are ahead of the state, and the applier is of no use.
func (a *applier) apply(proposals []proposal, meta *messages.StateMeta) ([]*messages.ProposalResult, error) {
	a.lanes.makeRoom()
	a.meta, a.batch = meta, a.newBatch(proposals)
	defer a.batch.Close()

	results := make([]*messages.ProposalResult, len(proposals))
	for i, p := range proposals {
		result := &messages.ProposalResult{
			Term:    p.entry.Term,
			Index:   p.entry.Index,
			Id:      p.Id,
			Results: make([]*messages.BatchResult, len(p.Batches)),
			Codes:   make([]messages.Code, len(p.Batches)),
		}
		for j, batch := range p.Batches {
			var err error
			if result.Results[j], result.Codes[j], err = a.applyOnce(batch, p.Stamp); err != nil {
				return nil, err
			}
			meta.Writes += uint64(len(batch.Writes))
		}
		results[i] = result
	}
	if err := setRow(a.batch, metaKey(), meta); err != nil {
		return nil, err
	}
	return results, a.batch.Commit(pebble.NoSync)
}

// newBatch pays for an index only if some write must see those before it.
func (a *applier) newBatch(proposals []proposal) *pebble.Batch {
	const rowOverheadBytes = 32
	bytes, reads := a.meta.SizeVT()+2*rowOverheadBytes, false
	for _, p := range proposals {
		bytes += len(p.entry.Data)
		for _, batch := range p.Batches {
			bytes += (len(batch.Writes) + 1) * rowOverheadBytes
			reads = reads || slices.ContainsFunc(batch.Writes, readsState)
		}
	}
	if reads {
		return a.db.NewIndexedBatchWithSize(bytes)
	}
	return a.db.NewBatchWithSize(bytes)
}

func readsState(write *messages.Write) bool {
	return len(write.IdempotencyKey) > 0 || slices.ContainsFunc(write.Ops, hasCondition)
}

func hasCondition(op *messages.Op) bool { return op.IfVersion != nil || op.IfAbsent || op.IfPresent }

// applyBatch gives each write the next tick of the clock, whether or not it succeeds.
func (a *applier) applyBatch(batch *messages.Batch, stamp uint64) (*messages.BatchResult, error) {
	result := &messages.BatchResult{
		FirstTime: max(stamp, a.meta.Clock+1),
		Writer:    a.meta.Membership.GetIncarnation(),
	}
	for i, write := range batch.Writes {
		if err := a.advanceClock(result.FirstTime + uint64(i)); err != nil {
			return nil, err
		}
		apply := a.applyWrite
		if len(write.IdempotencyKey) > 0 {
			apply = a.applyIdempotent
		}
		exception, err := apply(write)
		if err != nil {
			return nil, err
		}
		if exception != nil {
			exception.Write = uint32(i)
			result.Exceptions = append(result.Exceptions, exception)
		}
	}
	return result, nil
}

// applyWrite applies all of a write at the clock's time, or says why none of it.
func (a *applier) applyWrite(write *messages.Write) (*messages.WriteException, error) {
	puts := false
	for i, op := range write.Ops {
		switch op.Kind {
		case messages.Op_PUT:
			puts = true
		case messages.Op_DELETE, messages.Op_CHECK:
		default:
			return &messages.WriteException{Code: messages.Code_INVALID, Op: uint32(i)}, nil
		}
		if !hasCondition(op) {
			continue
		}
		holds, err := a.conditionHolds(write.Tree, op)
		if err != nil {
			return nil, err
		}
		if !holds {
			return &messages.WriteException{Code: messages.Code_CONDITION_FAILED, Op: uint32(i)}, nil
		}
	}
	if _, exists := a.trees[write.Tree]; puts && !exists {
		if len(a.trees) >= maxTrees {
			return &messages.WriteException{Code: messages.Code_TOO_MANY_TREES}, nil
		}
		a.trees[strings.Clone(write.Tree)] = struct{}{}
		if err := setRow(a.batch, treeKey(write.Tree), new(messages.StoredTree)); err != nil {
			return nil, err
		}
	}
	for _, op := range write.Ops {
		if err := a.applyOp(write.Tree, op); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (a *applier) conditionHolds(tree string, op *messages.Op) (bool, error) {
	a.key = appendValueKey(a.key[:0], tree, op.Key)
	var stored messages.StoredValue
	present, err := getRow(a.batch, a.key, stored.UnmarshalVTUnsafe)
	if !present {
		return !op.IfPresent && op.IfVersion == nil, err
	}
	versionMatches := op.IfVersion == nil || (op.IfVersion.Time == stored.Time && op.IfVersion.Writer == stored.Writer)
	return !op.IfAbsent && versionMatches, err
}

func (a *applier) applyOp(tree string, op *messages.Op) error {
	a.key = appendValueKey(a.key[:0], tree, op.Key)
	switch op.Kind {
	case messages.Op_PUT:
		a.value.Time, a.value.Writer, a.value.Value = a.meta.Clock, a.meta.Membership.GetIncarnation(), op.Value
		err := setRow(a.batch, a.key, &a.value)
		a.value.Value = nil
		return err
	case messages.Op_DELETE:
		return a.batch.Delete(a.key, nil)
	}
	return nil
}
