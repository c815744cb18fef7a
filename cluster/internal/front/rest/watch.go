package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// eventSilence ends a stream on a node that has lost touch with its site, so that
// the client can go on at another. It outlasts a failover.
const eventSilence = 5 * time.Second

var errOutOfTouch = unavailable(errors.New("this node is not in touch with a primary; resume here or at another"))

type jsonChange struct {
	jsonKey
	jsonValue
	Version    kv.Version `json:"version,omitzero"`
	Expires    time.Time  `json:"expires,omitzero"`
	Delta      *jsonDelta `json:"delta,omitzero"`
	EndOfBatch bool       `json:"end_of_batch,omitzero"`
}

type jsonDelta struct {
	Mode   kv.Mode    `json:"mode"`
	Member jsonBytes  `json:"member,omitempty"`
	Cells  []jsonCell `json:"cells"`
}

type jsonCell struct {
	Writer string `json:"writer"`
	Live   bool   `json:"live"`
	Count  *int64 `json:"count,omitzero"`
	jsonValue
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
		begun := false
		for change, err := range r.Caller.Client().Tree(r.Tree).Watch(ctx, options...) {
			silence.Stop()
			switch {
			case err != nil && !begun:
				return err
			case err != nil:
				sendFarewell(ctx, out, err)
				return nil
			case !begun:
				begun = true
				w.Header().Set("Content-Type", "text/event-stream")
				w.Header().Set("Cache-Control", "no-cache")
			}
			if r.Method == http.MethodHead || !sendChange(out, change) {
				break
			}
			silence.Reset(eventSilence)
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
		return append(options, kv.WithInitial()), nil
	}
	return options, nil
}

// sendChange reports whether the client is still there.
func sendChange(out *front.Outlet, change kv.Change) bool {
	data, err := json.Marshal(changeJSON(change))
	if err != nil {
		return false
	}
	if change.Position.IsZero() {
		// The initial state needs no flush: more of it, or its end, follows at once.
		_, err = fmt.Fprintf(out, "event: %s\ndata: %s\n\n", change.Kind, data)
		return err == nil
	}
	_, err = fmt.Fprintf(out, "event: %s\nid: %s\ndata: %s\n\n", change.Kind, change.Position, data)
	return err == nil && out.Flush() == nil
}

// sendFarewell says why a stream ends.
func sendFarewell(ctx context.Context, out *front.Outlet, err error) {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errOutOfTouch):
		err = cause
	case cause != nil:
		err = unavailable(front.ErrShuttingDown)
	}
	data, _ := json.Marshal(front.ProblemOf(err))               // A problem always encodes.
	_, _ = fmt.Fprintf(out, "event: error\ndata: %s\n\n", data) // It fails only if the client has gone.
}

func changeJSON(change kv.Change) jsonChange {
	entry := change.Entry
	encoded := jsonChange{Version: entry.Version, Expires: entry.Expires, EndOfBatch: change.EndOfBatch}
	if entry.Key != "" {
		encoded.jsonKey = front.KeyJSON(entry.Key)
	}
	if entry.Value != nil {
		encoded.jsonValue = valueJSON(entry.Value)
	}
	if change.Delta != nil {
		encoded.Delta = deltaJSON(change.Delta)
	}
	return encoded
}

func deltaJSON(delta *kv.Delta) *jsonDelta {
	cells := make([]jsonCell, len(delta.Cells))
	for i, cell := range delta.Cells {
		cells[i] = jsonCell{Writer: cell.Writer, Live: cell.Live}
		if delta.Mode == kv.ModeCounter {
			cells[i].Count = &cell.Count
		}
		if cell.Value != nil {
			cells[i].jsonValue = valueJSON(cell.Value)
		}
	}
	return &jsonDelta{Mode: delta.Mode, Member: jsonBytes(delta.Member), Cells: cells}
}
