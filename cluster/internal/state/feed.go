package state

import (
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// group is records of one tree that enter the feed together.
type group struct {
	tree *tree
	// batchID is not 0 for an atomic batch, whose records are prepared and are
	// followed by a commit.
	batchID, origin uint64
	// sender is the incarnation that shipped them, or 0.
	sender    uint64
	published bool
	restated  bool
}

// beginGroup starts a group of this site's own records, at the clock's time. One
// group must end before the next begins.
func (a *applier) beginGroup(t *tree, atomic bool) *group {
	a.group = group{tree: t, origin: a.meta.Incarnation()}
	if atomic {
		a.group.batchID = a.meta.Clock
	}
	return &a.group
}

// newRecord returns a put at the clock's time. It is valid until the next call.
func (a *applier) newRecord(g *group, key []byte) *messages.Record {
	a.record = messages.Record{Key: key, Time: a.meta.Clock, Origin: g.origin}
	return &a.record
}

// publish gives a record the tree's next position. It is encoded here, once.
func (a *applier) publish(g *group, r *messages.Record) (err error) {
	t, start := g.tree, len(a.arena)
	r.Mode, r.BatchId, r.Prepared = t.Mode, g.batchID, g.batchID != 0 && r.Kind != messages.Record_COMMIT
	if a.arena, err = codec.AppendRecord(a.arena, r); err != nil {
		return err
	}
	a.touch(t)
	if len(t.runs) == 0 {
		t.first = t.Head + 1
	}
	// A touch has its put's origin, which must not split its batch in two.
	origin := r.Origin
	if r.Kind == messages.Record_TOUCH {
		origin = g.origin
	}
	if n := len(t.runs); n == 0 || t.runs[n-1].Origin != origin || t.runs[n-1].Sender != g.sender || t.runs[n-1].BatchId != g.batchID || t.runs[n-1].Restated != g.restated {
		t.runs = append(t.runs, &messages.FeedRun{Origin: origin, Sender: g.sender, BatchId: g.batchID, Restated: g.restated})
	}
	run := t.runs[len(t.runs)-1]
	run.Records = append(run.Records, slices.Clip(a.arena[start:]))
	t.Head, t.HeadTime, g.published = t.Head+1, r.Time, true
	return nil
}

// endGroup commits a batch, and lists the group's tombstones for collection.
func (a *applier) endGroup(g *group) error {
	if g.batchID != 0 && g.published {
		commit := a.newRecord(g, nil)
		commit.Kind, commit.Time = messages.Record_COMMIT, g.batchID
		if err := a.publish(g, commit); err != nil {
			return err
		}
	}
	a.record = messages.Record{}
	return a.digGraves(g.tree)
}

// breakFeed leaves a gap after which no earlier position can be read on from.
func (t *tree) breakFeed() { t.Head, t.HeadTime, t.Feed, t.runs = t.Head+1, 0, nil, nil }

// closeEntry writes one feed row for each tree that the entry added to.
func (a *applier) closeEntry() error {
	meta := a.meta
	if len(meta.FeedSizes) == 0 {
		meta.FeedSizes = []uint64{0}
	}
	newest := len(meta.FeedSizes) - 1
	generation := meta.FeedGeneration + uint64(newest)
	for _, t := range a.touched {
		t.touched = false
		a.noteCollectable(t)
		if err := a.writeJournal(t); err != nil {
			return err
		}
		if len(t.runs) == 0 {
			continue
		}
		t.Feed = slices.DeleteFunc(t.Feed, func(start *messages.FeedStart) bool { return start.Generation < meta.FeedGeneration })
		if n := len(t.Feed); n == 0 || t.Feed[n-1].Generation != generation {
			t.Feed = append(t.Feed, &messages.FeedStart{Generation: generation, Position: t.first})
		}
		a.key = appendFeedKey(a.key[:0], generation, t.name, t.Head)
		weight, err := a.batch.SetFeedRow(generation, meta.FeedSizes[newest], a.key, &messages.FeedRow{First: t.first, Runs: t.runs, Stamp: a.entry.Stamp})
		if err != nil {
			return err
		}
		meta.FeedSizes[newest] += weight
		t.runs = nil
		if a.level > messages.FirstLevel {
			t.Stamped, t.Stamp = t.Head, a.entry.Stamp
		}
	}
	clear(a.touched)
	if a.touched, a.arena = a.touched[:0], a.arena[:0]; cap(a.arena) > store.MaxKeptBufferBytes {
		a.arena = nil
	}
	return a.trimFeed()
}

// trimFeed keeps the feed within the primary's bound. It spares the generation
// that was just written to, so there is always room for a whole batch.
func (a *applier) trimFeed() error {
	meta, bound := a.meta, a.entry.FeedBytes
	if bound == 0 {
		return nil
	}
	var total uint64
	for _, size := range meta.FeedSizes {
		total += size
	}
	oldest := meta.FeedGeneration
	for total > bound && len(meta.FeedSizes) > 1 && total > meta.FeedSizes[0] {
		total -= meta.FeedSizes[0]
		meta.FeedSizes, meta.FeedGeneration = meta.FeedSizes[1:], meta.FeedGeneration+1
	}
	if meta.FeedSizes[len(meta.FeedSizes)-1] >= bound/feedGenerations {
		meta.FeedSizes = append(meta.FeedSizes, 0)
	}
	if oldest == meta.FeedGeneration {
		return nil
	}
	return a.batch.DeleteSpan(store.Span{Lower: appendNumberedPrefix(nil, spaceFeed, oldest), Upper: appendNumberedPrefix(nil, spaceFeed, meta.FeedGeneration)})
}
