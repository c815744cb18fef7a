package watch

import (
	"context"
	"errors"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// beginHistory starts a watch of a history tree, and sends its initial state if that is wanted.
func (w *watcher) beginHistory(ctx context.Context, request *messages.WatchRequest) error {
	page, err := w.state.ReadHistory(&messages.HistoryQuery{Tree: w.tree})
	if err != nil {
		return err
	}
	from, first := request.From, model.FirstWatchable(page.Revisions)
	switch at := from.GetPosition(); {
	case at != nil:
		if w.position, w.passed = at.Index, uint32(at.Feed); at.Feed != w.feed() || at.Index >= 1<<63-1 {
			return errOtherFeed
		}
	case request.Revision != 0 && from.GetInitial():
		if w.position = uint64(request.Revision); request.Revision > page.Revisions.Latest {
			return model.CheckRevision(page.Revisions, request.Revision)
		}
	case request.Revision != 0:
		w.position = uint64(request.Revision - 1)
	default:
		w.position = uint64(page.Revisions.Latest)
	}
	if from.GetInitial() {
		return w.sendRevision(ctx, from.Through)
	}
	if next := int64(w.position) + 1; next < first {
		return model.Compacted(next, first)
	}
	return w.sendMark(messages.Change_PROGRESS)
}

// isInJournal tells a position of this tree's journal from one of its feed, also once the tree has been dropped.
func (w *watcher) isInJournal(at *messages.Position) bool {
	journal := watcher{source: source{w.tree, true}}
	return at.GetFeed()>>32 == journal.feed()>>32
}

// followNewHistory goes on with a watch that began before its tree's first write, if all of the tree's past is there.
func (w *watcher) followNewHistory(ctx context.Context) error {
	const firstChange = 2
	page, err := w.state.ReadHistory(&messages.HistoryQuery{Tree: w.tree})
	if err != nil || page.Revisions.Opaque != 0 || page.Revisions.Compacted > firstChange {
		return errBecameHistory
	}
	w.history, w.incarnation, w.position = true, 0, firstChange-1
	return w.follow(ctx)
}

// sendRevision sends the keys after one, as they were at the watcher's position.
func (w *watcher) sendRevision(ctx context.Context, after []byte) error {
	keys := model.SpanOfPrefix([]byte(w.prefix))
	if w.initial, w.through = true, after; len(after) > 0 {
		keys.Start = slices.Concat(after, []byte{0})
	}
	rest := &messages.HistoryQuery{Tree: w.tree, Revision: int64(w.position)}
	for rest.Key, rest.End = keys.Bounds(); rest != nil; {
		query := rest
		err := w.relay(model.Rows, func() error {
			page, err := w.state.ReadHistory(query)
			if err = errors.Join(context.Cause(ctx), err); err != nil {
				return err
			}
			if rest = model.RestOf(query, page); len(page.Entries) == 0 {
				return nil
			}
			changes := make([]*messages.Change, len(page.Entries))
			for i, entry := range page.Entries {
				changes[i], w.through = &messages.Change{Entry: entry}, entry.Key
			}
			return w.send(changes...)
		})
		if err != nil {
			return err
		}
	}
	w.initial, w.through = false, nil
	return w.sendMark(messages.Change_SYNCED)
}

// sendRevisions moves on by a page of the journal.
func (w *watcher) sendRevisions(ctx context.Context) (atEnd bool, err error) {
	query := model.ChangeQuery{
		Tree: w.tree, Keys: model.Spans{model.SpanOfPrefix([]byte(w.prefix))},
		From: model.Moment{Revision: int64(w.position) + 1, Index: w.passed},
	}
	err = w.relay(model.Changes, func() error {
		page, err := w.state.ReadChanges(query)
		if err = errors.Join(context.Cause(ctx), err); err != nil {
			return err
		}
		if page.Gone {
			return model.Compacted(query.From.Revision, model.FirstWatchable(page.Revisions))
		}
		if query.Before == (model.Moment{}) {
			query.Before, atEnd = page.Next, page.Next.Revision > page.Revisions.Latest // The tree may have grown by the next run.
		}
		changes, err := w.changesOf(page, query)
		w.position, w.passed = uint64(page.Next.Revision-1), page.Next.Index
		if len(changes) == 0 || err != nil {
			return err
		}
		return w.send(changes...)
	})
	return atEnd, err
}

func (w *watcher) changesOf(page *model.ChangePage, query model.ChangeQuery) ([]*messages.Change, error) {
	changes := make([]*messages.Change, len(page.Changes))
	for i, c := range page.Changes {
		w.passed = c.Index + 1
		changes[i] = &messages.Change{Entry: c.Entry, Index: new(uint64(c.Revision - 1)), Feed: w.feed()}
		if c.Deleted {
			changes[i].Kind = messages.Change_DELETE
		}
		if i+1 < len(changes) {
			changes[i].EndOfBatch = page.Changes[i+1].Revision != c.Revision
			continue
		}
		// The page may end within the revision, whose other changes may or may not be wanted.
		changes[i].EndOfBatch = true
		query.KeysOnly, query.From, query.Before = true, page.Next, model.Moment{Revision: c.Revision + 1}
		for changes[i].EndOfBatch && query.From.Revision == c.Revision {
			next, err := w.state.ReadChanges(query)
			if err != nil {
				return nil, err
			}
			if next.Gone {
				return nil, model.Compacted(c.Revision, model.FirstWatchable(next.Revisions))
			}
			query.From, changes[i].EndOfBatch = next.Next, len(next.Changes) == 0
		}
	}
	return changes, nil
}

// Follower waits for a history tree's changes on behalf of a reader that reads them itself.
type Follower struct {
	hub        *Hub
	dispatcher *dispatcher
	sleeper    sleeper
	keys       model.Spans
}

// Follow returns a follower, which must be closed.
func (h *Hub) Follow(tree string) *Follower {
	f := &Follower{hub: h, dispatcher: h.enter(source{tree, true})}
	f.sleeper = sleeper{woken: make(chan struct{}, 1), wants: func(record *messages.Record) bool { return f.keys.Has(record.Key) }}
	return f
}

// Sleep implements [model.Follower].
func (f *Follower) Sleep(keys model.Spans, through int64) (woken <-chan struct{}) {
	f.keys, f.sleeper.prefix, f.sleeper.position = keys, string(keys.Prefix()), uint64(through)
	if !f.dispatcher.park(&f.sleeper) {
		f.sleeper.woken <- struct{}{}
	}
	return f.sleeper.woken
}

// Wake implements [model.Follower].
func (f *Follower) Wake() (through int64) {
	if f.dispatcher.unpark(&f.sleeper); len(f.sleeper.woken) > 0 {
		<-f.sleeper.woken
	}
	return int64(f.sleeper.position)
}

// Close implements [model.Follower].
func (f *Follower) Close() { f.hub.leave(f.dispatcher) }
