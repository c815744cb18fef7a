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

const backupPartBytes = 1 << 20

func scan(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.ScanRequest)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	if hasUnknownFields(request.Range) {
		return errUnknownFields
	}
	parts := stream{w: w, r: r, out: front.Paced(w)}
	return parts.end(r.Caller.Once().Scan(r.Context(), request, func(page []*messages.KeyValue) bool {
		return parts.send(&messages.StreamPart{Entries: page})
	}))
}

func backup(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.BackupRequest)
	if err := readMessage(w, r, request); err != nil {
		return err
	}
	parts := stream{w: w, r: r, out: front.Paced(w)}
	return parts.end(r.Caller.Once().Backup(r.Context(), iofunc.Writer(func(data []byte) (int, error) {
		for part := range slices.Chunk(data, backupPartBytes) {
			if !parts.send(&messages.StreamPart{Data: part}) {
				return 0, parts.err
			}
		}
		return len(data), nil
	}), request.NewestFormat))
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
		parts := stream{w: w, r: r, out: out}
		err := r.Caller.Once().Watch(ctx, request, func(page *messages.WatchPage) bool {
			return parts.send(&messages.StreamPart{Watch: page}) && out.Flush() == nil
		})
		return parts.end(cmp.Or(err, service.NotServing(front.ErrShuttingDown)))
	})
}

// stream is an answer that is followed by parts.
type stream struct {
	w     http.ResponseWriter
	r     *front.Request
	out   io.Writer
	begun bool
	// err is the first failure to send. Nothing is sent after it, so that a stream
	// with a gap never has a last part.
	err error
}

// send reports whether the client is still there.
func (s *stream) send(part *messages.StreamPart) bool {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", rpcwire.ContentType)
		s.writeFrame(&messages.ClientAnswer{Route: routeOf(s.r)})
	}
	s.writeFrame(part)
	return s.err == nil
}

func (s *stream) writeFrame(message rpcwire.Message) {
	frame, err := rpcwire.Frame(message)
	if s.err = cmp.Or(s.err, err); s.err == nil {
		_, s.err = s.out.Write(frame)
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
		if !s.begun {
			return failure
		}
		last.Failure = failure.Error()
	}
	s.send(last)
	return nil
}
