package watch

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

const progressEvery = time.Second

var (
	errFellBehind = fmt.Errorf("%w: the feed no longer reaches back to it; watch again with the initial state, or raise --feed-size", model.ErrTrimmed)
	errOtherFeed  = fmt.Errorf("%w: it is of another tree or site, or from before a restore; watch again with the initial state", model.ErrTrimmed)
	// errBecameHistory is met by a watch that has had all the feed of a tree which has since taken that mode.
	errBecameHistory = fmt.Errorf("%w: the tree has become a history tree; watch again with the initial state", model.ErrTrimmed)
)

// watcher is one watch.
type watcher struct {
	*Hub
	sleeper
	source
	valuePrefix []byte
	relay       model.Relay
	deliver     func(*messages.WatchPage) bool

	// In a journal, so many changes of the revision after the position have been passed.
	passed uint32
	// initial is set until the initial state has been sent, and through is the
	// last row of it that has.
	initial bool
	through []byte

	sentAt time.Time
}

// Watch passes deliver a tree's changes, page by page, until deliver returns false,
// ctx ends, or the feed cannot go on from the watch's position.
func (h *Hub) Watch(ctx context.Context, request *messages.WatchRequest, relay model.Relay, deliver func(*messages.WatchPage) bool) error {
	w := &watcher{Hub: h, source: source{tree: request.Tree}, valuePrefix: request.ValuePrefix, relay: relay, deliver: deliver}
	w.sleeper = sleeper{prefix: string(request.Prefix), wants: w.isWanted, woken: make(chan struct{}, 1)}
	page, err := h.state.ReadFeed(w.tree, 0, 0)
	switch from := request.From; {
	case err != nil:
	case page.IsHistory || request.History || request.Revision != 0 || w.isInJournal(from.GetPosition()):
		w.history = true
		err = w.beginHistory(ctx, request)
	case from.GetInitial():
		err = w.sendInitial(ctx, from)
	default:
		err = w.begin(from.GetPosition())
	}
	if err == nil {
		err = w.follow(ctx)
	}
	if errors.Is(err, errBecameHistory) {
		err = w.followNewHistory(ctx)
	}
	return model.UnlessEnough(err)
}

// feed tells this tree's positions from those of any other, or of another life of the site.
func (w *watcher) feed() uint64 {
	hash := fnv.New64a()
	hash.Write(append(binary.BigEndian.AppendUint64(nil, w.incarnation), w.tree...))
	if w.history {
		return (hash.Sum64()|1)<<32 | uint64(w.passed)
	}
	return hash.Sum64() | 1
}

// send must be called within the relay.
func (w *watcher) send(changes ...*messages.Change) error {
	next := &messages.WatchPoint{Position: &messages.Position{Feed: w.feed(), Index: w.position}, Initial: w.initial, Through: w.through}
	if !w.deliver(&messages.WatchPage{Changes: changes, Next: next}) {
		return model.ErrEnough
	}
	w.sentAt = time.Now()
	return nil
}

func (w *watcher) sendMark(kind messages.Change_Kind) error {
	return w.relay(model.Mark, func() error { return w.send(&messages.Change{Kind: kind, Index: new(w.position)}) })
}

// begin starts at a position, or else at the end of the feed.
func (w *watcher) begin(from *messages.Position) error {
	page, err := w.state.ReadFeed(w.tree, from.GetIndex(), 0)
	if err != nil {
		return err
	}
	w.incarnation, w.position = page.Incarnation, page.Head
	if from != nil {
		if w.position = from.Index; from.Feed != w.feed() {
			return errOtherFeed
		} else if page.Trimmed {
			return errFellBehind
		}
	}
	return w.sendMark(messages.Change_PROGRESS)
}

// sendInitial sends the rows after from.Through. Those up to it were sent as of
// an earlier position, perhaps by another node, so they are first brought up to date.
func (w *watcher) sendInitial(ctx context.Context, from *messages.WatchPoint) error {
	snapshot, err := w.state.Snapshot(w.tree, []byte(w.prefix), from.Through)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	w.incarnation, w.position, w.initial, w.through = snapshot.Incarnation, snapshot.Position, true, from.Through
	if len(w.through) > 0 {
		if w.position = from.Position.GetIndex(); from.Position.GetFeed() != w.feed() || w.position > snapshot.Position {
			return errOtherFeed
		}
	}
	for w.position < snapshot.Position && err == nil {
		_, err = w.sendChanges(ctx, snapshot.Position)
	}
	for more := true; more && err == nil; {
		more, err = w.sendRows(ctx, snapshot)
	}
	if errors.Is(err, store.ErrPinned) {
		return fmt.Errorf("%w: %w", model.ErrTrimmed, err)
	}
	if err != nil {
		return err
	}
	w.initial, w.through = false, nil
	return w.sendMark(messages.Change_SYNCED)
}

func (w *watcher) sendRows(ctx context.Context, snapshot *state.Snapshot) (more bool, err error) {
	err = w.relay(model.Rows, func() error {
		if more {
			snapshot.Rewind()
		}
		records, lastRow, err := snapshot.Next()
		if err = errors.Join(context.Cause(ctx), err); err != nil || len(records) == 0 {
			return err
		}
		more, w.through = true, lastRow
		changes := make([]*messages.Change, len(records))
		for i, record := range records {
			changes[i] = &messages.Change{Kind: messages.Change_PUT, Record: record}
		}
		return w.send(changes...)
	})
	return more, err
}

func (w *watcher) isWanted(record *messages.Record) bool {
	matches := len(record.Key) >= len(w.prefix) && string(record.Key[:len(w.prefix)]) == w.prefix
	return matches && bytes.HasPrefix(record.Value, w.valuePrefix) && (!w.initial || bytes.Compare(state.RowOf(record), w.through) <= 0)
}

// sendChanges moves on by a page, but not beyond a position.
func (w *watcher) sendChanges(ctx context.Context, through uint64) (atEnd bool, err error) {
	after := w.position
	err = w.relay(model.Changes, func() (err error) {
		var changes []*messages.Change
		if changes, atEnd, err = w.read(ctx, after, through); err != nil {
			return err
		}
		through = w.position // The feed may have grown by the next run.
		if w.initial {
			for _, change := range changes {
				change.Index, change.EndOfBatch = nil, false
			}
		} else if len(changes) == 0 {
			return nil
		}
		return w.send(changes...)
	})
	return atEnd, err
}

func (w *watcher) read(ctx context.Context, after, through uint64) (changes []*messages.Change, atEnd bool, err error) {
	page, err := w.state.ReadFeed(w.tree, after, pageBytes)
	switch {
	case ctx.Err() != nil:
		return nil, false, context.Cause(ctx)
	case err != nil:
		return nil, false, err
	case page.Incarnation != w.incarnation:
		return nil, false, errOtherFeed
	case page.IsHistory && after == page.Head && !w.initial:
		return nil, false, errBecameHistory
	case page.Trimmed:
		return nil, false, errFellBehind
	}
	changes, w.position, err = changesIn(page, after, through, w.wants)
	return changes, w.position == page.Head && !page.IsHistory, err
}

func (w *watcher) follow(ctx context.Context) error {
	d := w.enter(w.source)
	defer w.leave(d)
	quiet := time.NewTimer(progressEvery)
	defer quiet.Stop()
	sendNext := func(ctx context.Context) (atEnd bool, err error) { return w.sendChanges(ctx, math.MaxUint64) }
	if w.history {
		sendNext = w.sendRevisions
	}
	for {
		atEnd, err := sendNext(ctx)
		if err == nil {
			err = w.showProgress()
		}
		if err == nil && atEnd {
			err = w.wait(ctx, d, quiet)
		}
		if err != nil {
			return err
		}
	}
}

// showProgress is silent on a node that is out of touch, so that a client moves on.
func (w *watcher) showProgress() error {
	if time.Since(w.sentAt) < progressEvery {
		return nil
	}
	if w.sentAt = time.Now(); !w.inTouch() {
		return nil
	}
	return w.sendMark(messages.Change_PROGRESS)
}

// wait returns once the watcher has something to read.
func (w *watcher) wait(ctx context.Context, d *dispatcher, quiet *time.Timer) error {
	for d.park(&w.sleeper) {
		quiet.Reset(progressEvery - time.Since(w.sentAt))
		select {
		case <-w.woken:
			return nil
		case <-ctx.Done():
			d.unpark(&w.sleeper)
			return context.Cause(ctx)
		case <-quiet.C:
		}
		if d.unpark(&w.sleeper); len(w.woken) > 0 {
			<-w.woken
			return nil
		}
		if err := w.showProgress(); err != nil {
			return err
		}
	}
	return nil
}
