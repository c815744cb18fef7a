package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// A compaction only moves a number. The rows that it gives up stay for a moment, for the reads that
// have begun, and chores then trim them a part at a time.

func (a *applier) compact(name string, revision int64) *messages.WriteException {
	switch now := revisionsOf(a.trees[name].stored()); {
	case revision <= now.Compacted:
		return &messages.WriteException{Code: messages.Code_COMPACTED, Revision: now.Compacted}
	case revision > now.Latest:
		return &messages.WriteException{Code: messages.Code_FUTURE_REVISION, Revision: now.Latest}
	}
	t := a.historyToStoreIn(name)
	if t == nil {
		return refusal(messages.Code_TOO_MANY_TREES, 0)
	}
	t.History.Revisions.Compacted = revision
	a.scheduleTrim(t.History)
	return &messages.WriteException{Revision: t.History.Revisions.Latest}
}

// scheduleTrim notes when a tree next has rows to remove.
func (a *applier) scheduleTrim(h *messages.StoredHistory) {
	if h.RipeAt == 0 && h.Revisions.Compacted > h.Revisions.Kept {
		h.Ripening, h.RipeAt = h.Revisions.Compacted, a.entry.Stamp+ripenNanos
	}
	due := h.RipeAt
	if h.Revisions.Trimmed < h.Revisions.Kept {
		due = 1
	}
	a.meta.Histories.NextTrim = earliest(a.meta.Histories.NextTrim, due)
}

// dropHistory is one revision, and a compaction to it.
func (a *applier) dropHistory(t *tree) (*messages.WriteException, error) {
	a.touch(t)
	err := a.clearHistory(t, t.History.Revisions.Latest+1)
	a.setDropped(t, true)
	return new(messages.WriteException), errors.Join(err, a.forgetDropped())
}

// clearHistory leaves a tree nothing but a revision. Its leases find that out when they end.
func (a *applier) clearHistory(t *tree, revision int64) error {
	a.forgetLastHead()
	t.journal, t.journalBytes = nil, 0
	t.History = &messages.StoredHistory{Revisions: onlyRevision(revision)}
	return errors.Join(
		a.batch.DeleteSpan(headsOf(t.name, model.Span{})),
		a.batch.DeleteSpan(store.Prefixed(versionPrefix(nil, t.name))),
		a.batch.DeleteSpan(store.Prefixed(journalPrefix(t.name))))
}

// onlyRevision is for a tree that has no past.
func onlyRevision(revision int64) *messages.Revisions {
	return &messages.Revisions{Latest: revision, Compacted: revision, Kept: revision, Opaque: revision, Trimmed: revision}
}

// histories returns the trees that have ever been history trees, by name.
func (a *applier) histories() (trees []*tree) {
	for _, t := range a.trees {
		if t.History != nil {
			trees = append(trees, t)
		}
	}
	slices.SortFunc(trees, func(a, b *tree) int { return strings.Compare(a.name, b.name) })
	return trees
}

// liftHistories takes each revision beyond any that the site may have given out before it lost
// writes. Nobody makes a revision each microsecond, so the clock is ahead of them all, unless it has been set back.
func (a *applier) liftHistories() {
	if a.level == messages.FirstLevel || !a.meta.MustLift() {
		return
	}
	a.meta.Histories.SiteId = a.meta.Membership.GetSiteId()
	for _, t := range a.histories() {
		a.touch(t)
		r := t.History.Revisions
		r.Latest = max(r.Latest+leastLift, int64(max(a.entry.Stamp, a.meta.Clock)/uint64(time.Microsecond)))
		r.Compacted, r.Opaque = r.Latest, r.Latest
		a.scheduleTrim(t.History)
	}
}

// tendHistories compacts what has come of age, and trims some of what has been compacted.
func (a *applier) tendHistories() error {
	chores, now, age := a.meta.Histories, a.entry.Stamp, time.Duration(a.entry.HistoryAge)
	isDue := func(at uint64) bool { return at != 0 && at <= now }
	if chores == nil || (!isDue(chores.NextTrim) && !isDue(messages.AgeDue(chores.Oldest, age))) {
		return nil
	}
	chores.NextTrim, chores.Oldest = 0, 0
	work := budget{rows: maxTrimRows, bytes: maxTrimBytes}
	for _, t := range a.histories() {
		h := t.History
		if isDue(messages.AgeDue(h.Oldest, age)) && !work.spent() {
			if err := a.compactByAge(t, now-uint64(age), &work); err != nil {
				return err
			}
		}
		// A run of trimming keeps its target, since it does not go back to the rows that it has passed.
		if isDue(h.RipeAt) && h.Revisions.Trimmed == h.Revisions.Kept {
			a.touch(t)
			h.Revisions.Kept, h.RipeAt = h.Ripening, 0
		}
		if h.Revisions.Trimmed < h.Revisions.Kept && !work.spent() {
			if err := a.trim(t, &work); err != nil {
				return err
			}
		}
		a.scheduleTrim(h)
		chores.Oldest = earliest(chores.Oldest, h.Oldest)
	}
	return nil
}

// compactByAge keeps the tree as it was at a time, and all since.
func (a *applier) compactByAge(t *tree, oldestKept uint64, work *budget) error {
	h := t.History
	a.touch(t)
	h.Oldest = 0
	return eachJournalRow(a.batch.Reader, journalFrom(t.name, model.Moment{Revision: h.Revisions.Compacted + 1}), func(_ []byte, row *messages.StoredJournal) (bool, error) {
		if row.Stamp > oldestKept || work.spent() {
			h.Oldest = row.Stamp
			return false, nil
		}
		work.spend(row.SizeVT())
		h.Revisions.Compacted = row.Changes[len(row.Changes)-1].Revision
		return true, nil
	})
}

// trim removes the next of the rows that neither a read of the first kept revision needs, nor a watch
// from it. That revision's own rows of the journal stay, and the next run goes through them again.
func (a *applier) trim(t *tree, work *budget) error {
	h := t.History
	a.touch(t)
	kept, rows := h.Revisions.Kept, journalFrom(t.name, model.Moment{Revision: h.Revisions.Trimmed}).After(h.TrimFrom)
	h.TrimFrom = nil
	err := eachJournalRow(a.batch.Reader, rows, func(suffix []byte, row *messages.StoredJournal) (_ bool, err error) {
		for _, c := range row.Changes {
			if c.Revision > kept {
				return false, err
			}
			work.spend(len(c.Key))
			if c.ReplacedRevision != 0 && c.ReplacedRevision < kept {
				err = errors.Join(err, a.batch.Delete(versionKey(a.key[:0], t.name, c.Key, model.Moment{Revision: c.ReplacedRevision, Index: c.ReplacedIndex})))
			}
			if c.Deleted && c.Revision < kept {
				err = errors.Join(err, a.batch.Delete(versionKey(a.key[:0], t.name, c.Key, model.Moment{Revision: c.Revision, Index: c.Index})))
			}
		}
		if row.Changes[len(row.Changes)-1].Revision < kept {
			err = errors.Join(err, a.batch.Delete(append(journalPrefix(t.name), suffix...)))
		}
		if work.spent() {
			h.TrimFrom = bytes.Clone(suffix)
		}
		return h.TrimFrom == nil, err
	})
	if h.TrimFrom == nil {
		h.Revisions.Trimmed = kept
	}
	return err
}
