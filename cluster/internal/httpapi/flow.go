package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	// budgetBytes bounds the large bodies being received, and again those being sent.
	budgetBytes = 64 << 20
	// smallBodyBytes need no budget: the cap on connections bounds them, and slow
	// senders of large bodies cannot shut them out.
	smallBodyBytes = 16 << 10

	// A request has readTimeout to arrive, and a second more for each
	// slowestBytesPerSecond of its body.
	readTimeout           = 15 * time.Second
	slowestBytesPerSecond = 16 << 10
	// writeTimeout is for a reply, or for each piece of a stream.
	writeTimeout = time.Minute

	// maxStreams bounds the cursors and pages that scans and backups hold. One more
	// waits for streamWait, and is then refused.
	maxStreams = 256
	streamWait = time.Second
)

var errBusy = fmt.Errorf("%w: this node has too much in transit; slow down and try again", kv.ErrOverloaded)

// budget counts bytes in memory. When it is spent, requests are refused.
type budget struct{ used atomic.Int64 }

func (b *budget) take(bytes int64) bool {
	if b.used.Add(bytes) > budgetBytes {
		b.used.Add(-bytes)
		return false
	}
	return true
}

func (b *budget) give(bytes int64) { b.used.Add(-bytes) }

// readBody reads a body of at most limit bytes. Its buffer, and so its share of the
// budget, grows with what has arrived rather than with what was promised.
func (a *api) readBody(w http.ResponseWriter, r *request, what string, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return fmt.Errorf("%w: %s is beyond the limit of %d bytes (%s)", kv.ErrTooLarge, what, limit, humanize.IBytesN(uint64(limit), 1))
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	if r.Body == nil {
		return nil, nil
	}
	// One byte more than the body, to see its end.
	most := limit + 1
	if r.ContentLength >= 0 {
		most = r.ContentLength + 1
	}
	began := time.Now()
	body := make([]byte, 0, min(most, smallBodyBytes))
	for {
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) == most:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, &problem{Status: http.StatusRequestTimeout, Code: "timeout", Detail: "the request's body came too slowly"}
		case err != nil:
			return nil, invalid("the request's body was cut short")
		case len(body) < cap(body):
			continue
		}
		size := min(most, 4*int64(len(body)))
		// A host's ResponseWriter may have no deadlines; then the host's own apply.
		_ = http.NewResponseController(w).SetReadDeadline(began.Add(readTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second))
		if !a.requests.take(size - r.heldBytes) {
			// Closing on an unread body could lose the refusal to a reset.
			_, _ = io.CopyN(io.Discard, r.Body, most)
			return nil, errBusy
		}
		r.heldBytes = size
		body = append(make([]byte, 0, size), body...)
	}
}

// send writes a whole reply, unless that would overspend the budget. A small one
// is never refused.
func (a *api) send(w http.ResponseWriter, contentType string, body []byte) error {
	if size := int64(len(body)); size > smallBodyBytes {
		if !a.replies.take(size) {
			return errBusy
		}
		defer a.replies.give(size)
	}
	writeBody(w, contentType, body)
	return nil
}

func writeBody(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // It fails only if the client has gone.
}

// beginStream takes a slot, which the caller must free with endStream.
func (a *api) beginStream(r *request) error {
	select {
	case a.streams <- struct{}{}:
		return nil
	case <-r.Context().Done():
	case <-time.After(streamWait):
	}
	return errBusy
}

func (a *api) endStream() { <-a.streams }

// paced gives each write to w its own deadline, so that a stream may last for as
// long as its reader keeps up.
func paced(w http.ResponseWriter) io.Writer {
	controller := http.NewResponseController(w)
	return session.WriterFunc(func(data []byte) (int, error) {
		_ = controller.SetWriteDeadline(time.Now().Add(writeTimeout)) // As in readBody.
		return w.Write(data)
	})
}
