package state

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Apply makes the entries that follow Meta().Applied take effect, each atomically and
// without a sync, and returns a result for each that holds a Proposal. If
// membership is not nil it is the roster after them, and the caller must not
// change it afterwards. If any entry is of a level above messages.MaxLevel, none is
// applied and the error is model.ErrNeedsUpgrade.
func (s *State) Apply(entries []*messages.Entry, membership *messages.Membership) ([]*messages.ProposalResult, error) {
	if err := s.store.Err(); err != nil {
		return nil, err
	}
	proposals, err := decodeProposals(s.Meta().Applied.Index, entries)
	if err != nil {
		return nil, err
	}
	a, results := s.applier, make([]*messages.ProposalResult, len(proposals))
	a.changed = new(messages.Changed)
	// The roster that is given is true of no entry before its own.
	var rosterIndex uint64
	for _, entry := range entries {
		if entry.ChangesMembership {
			rosterIndex = entry.Index
		}
	}
	for done, more := 0, true; more; more = done < len(proposals) {
		err = s.store.Write(a.batchOptions(proposals[done:]), func(batch store.Batch) (*messages.StateMeta, error) {
			if membership != nil {
				a.meta.Membership = membership
			}
			n, err := a.apply(batch, proposals[done:], results[done:], rosterIndex)
			if done += n; err != nil {
				return nil, err
			}
			if done < len(proposals) {
				a.noteApplied(proposals[done-1].entry)
			} else if len(entries) > 0 {
				a.noteApplied(entries[len(entries)-1])
			}
			return a.copyMeta(), nil
		})
		if err == nil && done > 0 && s.onCheck != nil && proposals[done-1].ordersCheck() {
			var dump *Dump
			if dump, err = s.Dump(); err == nil {
				s.onCheck(dump)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (a *applier) noteApplied(entry *messages.Entry) {
	a.meta.Applied.Index, a.meta.Applied.Term = entry.Index, entry.Term
}

// Changed returns the trees whose feed or pairings the last Apply changed, and
// whether it changed the links, the dictionaries or the incarnation. It belongs
// to Apply's goroutine.
func (s *State) Changed() *messages.Changed { return s.applier.changed }

// ChangedForLinks is Changed, or nil if that is of no concern to any link.
func (s *State) ChangedForLinks() *messages.Changed {
	if changed := s.Changed(); changed.Links || (len(s.applier.links) > 0 && len(changed.Trees) > 0) {
		return changed
	}
	return nil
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
		if p.Level > messages.MaxLevel {
			return nil, fmt.Errorf("%w: entry %d is of level %d, and this release applies up to level %d", model.ErrNeedsUpgrade, entry.Index, p.Level, messages.MaxLevel)
		}
		proposals = append(proposals, p)
	}
	return proposals, nil
}

// applier holds the rules of applying, and the caches that spare a plain put any read.
type applier struct {
	// meta is the applier's own, and is changed in place. Readers are given copies.
	meta *messages.StateMeta
	catalogue
	links []*messages.LinkSettings // By site.
	// sources caches the sites that trees are received from. It is nil if no link is one-way.
	sources map[string][]string
	lanes   laneCache

	// batch lasts for one call of apply, and changed for one of Apply.
	batch   store.Batch
	changed *messages.Changed

	// These last for one entry.
	entry *messages.Proposal
	// level says whose rules apply it, and is at least messages.FirstLevel.
	level uint32
	term  uint64
	// touched are the trees whose feed or pairings it has changed.
	touched []*tree
	// rangeBudget is what its range deletes may yet do.
	rangeBudget budget
	// rewrittenBytes counts toward maxRewrittenBytes.
	rewrittenBytes int
	// freed are the keys that it has removed from trees that have queues.
	freed map[treeKeyPair]bool
	arena []byte

	// setBudget is what the deletes of sets may yet do in one write.
	setBudget budget
	// owner is that write's.
	owner   string
	arrival arrival
	// endingLease has lost its row, while its members go.
	endingLease uint64
	// lastHead is what the row with lastHeadKey holds, unless that is empty.
	lastHeadKey []byte
	lastHead    *messages.StoredHead

	// Scratch space, which spares a write the allocations.
	group  group
	edits  edits
	key    []byte
	value  messages.StoredValue
	record messages.Record
	graves []grave
	// outlived are the rows whose tombstones have beaten a put of the group being merged.
	outlived [][]byte
}

func newApplier(rows store.Reader, meta *messages.StateMeta) (*applier, error) {
	a := &applier{meta: proto.CloneOf(meta), changed: new(messages.Changed), freed: map[treeKeyPair]bool{}, catalogue: catalogue{trees: map[string]*tree{}}}
	err := readAll(rows, spaceTrees, func(name string, stored *messages.StoredTree) { a.enter(name, stored) })
	if err == nil {
		a.links, err = readLinks(rows)
		a.forgetSources()
	}
	return a, err
}

// copyMeta shares the roster and the check with the copy, since they are large and never changed in place.
func (a *applier) copyMeta() *messages.StateMeta {
	roster, check := a.meta.Membership, a.meta.Check
	a.meta.Membership, a.meta.Check = nil, nil
	meta := proto.CloneOf(a.meta)
	a.meta.Membership, meta.Membership, a.meta.Check, meta.Check = roster, roster, check, check
	return meta
}

// batchOptions asks for a readable batch only if something must see what came before it.
func (a *applier) batchOptions(proposals []proposal) store.BatchOptions {
	const rowOverheadBytes = 64
	bytes, reads := 4*rowOverheadBytes, false
	for _, p := range proposals {
		bytes += len(p.entry.Data)
		reads = reads || p.Chores
		for _, batch := range p.Batches {
			bytes += (len(batch.Writes) + 1) * rowOverheadBytes
			reads = reads || batch.LinkStep != nil || batch.Upkeep != nil || slices.ContainsFunc(batch.Writes, func(write *messages.Write) bool { return a.readsRows(write, p.Stamp) })
		}
	}
	return store.BatchOptions{Bytes: bytes, Readable: reads}
}

// apply writes the effects of some of the proposals to a batch, and fills in their results. It
// stops early if the batch grows large or a check begins, but not before an index. After an error the caches are
// ahead of the rows, and the applier is of no use.
func (a *applier) apply(batch store.Batch, proposals []proposal, results []*messages.ProposalResult, notBefore uint64) (applied int, err error) {
	a.lanes.makeRoom()
	a.batch = batch
	for i, p := range proposals {
		results[i] = &messages.ProposalResult{Term: p.entry.Term, Index: p.entry.Index, Id: p.Id}
		if err := a.applyEntry(p.Proposal, results[i]); err != nil {
			return applied, err
		}
		if applied++; (batch.Bytes() > maxRewrittenBytes || p.ordersCheck()) && p.entry.Index > notBefore {
			break
		}
	}
	a.entry = nil
	return applied, a.saveTrees()
}

func (a *applier) applyEntry(entry *messages.Proposal, result *messages.ProposalResult) (err error) {
	a.entry, a.level, a.rangeBudget, a.rewrittenBytes = entry, messages.Level(entry.Level), budget{rows: maxRangeRows, bytes: maxRangeBytes}, 0
	a.tickLeases(result.Term)
	a.liftHistories()
	result.Results, result.Codes = make([]*messages.BatchResult, len(entry.Batches)), make([]messages.Code, len(entry.Batches))
	for i, batch := range entry.Batches {
		switch {
		case batch.LinkStep != nil:
			// A step needs no lane: it names the state that it starts from.
			result.Results[i], err = a.applyLinkStep(batch.LinkStep)
		case batch.Upkeep != nil && a.level > messages.FirstLevel:
			result.Results[i], err = a.applyUpkeep(batch.Upkeep)
		default:
			result.Results[i], result.Codes[i], err = a.applyOnce(batch)
		}
		if err != nil {
			return err
		}
		a.meta.Writes += batch.Weight()
		a.raiseFormat(batch)
	}
	if entry.Chores {
		if err := errors.Join(a.expire(), a.evict(), a.evictOrphans(), a.endLeases(), a.collectTombstones(), a.tendHistories()); err != nil {
			return err
		}
	}
	if err := a.handOver(); err != nil {
		return err
	}
	return a.closeEntry()
}

// raiseFormat notes that a batch may have left rows that an older format cannot
// hold. Even a refused batch counts, because its result is kept for retries.
func (a *applier) raiseFormat(batch *messages.Batch) {
	if format := messages.Level(a.meta.Format); format < a.level {
		if needed := min(batch.Level(), a.level); needed > format {
			a.meta.Format = needed
		}
	}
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
