package rpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

const backupPartBytes = 256 << 10

func scan(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.ScanRequest)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	if hasUnknownFields(request.Range) {
		return errUnknownFields
	}
	parts := newStream(w, r, front.Paced(w))
	return parts.end(r.Caller.Once().Scan(r.Context(), request, func(page []*messages.KeyValue) bool {
		return parts.add(&messages.StreamPart{Entries: page})
	}))
}

func backup(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.BackupRequest)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	parts := newStream(w, r, front.Paced(w))
	return parts.end(r.Caller.Once().Backup(r.Context(), iofunc.Writer(func(data []byte) (int, error) {
		for part := range slices.Chunk(data, backupPartBytes) {
			if !parts.add(&messages.StreamPart{Data: part}) {
				return 0, parts.err
			}
		}
		return len(data), nil
	}), request))
}

func watch(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.WatchRequest)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	if hasUnknownFields(request.From) || hasUnknownFields(request.From.GetPosition()) {
		return errUnknownFields
	}
	return front.Watching(w, r, func(ctx context.Context, out *front.Outlet) error {
		parts := newStream(w, r, out)
		parts.flush = out.Flush
		err := r.Caller.Once().Watch(ctx, request, func(page *messages.WatchPage) bool {
			return parts.add(&messages.StreamPart{Watch: page})
		})
		return parts.end(cmp.Or(err, service.NotServing(front.ErrShuttingDown)))
	})
}

// stream is an answer that is followed by parts, and the [service.Outlet] for them.
type stream struct {
	io.Writer
	r      *front.Request
	frames *service.Stream
	// flush is set if no part may wait for the next.
	flush func() error
	// answer is kept, to be the same if the first page is encoded again.
	answer *messages.ClientAnswer
	// answered is set once the answer has been sent, or is in the page that is being encoded.
	answered bool
	// delivered is set once a page has been sent whole.
	delivered bool
	// err is a failure to encode. Nothing is sent after it, so that a stream
	// with a gap never has a last part.
	err error
}

func newStream(w http.ResponseWriter, r *front.Request, out io.Writer) *stream {
	w.Header().Set("Content-Type", rpcwire.ContentType)
	s := &stream{Writer: out, r: r}
	s.frames = r.Caller.StreamTo(s)
	return s
}

func (s *stream) BeginPage() { s.answered = s.delivered }

func (s *stream) EndPage() bool {
	s.delivered = s.frames.Begun()
	s.answered = s.delivered
	return s.flush == nil || s.flush() == nil
}

// add reports whether the part could be encoded.
func (s *stream) add(part *messages.StreamPart) bool {
	if s.answer == nil {
		s.answer = &messages.ClientAnswer{Route: routeOf(s.r)}
	}
	if !s.answered {
		s.addFrame(s.answer)
		s.answered = true
	}
	s.addFrame(part)
	return s.err == nil
}

func (s *stream) addFrame(message rpcwire.Message) {
	frame, err := rpcwire.Frame(message)
	if s.err = cmp.Or(s.err, err); s.err == nil {
		_, s.err = s.frames.Write(frame)
	}
}

// end sends the last part, which says whether the stream is whole. If it failed before
// its first part, end returns the failure instead, so that the client may try another node.
func (s *stream) end(failure error) error {
	// The client says by itself that the stream was cut short.
	if cut, ok := errors.AsType[model.CutShort](failure); ok {
		failure = service.NotServing(cut.Cause)
	}
	last := &messages.StreamPart{Last: true}
	if failure != nil {
		if !s.frames.Begun() {
			return failure
		}
		last.Failure = failure.Error()
	}
	s.add(last)
	_ = s.frames.Flush() // It fails only if the client has gone.
	return nil
}
