package etcdapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	// noWatch is the id in a reply that is for the whole stream, or for a watch that was never made.
	noWatch = -1
	// maxWatchBytes bounds the watches of all streams, of which each counts its keys and watchOverheadBytes.
	maxWatchBytes, watchOverheadBytes = 32 << 20, 256
	// watchTick is how soon an idle stream notices that its token, or its leader, has gone.
	watchTick = time.Second
)

// watch is one of a stream's.
type watch struct {
	id   int64
	keys model.Span
	// start is the revision that was asked for, and next the first that has not been sent. A watch
	// that is not behind is also done with all through the stream's own revision.
	start, next int64
	// compacted is the tree's compaction when the watch began. That revision's events have no previous values.
	compacted int64

	noPut, noDelete, previous, fragment bool
	// notify asks for progress, which is due if the watch has been quiet for an interval.
	notify, quiet bool
}

func (w *watch) sizeBytes() int64 {
	return int64(len(w.keys.Start) + len(w.keys.End) + watchOverheadBytes)
}

// watchStream serves all the watches of one stream on one goroutine. So a notice of progress can
// neither overtake an event, nor follow one that is later than itself.
type watchStream struct {
	*call
	// following is nil until the first watch is made.
	following *service.Following
	byID      map[int64]*watch
	nextID    int64
	// current have had every event through the stream's revision, and behind are catching up.
	current, behind cohort
	through         int64
	// progressAsked is the revision that a notice must reach, or 0 if none is owed.
	progressAsked int64
}

func (c *call) watch() error {
	s := &watchStream{call: c, byID: map[int64]*watch{}}
	defer s.close()
	if err := c.checkLeader(); err != nil {
		return err
	}
	requests, failed := receiveAll[pb.WatchRequest](c, 0)
	progress, ticks := time.NewTicker(c.server.config.ProgressInterval), time.NewTicker(watchTick)
	defer progress.Stop()
	defer ticks.Stop()
	for {
		woken, wake, err := s.advance()
		if err != nil {
			return err
		}
		var ended <-chan struct{}
		if s.following != nil {
			ended = s.following.Ended
		}
		select {
		case <-woken:
			wake()
		case request, open := <-requests:
			// A client that has sent its last request still wants its events.
			if wake(); open {
				err = s.take(request)
			} else if requests, err = nil, <-failed; err == nil && s.following == nil {
				return nil
			}
		case <-progress.C:
			wake()
			err = s.notifyQuiet()
		case <-ticks.C:
			wake()
			err = c.checkLeader()
		case <-ended:
			wake()
			err = rpctypes.ErrGRPCStopped
		case <-c.ctx.Done():
			wake()
			err = context.Cause(c.ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *watchStream) close() {
	for _, w := range s.byID {
		s.server.watchBytes.Add(-w.sizeBytes())
	}
	if s.following != nil {
		s.following.Close()
	}
}

func (s *watchStream) take(request *pb.WatchRequest) error {
	create, cancel := request.GetCreateRequest(), request.GetCancelRequest()
	switch {
	case create != nil:
		return s.create(create)
	case cancel != nil && s.byID[cancel.WatchId] != nil:
		s.remove(s.byID[cancel.WatchId])
		return s.send(&pb.WatchResponse{Header: s.header(s.through), WatchId: cancel.WatchId, Canceled: true})
	case request.GetProgressRequest() != nil && len(s.byID) > 0:
		revisions, err := s.revisions(acknowledged)
		s.progressAsked = revisions.GetLatest()
		return err
	}
	return nil
}

func (s *watchStream) create(r *pb.WatchCreateRequest) error {
	refuse := func(revision int64, reason string) error {
		return s.send(&pb.WatchResponse{Header: s.header(revision), WatchId: noWatch, Created: true, Canceled: true, CancelReason: reason})
	}
	revisions, err := s.revisions(acknowledged)
	if err == nil && s.following == nil {
		if s.following, err = s.caller.Follow(s.server.config.Tree); err == nil {
			s.uncount()
		}
	}
	if errors.Is(err, model.ErrUnauthorized) || errors.Is(err, model.ErrForbidden) {
		return refuse(0, s.statusOf(err).Error())
	} else if err != nil {
		return err
	}
	w := newWatch(r)
	if reason := s.faultOf(w); reason != "" {
		return refuse(revisions.Latest, reason)
	}
	if w.id == 0 {
		for s.byID[s.nextID] != nil {
			s.nextID++
		}
		w.id, s.nextID = s.nextID, s.nextID+1
	}
	if w.next, w.compacted = w.start, revisions.Compacted; w.start == 0 {
		w.next = revisions.Latest + 1
	}
	if len(s.byID) == 0 {
		s.through = revisions.Latest
	}
	s.byID[w.id] = w
	if err := s.send(&pb.WatchResponse{Header: s.header(revisions.Latest), WatchId: w.id, Created: true}); err != nil {
		return err
	}
	switch first := model.FirstWatchable(revisions); {
	case w.next < first:
		return s.cancelCompacted(w, first)
	case w.next <= s.through:
		s.behind.add(w)
	default:
		s.current.add(w)
	}
	return nil
}

func newWatch(r *pb.WatchCreateRequest) *watch {
	key := r.Key
	if len(key) == 0 {
		key = []byte{0}
	}
	return &watch{
		id: r.WatchId, keys: model.SpanOf(key, r.RangeEnd), start: r.StartRevision,
		noPut: slices.Contains(r.Filters, pb.WatchCreateRequest_NOPUT), noDelete: slices.Contains(r.Filters, pb.WatchCreateRequest_NODELETE),
		previous: r.PrevKv, fragment: r.Fragment, notify: r.ProgressNotify, quiet: true,
	}
}

// faultOf says why a watch cannot be made. If it can, it is counted in.
func (s *watchStream) faultOf(w *watch) string {
	switch {
	case w.start < 0:
		return rpctypes.ErrCompacted.Error()
	case len(w.keys.End) > 0 && bytes.Compare(w.keys.Start, w.keys.End) >= 0:
		return "mvcc: watcher range is empty"
	case w.id != 0 && s.byID[w.id] != nil:
		return "mvcc: duplicate watch ID provided on the WatchStream"
	case max(len(w.keys.Start), len(w.keys.End)) > model.MaxKeyBytes+1:
		return fmt.Sprintf("a key is at most %d bytes", model.MaxKeyBytes)
	case s.server.watchBytes.Add(w.sizeBytes()) > maxWatchBytes:
		s.server.watchBytes.Add(-w.sizeBytes())
		return "this node has as many watches as it can hold; use another, or fewer"
	}
	return ""
}

func (s *watchStream) remove(w *watch) {
	delete(s.byID, w.id)
	s.current.remove(w)
	s.behind.remove(w)
	s.server.watchBytes.Add(-w.sizeBytes())
}

// cancelCompacted tells a client to list again, and from which revision it may then watch.
func (s *watchStream) cancelCompacted(w *watch, first int64) error {
	s.remove(w)
	return s.send(&pb.WatchResponse{Header: s.header(0), WatchId: w.id, Canceled: true, CompactRevision: first})
}

// hasBegun is false while a notice would have a client resume from before the revision that it asked for.
func (s *watchStream) hasBegun(w *watch) bool { return w.start <= s.through && w.next <= s.through+1 }

// answerProgress sends the notice that was asked for, once it is true of every watch.
func (s *watchStream) answerProgress() error {
	if s.progressAsked == 0 || s.through < s.progressAsked || len(s.behind.watches) > 0 {
		return nil
	}
	if s.progressAsked = 0; len(s.byID) == 0 || slices.ContainsFunc(s.current.watches, func(w *watch) bool { return !s.hasBegun(w) }) {
		return nil
	}
	return s.send(&pb.WatchResponse{Header: s.header(s.through), WatchId: noWatch})
}

func (s *watchStream) notifyQuiet() error {
	for _, w := range s.current.watches {
		if w.notify && w.quiet && s.hasBegun(w) {
			if err := s.send(&pb.WatchResponse{Header: s.header(s.through), WatchId: w.id}); err != nil {
				return err
			}
		}
		w.quiet = true
	}
	return nil
}
