package front

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	// A request has readTimeout to arrive, and a second more for each
	// slowestBytesPerSecond of its body.
	readTimeout           = 15 * time.Second
	slowestBytesPerSecond = 16 << 10
	// writeTimeout is for a reply, or for each piece of a stream.
	writeTimeout = time.Minute
)

// ReadBody reads a body of at most limit bytes. Its buffer, and so its share of the
// budget, grows with what has arrived rather than with what was promised.
func ReadBody(w http.ResponseWriter, r *Request, what string, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return fmt.Errorf("%w: %s is beyond the limit of %d bytes (%s)", model.ErrTooLarge, what, limit, strings.Replace(humanize.IBytes(uint64(limit)), ".0", "", 1))
	}
	if err := checkPlain(w, r); err != nil {
		return nil, err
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
	body := make([]byte, 0, min(most, service.SmallMessageBytes))
	for {
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) == most:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, &Problem{Status: http.StatusRequestTimeout, Code: "timeout", Detail: "the request's body came too slowly"}
		case err != nil:
			return nil, Invalid("the request's body was cut short")
		case len(body) < cap(body):
			continue
		}
		size := min(most, 4*int64(len(body)))
		controller, by := http.NewResponseController(w), began.Add(readTimeout+time.Duration(size/slowestBytesPerSecond)*time.Second)
		// A host's ResponseWriter may have no deadlines; then the host's own apply.
		_, _ = controller.SetReadDeadline(by), controller.SetWriteDeadline(by.Add(writeTimeout))
		if err := r.Caller.HoldRequest(size); err != nil {
			// Closing on an unread body could lose the refusal to a reset.
			_, _ = io.CopyN(io.Discard, r.Body, most)
			return nil, err
		}
		body = append(make([]byte, 0, size), body...)
	}
}

// checkPlain refuses a body that is only a part of what was meant, or is compressed.
func checkPlain(w http.ResponseWriter, r *Request) error {
	if r.Header["Content-Range"] != nil {
		return Invalid("a body must be whole, and cannot have a Content-Range")
	}
	for _, encoding := range r.Header["Content-Encoding"] {
		if encoding != "" && !strings.EqualFold(encoding, "identity") {
			w.Header().Set("Accept-Encoding", "identity")
			detail := fmt.Sprintf("a body is taken as it is, and cannot have the Content-Encoding %.40q", encoding)
			return &Problem{Status: http.StatusUnsupportedMediaType, Code: "unsupported_encoding", Detail: detail}
		}
	}
	return nil
}

// Send writes a whole reply, unless the budget for replies refuses it.
func Send(w http.ResponseWriter, r *Request, contentType string, body []byte) error {
	if err := r.Caller.HoldReply(int64(len(body))); err != nil {
		return err
	}
	SendOutcome(w, contentType, body)
	return nil
}

// SendOutcome is Send for the reply to a change. It is outside the budget, since a
// refusal now would tell the client that nothing was changed.
func SendOutcome(w http.ResponseWriter, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body) // It fails only if the client has gone.
}
