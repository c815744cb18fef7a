package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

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
	// The roster is large and never changed in place, so it is shared.
	meta := &messages.StateMeta{
		Applied: before.Applied, Membership: before.Membership, Installed: before.Installed,
		Clock: before.Clock, Writes: before.Writes, EpochBegan: before.EpochBegan, ForgottenThrough: before.ForgottenThrough,
		FeedGeneration: before.FeedGeneration, FeedSizes: slices.Clone(before.FeedSizes), FeedBase: before.FeedBase,
		NextExpiry: before.NextExpiry, OldestCollectable: before.OldestCollectable, Renewal: before.Renewal, Drained: before.Drained,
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
		batch := s.applier.newBatch(proposals, meta)
		defer batch.Close()
		if results, err = s.applier.apply(batch, proposals, meta); err != nil {
			return err
		}
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		if err = batch.Commit(pebble.NoSync); err == nil {
			s.meta.Store(meta)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Changed returns the trees whose feed or pairings the last Apply changed, and
// whether it changed the links, the dictionaries or the incarnation. It belongs
// to Apply's goroutine.
func (s *Store) Changed() *messages.Changed { return s.applier.changed }

// Linked reports whether the site has any link. It belongs to Apply's goroutine.
func (s *Store) Linked() bool { return len(s.applier.links) > 0 }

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
	db *pebble.DB
	catalogue
	links []*messages.LinkSettings // By site.
	lanes laneCache

	// These last for one call of apply.
	batch   *pebble.Batch
	meta    *messages.StateMeta
	changed *messages.Changed

	// These last for one entry.
	entry *messages.Proposal
	// touched are the trees whose feed or pairings it has changed.
	touched []*tree
	// rangeBudget is what its range deletes may yet do.
	rangeBudget budget
	arena       []byte

	// Scratch space.
	key    []byte
	value  messages.StoredValue
	record messages.Record
	graves []grave
}

func newApplier(db *pebble.DB) (*applier, error) {
	a := &applier{db: db, changed: new(messages.Changed), catalogue: catalogue{trees: map[string]*tree{}}}
	err := readAll(db, spaceTrees, func(name string, stored *messages.StoredTree) { a.enter(name, stored) })
	if err == nil {
		a.links, err = readLinks(db)
	}
	return a, err
}

// apply writes the proposals' effects and meta, which it brings up to date, to a
// batch. After an error the caches are ahead of the state, and the applier is of no use.
func (a *applier) apply(batch *pebble.Batch, proposals []proposal, meta *messages.StateMeta) ([]*messages.ProposalResult, error) {
	a.lanes.makeRoom()
	a.batch, a.meta, a.changed = batch, meta, new(messages.Changed)
	results := make([]*messages.ProposalResult, len(proposals))
	for i, p := range proposals {
		results[i] = &messages.ProposalResult{Term: p.entry.Term, Index: p.entry.Index, Id: p.Id}
		if err := a.applyEntry(p.Proposal, results[i]); err != nil {
			return nil, err
		}
	}
	a.entry = nil
	if err := a.saveTrees(); err != nil {
		return nil, err
	}
	return results, setRow(a.batch, metaKey(), meta)
}

func (a *applier) applyEntry(entry *messages.Proposal, result *messages.ProposalResult) (err error) {
	a.entry, a.rangeBudget = entry, budget{rows: maxRangeRows, bytes: maxRangeBytes}
	result.Results, result.Codes = make([]*messages.BatchResult, len(entry.Batches)), make([]messages.Code, len(entry.Batches))
	for i, batch := range entry.Batches {
		if batch.LinkStep != nil {
			// A step needs no lane: it names the state that it starts from.
			result.Results[i], err = a.applyLinkStep(batch.LinkStep)
		} else {
			result.Results[i], result.Codes[i], err = a.applyOnce(batch)
		}
		if err != nil {
			return err
		}
		a.meta.Writes += batch.Weight()
	}
	if entry.Chores {
		if err := errors.Join(a.expire(), a.collectTombstones()); err != nil {
			return err
		}
	}
	return a.closeEntry()
}

// newBatch pays for an index only if something must see what came before it.
func (a *applier) newBatch(proposals []proposal, meta *messages.StateMeta) *pebble.Batch {
	const rowOverheadBytes = 64
	bytes, reads := meta.SizeVT()+4*rowOverheadBytes, false
	for _, p := range proposals {
		bytes += 2 * len(p.entry.Data) // Once for the rows, and once for the feed.
		reads = reads || p.Chores
		for _, batch := range p.Batches {
			bytes += (len(batch.Writes) + 1) * rowOverheadBytes
			reads = reads || batch.LinkStep != nil || slices.ContainsFunc(batch.Writes, a.readsState)
		}
	}
	if reads {
		return a.db.NewIndexedBatchWithSize(bytes)
	}
	return a.db.NewBatchWithSize(bytes)
}

func (a *applier) readsState(write *messages.Write) bool {
	if t := a.trees[write.Tree]; write.Mode != lww || len(write.IdempotencyKey) > 0 || (t != nil && t.Mode != lww) {
		return true
	}
	return slices.ContainsFunc(write.Ops, func(op *messages.Op) bool { return op.Kind != messages.Op_PUT || op.HasCondition() })
}

// applyBatch gives each write the next tick of the clock, whether or not it succeeds.
func (a *applier) applyBatch(batch *messages.Batch) (*messages.BatchResult, error) {
	result := &messages.BatchResult{FirstTime: max(a.entry.Stamp, a.meta.Clock+1), Writer: a.meta.Incarnation()}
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

func refusal(code messages.Code, op int) *messages.WriteException {
	return &messages.WriteException{Code: code, Op: uint32(op)}
}

// applyWrite applies all of a write at the clock's time, or says why none of it.
func (a *applier) applyWrite(write *messages.Write) (*messages.WriteException, error) {
	if a.meta.Drained {
		return refusal(messages.Code_DRAINED, 0), nil
	}
	if len(write.Ops) == 1 && (write.Ops[0].Kind == messages.Op_DELETE_RANGE || write.Ops[0].Kind == messages.Op_DROP_TREE) {
		return a.deleteRange(write.Tree, write.Ops[0])
	}
	for i, op := range write.Ops {
		if !slices.Contains(model.OpsOf(write.Mode), op.Kind) {
			return refusal(messages.Code_INVALID, i), nil
		}
	}
	t := a.trees[write.Tree]
	if takes, err := a.takesMode(t, write.Mode); err != nil {
		return nil, err
	} else if !takes && (!t.Dropped || write.Stores()) {
		return &messages.WriteException{Code: messages.Code_WRONG_MODE, Mode: t.Mode}, nil
	}
	if write.Mode == lww {
		return a.applyValues(write)
	}
	return a.applyCells(write)
}

const lww = messages.Mode_MODE_LWW
