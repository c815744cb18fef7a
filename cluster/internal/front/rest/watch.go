package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// eventSilence ends a stream on a node that has lost touch with its site, so that
// the client can go on at another. It outlasts a failover.
const eventSilence = 5 * time.Second

var errOutOfTouch = unavailable(errors.New("this node is not in touch with a primary; resume here or at another"))

type jsonCell struct {
	Writer string `json:"writer"`
	Live   bool   `json:"live"`
	Count  *int64 `json:"count,omitzero"`
}

// eventOutlet is a [service.Outlet]. Silence is counted only between pages.
type eventOutlet struct {
	*front.Outlet
	silence *time.Timer
}

func (o *eventOutlet) BeginPage() { o.silence.Stop() }

func (o *eventOutlet) EndPage() bool {
	defer o.silence.Reset(eventSilence) // The flush waits for the reader.
	return o.Flush() == nil
}

func watch(w http.ResponseWriter, r *front.Request) error {
	options, err := watchOptions(r)
	if err != nil {
		return err
	}
	return front.Watching(w, r, func(ctx context.Context, out *front.Outlet) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		// The wait for the first change has a limit of its own, and a better reason.
		silence := time.AfterFunc(2*eventSilence, func() { cancel(errOutOfTouch) })
		defer silence.Stop()
		events := r.Caller.StreamTo(&eventOutlet{Outlet: out, silence: silence})
		w.Header().Set("Content-Type", "text/event-stream")
		for change, err := range r.Caller.Client().Tree(r.Tree).Watch(ctx, options...) {
			switch {
			case err != nil && !events.Begun():
				return err
			case err != nil:
				if sendFarewell(ctx, events, err) != nil {
					front.BreakOff(w)
				}
				return nil
			case r.Method == http.MethodHead:
				return nil
			}
			writeChange(events, change)
		}
		return nil
	})
}

// watchOptions lets Last-Event-ID decide, since a client that reconnects repeats
// its first URL.
func watchOptions(r *front.Request) ([]kv.WatchOption, error) {
	initial, err := r.Query.Flag("initial")
	if err != nil {
		return nil, err
	}
	options := []kv.WatchOption{kv.Prefix(r.Query.Get("prefix"))}
	switch last := r.Header.Get("Last-Event-ID"); {
	case last != "":
		position, err := kv.ParsePosition(last)
		return append(options, kv.ResumeFrom(position)), err
	case initial:
		options = append(options, kv.WithInitial())
	}
	return withRevision(r, options)
}

func writeChange(events io.Writer, change kv.Change) {
	out, entry := jsonWriter{to: events}, change.Entry
	out.open("event: " + string(change.Kind) + "\n")
	if !change.Position.IsZero() {
		out.open("id: " + change.Position.String() + "\n")
	}
	out.open("data: {")
	if entry.Key != "" {
		out.fields(front.KeyJSON(entry.Key))
	}
	if entry.Value != nil {
		out.valueField(entry.Value)
	}
	if stamps := stampsOf(entry); stamps != (jsonStamps{}) {
		out.fields(stamps)
	}
	if change.Delta != nil {
		out.deltaField(change.Delta)
	}
	if change.EndOfBatch {
		out.open(`"end_of_batch":true`)
	}
	out.close("}\n\n")
}

func (j *jsonWriter) deltaField(delta *kv.Delta) {
	j.open(`"delta":{"mode":`)
	j.text([]byte(delta.Mode))
	if delta.Member != "" {
		j.open(`"member":`)
		j.bytes([]byte(delta.Member))
	}
	j.open(`"cells":[`)
	for _, cell := range delta.Cells {
		fields := jsonCell{Writer: cell.Writer, Live: cell.Live}
		if delta.Mode == kv.ModeCounter {
			fields.Count = &cell.Count
		}
		j.open("{")
		if j.fields(fields); cell.Value != nil {
			j.valueField(cell.Value)
		}
		j.close("}")
	}
	j.close("]}")
}

// sendFarewell says why a stream ends. It fails if the client has gone, or has half an event.
func sendFarewell(ctx context.Context, events *service.Stream, err error) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOutOfTouch):
		err = cause
	case cause != nil:
		err = unavailable(front.ErrShuttingDown)
	}
	data, _ := json.Marshal(front.ProblemOf(err)) // A problem always encodes.
	_, _ = fmt.Fprintf(events, "event: error\ndata: %s\n\n", data)
	return events.Flush()
}
