package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

const backupPartBytes = 1 << 20

func (a *api) rpcScan(w http.ResponseWriter, r *request) error {
	scan := new(messages.ScanRequest)
	if err := a.readMessage(w, r, scan); err != nil {
		return err
	}
	if err := model.ValidateRange(scan.Range); err != nil {
		return err
	}
	if hasUnknownFields(scan.Range) {
		return errUnknownFields
	}
	if refusal := a.barrier(r, scan.Stale); refusal != nil {
		return a.answer(w, refusal)
	}
	return a.stream(w, r, func(send func(*messages.StreamPart) error) error {
		cursor, err := a.Site.Scan(scan.Range)
		if err != nil {
			return err
		}
		defer cursor.Close()
		for {
			page, err := cursor.Next()
			if err != nil || len(page) == 0 {
				return err
			}
			if err := send(&messages.StreamPart{Entries: page}); err != nil {
				return err
			}
		}
	})
}

func (a *api) rpcBackup(w http.ResponseWriter, r *request) error {
	if refusal := a.barrier(r, false); refusal != nil {
		return a.answer(w, refusal)
	}
	return a.stream(w, r, func(send func(*messages.StreamPart) error) error {
		return a.Site.Backup(session.WriterFunc(func(data []byte) (int, error) {
			for part := range slices.Chunk(data, backupPartBytes) {
				if err := send(&messages.StreamPart{Data: part}); err != nil {
					return 0, err
				}
			}
			return len(data), nil
		}))
	})
}

func (a *api) rpcWatch(w http.ResponseWriter, r *request) error {
	watch := new(messages.WatchRequest)
	if err := a.readMessage(w, r, watch); err != nil {
		return err
	}
	if err := model.ValidateWatch(watch); err != nil {
		return err
	}
	if hasUnknownFields(watch.From) || hasUnknownFields(watch.From.GetPosition()) {
		return errUnknownFields
	}
	if refusal := a.barrier(r, false); refusal != nil {
		return a.answer(w, refusal)
	}
	return a.watching(w, r, func(ctx context.Context, out *outlet) error {
		return a.sendParts(w, out, func(send func(*messages.StreamPart) error) error {
			var revoked error
			err := a.Site.Watch(ctx, watch, func(page *messages.WatchPage) bool {
				revoked = a.admit(w, r, trust.Read)
				return revoked == nil && send(&messages.StreamPart{Watch: page}) == nil && out.flush() == nil
			})
			return cmp.Or(err, revoked, errShuttingDown)
		})
	})
}

// stream is sendParts in a slot for a stream.
func (a *api) stream(w http.ResponseWriter, r *request, produce func(send func(*messages.StreamPart) error) error) error {
	if err := a.beginStream(r); err != nil {
		return err
	}
	defer a.endStream()
	return a.sendParts(w, paced(w), produce)
}

// sendParts answers with the parts that produce sends, and a last one that says
// whether that was all. A failure before the first part is a refusal, so that the
// client may try another node.
func (a *api) sendParts(w http.ResponseWriter, out io.Writer, produce func(send func(*messages.StreamPart) error) error) error {
	begun := false
	send := func(part *messages.StreamPart) error {
		if !begun {
			begun = true
			w.Header().Set("Content-Type", rpc.ContentType)
			if err := writeFrame(out, &messages.ClientAnswer{Route: a.route()}); err != nil {
				return err
			}
		}
		return writeFrame(out, part)
	}
	last := &messages.StreamPart{Last: true}
	switch err := produce(send); {
	case err == nil:
	case begun:
		last.Failure = err.Error()
	case errors.Is(err, model.ErrWrongMode) || errors.Is(err, model.ErrTrimmed):
		return err
	default:
		return a.answer(w, notServing(err))
	}
	_ = send(last) // It fails only if the client has gone.
	return nil
}

func writeFrame(w io.Writer, message rpc.Message) error {
	frame, err := rpc.Frame(message)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}
