package kv

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/heliograph-kv/heliograph/messages"
)

// WatchOption is an option of [Tree.Watch]: [WithInitial], [ResumeFrom], a [Prefix] or, in a
// [History], [AtRevision].
type WatchOption interface {
	applyToWatch(*messages.WatchRequest) error
}

type watchOption func(*messages.WatchPoint)

func (o watchOption) applyToWatch(request *messages.WatchRequest) error {
	o(request.From)
	if request.From.Initial && request.From.Position != nil {
		return fmt.Errorf("%w: a watch starts from the initial state or from a position, not both", ErrInvalid)
	}
	return nil
}

// WithInitial begins a watch with a put for each key that exists, and then
// [ChangeSynced]. Whoever applies all the changes in order has the tree as it is
// from then on.
func WithInitial() WatchOption {
	return watchOption(func(from *messages.WatchPoint) { from.Initial = true })
}

// ResumeFrom begins a watch just after the change that had this position, on any
// data node of the site. The zero Position is refused. One that is too old, or is
// of another tree or site, or from before a restore, is [ErrTrimmed].
func ResumeFrom(position Position) WatchOption {
	return watchOption(func(from *messages.WatchPoint) {
		from.Position = &messages.Position{Feed: position.feed, Index: position.index}
	})
}

func (r KeyRange) applyToWatch(request *messages.WatchRequest) error {
	if r != Prefix(r.start) || len(request.Prefix) > 0 {
		return fmt.Errorf("%w: a watch takes one prefix, and no other range", ErrInvalid)
	}
	request.Prefix = []byte(r.start)
	return nil
}

// Watch yields the tree's changes in order, whatever its mode. Each loop over it
// is a new watch, which starts when the loop does: it gets every write made after
// its first change, and that one comes at once, if only as a [ChangeProgress].
//
// It carries on through failovers and outages with no gap and no repeat. Its last
// pair has the error that ended it: ctx's, [ErrClosed], [ErrUnauthorized] once its
// token is revoked, or [ErrTrimmed] if the loop fell further behind than the site's
// feed reaches. A slow loop slows nobody else.
// The default wait of 5 seconds covers only the start.
func (h *handle) Watch(ctx context.Context, options ...WatchOption) iter.Seq2[Change, error] {
	request := &messages.WatchRequest{Tree: h.name, From: new(messages.WatchPoint), History: h.mode == messages.Mode_MODE_HISTORY}
	var badOption error
	for _, option := range options {
		badOption = cmp.Or(badOption, option.applyToWatch(request))
	}
	if request.Revision != 0 && request.From.Position != nil {
		badOption = fmt.Errorf("%w: a watch starts from a revision or from a position, not both", ErrInvalid)
	}
	return func(yield func(Change, error) bool) {
		err := badOption
		if err == nil {
			err = h.watch(ctx, request, yield)
		}
		if err != nil {
			yield(Change{}, h.wrap("watch", err))
		}
	}
}

func (h *handle) watch(ctx context.Context, request *messages.WatchRequest, yield func(Change, error) bool) error {
	var malformed error
	err := h.site.Watch(ctx, request, func(page *messages.WatchPage) bool {
		for _, from := range page.Changes {
			var change Change
			if change, malformed = newChange(page.Next.GetPosition().GetFeed(), from); malformed != nil || !yield(change, nil) {
				return false
			}
		}
		return true
	})
	return cmp.Or(err, malformed)
}
