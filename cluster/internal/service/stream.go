package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

const largePageBytes = 1 << 20

// errBrokenOff is a reply that ends within a page, so that nothing more can be said in it.
var errBrokenOff = errors.New("the reply was broken off")

// Outlet is a front's end of a [Stream]. Its Write goes to the client, and may block.
type Outlet interface {
	io.Writer
	// BeginPage comes before the front is given a page. It may be the same one as last time,
	// so the front goes back to how it stood at the last EndPage.
	BeginPage()
	// EndPage follows a page that has been written whole, or that could not be read. It reports
	// whether more are wanted.
	EndPage() (more bool)
}

// Stream is the reply to a scan or a watch. A front encodes each page into it, which never
// blocks. The stream sends that once the front has returned, and so has let go of the page.
//
// If the client is slow and others need the memory, the rest of a page is dropped. It is read
// and encoded again when the client reads on. So the front must encode it alike each time.
type Stream struct {
	outlet  Outlet
	budgets *budgets
	// loose is what was written between pages, and goes ahead of the next.
	loose []byte
	// filling is set while a page is passed to the front.
	filling *parcel
	tree    string
	// large is set if the last page was, since the next is likely to be.
	large bool
	begun bool
	err   error
}

// StreamTo returns the stream for the caller's scan or watch.
func (c *Caller) StreamTo(outlet Outlet) *Stream {
	c.stream = &Stream{outlet: outlet, budgets: c.service.budgets}
	return c.stream
}

// Write never fails.
func (s *Stream) Write(data []byte) (int, error) {
	if s.filling != nil {
		s.filling.add(data)
	} else {
		s.loose = append(s.loose, data...)
	}
	return len(data), nil
}

// Flush sends what has been written since the last page, unless the reply is broken.
func (s *Stream) Flush() error {
	s.send(s.loose)
	s.loose = s.loose[:0]
	return s.err
}

// Begun reports whether anything has gone to the client.
func (s *Stream) Begun() bool { return s.begun }

func (s *Stream) send(data []byte) {
	if s.err == nil && len(data) > 0 {
		s.begun = true
		if _, err := s.outlet.Write(data); err != nil {
			s.breakOff(err)
		}
	}
}

func (s *Stream) breakOff(cause error) { s.err = fmt.Errorf("%w: %w", errBrokenOff, cause) }

// relayOf returns the relay of the stream that a context is charged to.
func relayOf(ctx context.Context, tree string) model.Relay {
	c, charged := ctx.Value(callerKey{}).(*Caller)
	if !charged || c.stream == nil {
		return model.Once
	}
	c.stream.tree = tree
	return func(kind model.PageKind, pass func() error) error { return c.stream.relay(ctx, kind, pass) }
}

func (s *Stream) relay(ctx context.Context, kind model.PageKind, pass func() error) error {
	for sent, pageBytes := 0, 0; s.err == nil; {
		p := &parcel{skip: sent}
		first, err := s.fill(ctx, kind, p, pass)
		switch {
		case sent == 0 && err != nil:
			s.outlet.EndPage()
			return err
		case sent > 0 && (err != nil || p.pageBytes != pageBytes):
			s.budgets.shelf.remove(p)
			s.breakOff(cmp.Or(err, errors.New("a page has changed")))
			return s.err
		}
		pageBytes = p.pageBytes
		if sent += s.deliver(p, first); sent == pageBytes && s.err == nil {
			if s.loose = nil; !s.outlet.EndPage() {
				return model.ErrEnough
			}
			return nil
		}
	}
	return s.err
}

// fill has the front encode a page, in its turn. A turn never waits for a client.
func (s *Stream) fill(ctx context.Context, kind model.PageKind, p *parcel, pass func() error) (first []byte, err error) {
	s.outlet.BeginPage()
	var queues [3]slots
	switch kind {
	case model.Rows:
		queues = s.budgets.rows.queuesFor(s.tree, s.large)
	case model.Changes:
		queues = s.budgets.changes.queuesFor(s.tree, s.large)
	}
	for _, queue := range queues {
		if err := queue.take(ctx); err != nil {
			return nil, err
		}
		defer queue.giveBack()
	}
	p.add(s.loose)
	s.filling = p
	defer func() { s.filling = nil }()
	if err := pass(); err != nil {
		return nil, err
	}
	if kind != model.Mark {
		s.large = p.pageBytes > largePageBytes
	}
	return s.budgets.shelf.put(p), nil
}

// deliver sends a parcel until it ends or is dropped, and returns how much that was.
func (s *Stream) deliver(p *parcel, first []byte) (sent int) {
	defer s.budgets.shelf.remove(p)
	for piece := first; len(piece) > 0 && s.err == nil; piece = s.budgets.shelf.nextPiece(p) {
		s.send(piece)
		sent += len(piece)
	}
	return sent
}
