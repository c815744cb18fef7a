package session

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// A watch pauses for longer than a call does, and at random: all of a node's
// watchers lose it at one moment, and each needs a new connection.
const firstWatchPause, longestWatchPause = 10 * time.Millisecond, 400 * time.Millisecond

// Watch passes on pages until page returns false, and then returns nil. It waits
// for its first page as any call would. After that it starts again from the last
// page as often as it must, until ctx ends.
func (s *Session) Watch(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if err := model.ValidateWatch(request); err != nil {
		return err
	}
	w := watcher{request: request, page: page}
	if _, ok := ctx.Deadline(); !ok {
		w.beginBy = time.Now().Add(DefaultWait)
	}
	return s.follow(ctx, &w)
}

// watcher is how far a watch has come.
type watcher struct {
	request *messages.WatchRequest
	page    func(*messages.WatchPage) bool
	// beginBy is when to stop waiting for the first page; zero for never.
	beginBy        time.Time
	begun, stopped bool
	// These start afresh at each page. limit is the time that the next attempt gets.
	pauses, patience rules.Backoff
	limit            time.Duration
}

func (w *watcher) resetBackoffs() {
	w.pauses, w.patience = rules.Backoff{First: firstWatchPause, Longest: longestWatchPause}, newPatience()
	w.limit = w.patience.Next()
}

func (w *watcher) deliver(page *messages.WatchPage) bool {
	w.request = &messages.WatchRequest{Tree: w.request.Tree, Prefix: w.request.Prefix, ValuePrefix: w.request.ValuePrefix, History: w.request.History || w.request.Revision != 0, From: page.Next}
	w.begun, w.beginBy = true, time.Time{}
	w.resetBackoffs()
	w.stopped = !w.page(page)
	return !w.stopped
}

func (s *Session) follow(caller context.Context, w *watcher) error {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	w.resetBackoffs()
	var reason model.Transient
	for ctx.Err() == nil && s.life.Err() == nil {
		by := time.Now().Add(w.limit)
		if !w.beginBy.IsZero() && w.beginBy.Before(by) {
			if by = w.beginBy; time.Until(by) <= 0 {
				return gaveUp(model.ErrUnavailable, string(reason), context.DeadlineExceeded)
			}
		}
		err := s.backend.Watch(ctx, by, w.request, w.deliver)
		latest, again := errors.AsType[model.Transient](err)
		switch {
		case w.stopped:
			return nil
		case ctx.Err() != nil:
			continue
		case again:
			reason = latest
		case !w.begun || !errors.Is(err, model.ErrOverloaded):
			return err
		}
		if latest == model.NoAnswer {
			w.limit = w.patience.Next()
		}
		pause := w.pauses.Next()
		sleep(ctx, pause/2+rand.N(pause/2))
	}
	switch {
	case caller.Err() == nil:
		return model.ErrClosedUnavailable
	case w.begun:
		return endOf(caller)
	}
	return gaveUp(model.ErrUnavailable, string(reason), endOf(caller))
}
