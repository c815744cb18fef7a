package etcdapi

import (
	"cmp"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// fragmentBytes is where a reply is cut, for a watch that allows that.
const fragmentBytes = 3 << 19

// cohort is watches whose changes are read together.
type cohort struct {
	watches []*watch
	// keys may also have those of some watches that have left, which dropped counts.
	keys    model.Spans
	dropped int
}

func (c *cohort) add(w *watch) {
	c.watches, c.keys = append(c.watches, w), c.keys.With(w.keys)
}

func (c *cohort) remove(w *watch) {
	if i := slices.Index(c.watches, w); i >= 0 {
		c.watches = slices.Delete(c.watches, i, i+1)
		if c.dropped++; c.dropped > len(c.watches)/8 {
			c.narrow()
		}
	}
}

// narrow leaves only the keys that are still watched.
func (c *cohort) narrow() {
	spans := make([]model.Span, len(c.watches))
	for i, w := range c.watches {
		spans[i] = w.keys
	}
	c.keys, c.dropped = model.Unite(spans), 0
}

var already = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

// advance sends a page to each cohort, so that one far behind does not hold up the rest. It returns
// a channel that tells of more to send, and a function to call once the wait for that is over.
func (s *watchStream) advance() (woken <-chan struct{}, wake func(), err error) {
	if len(s.byID) == 0 {
		return nil, func() {}, nil
	}
	more, err := s.advanceCurrent()
	if err == nil && len(s.behind.watches) > 0 {
		err = s.advanceBehind()
	}
	if err = cmp.Or(err, s.answerProgress()); err != nil || more || len(s.behind.watches) > 0 {
		return already, func() {}, err
	}
	return s.following.Sleep(s.current.keys, s.through), func() { s.through = max(s.through, s.following.Wake()) }, nil
}

func (s *watchStream) advanceCurrent() (more bool, err error) {
	next, latest, err := s.sendPage(&s.current, model.ChangeQuery{From: model.Moment{Revision: s.through + 1}})
	if err == nil {
		s.through = next - 1
	}
	return next <= latest, err
}

func (s *watchStream) advanceBehind() error {
	from := slices.MinFunc(s.behind.watches, func(a, b *watch) int { return cmp.Compare(a.next, b.next) }).next
	next, _, err := s.sendPage(&s.behind, model.ChangeQuery{From: model.Moment{Revision: from}, Before: model.Moment{Revision: s.through + 1}})
	for _, w := range slices.Clone(s.behind.watches) {
		if w.next = max(w.next, next); w.next > s.through {
			s.behind.remove(w)
			s.current.add(w)
		}
	}
	return err
}

// sendPage sends a cohort some whole revisions, and returns the first that it has not, and the tree's latest.
func (s *watchStream) sendPage(to *cohort, query model.ChangeQuery) (next, latest int64, err error) {
	defer s.dropReply()
	query.Keys, query.Previous = to.keys, slices.ContainsFunc(to.watches, func(w *watch) bool { return w.previous })
	page, err := s.readRevisions(query)
	switch {
	case errors.Is(err, service.ErrLargeReply):
		return query.From.Revision, page.Revisions.Latest, s.cancelOverwhelmed(to, page)
	case err != nil:
		return 0, 0, err
	case page.Gone:
		next = max(page.Revisions.Kept, page.Revisions.Opaque+1)
		for _, w := range slices.Clone(to.watches) {
			if w.next < next && err == nil {
				err = s.cancelCompacted(w, model.FirstWatchable(page.Revisions))
			}
		}
		return next, page.Revisions.Latest, err
	}
	for i := 0; i < len(to.watches) && len(page.Changes) > 0 && err == nil; i++ {
		err = s.sendEvents(to.watches[i], page)
	}
	return page.Next.Revision, page.Revisions.Latest, err
}

// readRevisions reads a page, and on to the end of its last revision.
func (s *watchStream) readRevisions(query model.ChangeQuery) (whole *model.ChangePage, err error) {
	for {
		page, err := s.following.Changes(s.ctx, query)
		if err != nil || page.Gone {
			return page, err
		}
		if whole != nil {
			page.Changes = append(whole.Changes, page.Changes...)
		}
		if whole, s.replyBytes = page, s.replyBytes+page.SizeBytes; page.Next.Index == 0 {
			return whole, nil
		}
		if err := s.caller.Gather(s.ctx, s.replyBytes); err != nil {
			return whole, err
		}
		query.From, query.Before = page.Next, model.Moment{Revision: page.Next.Revision + 1}
	}
}

// cancelOverwhelmed ends the watches that a revision has too much for, as if it had been compacted.
func (s *watchStream) cancelOverwhelmed(to *cohort, page *model.ChangePage) (err error) {
	defer to.narrow()
	for _, w := range slices.Clone(to.watches) {
		if err == nil && slices.ContainsFunc(page.Changes, func(c model.Change) bool { return c.Revision == page.Next.Revision && w.keys.Has(c.Entry.Key) }) {
			err = s.cancelCompacted(w, page.Next.Revision+1)
		}
	}
	return err
}

func (s *watchStream) sendEvents(w *watch, page *model.ChangePage) error {
	var events []*mvccpb.Event
	sizeBytes := 0
	flush := func(more bool) error {
		reply := &pb.WatchResponse{Header: s.header(page.Next.Revision - 1), WatchId: w.id, Events: events, Fragment: more}
		events, sizeBytes, w.quiet = nil, 0, false
		return s.send(reply)
	}
	for _, c := range page.Changes {
		if c.Revision < w.next || (c.Deleted && w.noDelete) || (!c.Deleted && w.noPut) || !w.keys.Has(c.Entry.Key) {
			continue
		}
		event := &mvccpb.Event{Kv: keyValueOf(c.Entry)}
		if c.Deleted {
			event.Type = mvccpb.Event_DELETE
		}
		if w.previous && c.Revision > w.compacted {
			event.PrevKv = keyValueOf(c.Previous)
		}
		const overheadBytes = 96
		size := len(event.Kv.Key) + len(event.Kv.Value) + len(event.PrevKv.GetKey()) + len(event.PrevKv.GetValue()) + overheadBytes
		if w.fragment && len(events) > 0 && sizeBytes+size > fragmentBytes {
			if err := flush(true); err != nil {
				return err
			}
		}
		events, sizeBytes = append(events, event), sizeBytes+size
	}
	if len(events) == 0 {
		return nil
	}
	return flush(false)
}
