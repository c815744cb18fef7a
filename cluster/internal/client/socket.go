package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxProblemBytes = 8 << 10
	maxHeaderBytes  = 64 << 10
)

// socket is one connection, which carries one request at a time. Its caller's own goroutine
// writes the request and parses the response, where net/http's client would hand each to another.
type socket struct {
	target
	header http.Header

	conn    net.Conn
	limited io.LimitedReader
	reader  *bufio.Reader
	// arrived gets the outcome of a read that begins whenever the socket falls idle. That is
	// how a reset is noticed before a request is sent, and so left with an unknown outcome.
	arrived chan error
	closed  atomic.Bool
}

func newSocket(to target, conn net.Conn) *socket {
	s := &socket{target: to, header: tokenlessHeader, conn: conn, limited: io.LimitedReader{R: conn}, arrived: make(chan error, 1)}
	s.reader = bufio.NewReader(&s.limited)
	s.awaitResponse()
	return s
}

func (s *socket) awaitResponse() {
	s.limited.N = maxHeaderBytes
	go func() {
		_, err := s.reader.Peek(1)
		s.arrived <- err
	}()
}

// broken reports whether an idle socket has been closed, at either end.
func (s *socket) broken() bool { return s.closed.Load() || len(s.arrived) > 0 }

func (s *socket) close() {
	s.closed.Store(true)
	// TLS would say goodbye first, and wait for a frozen node to take that.
	conn := s.conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close() // Nothing is waiting to be sent.
}

// ask makes a request that has a single answer.
func (s *socket) ask(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, error) {
	answer, body, err := s.open(ctx, method, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	body.skipEnd()
	return answer, nil
}

// open makes a request, and returns its answer and what follows that. The socket is
// closed if ctx ends before the body is closed.
func (s *socket) open(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, *body, error) {
	b := &body{socket: s, keep: context.AfterFunc(ctx, s.close)}
	answer, err := b.begin(method, request)
	if err != nil {
		b.Close()
		if _, refused := errors.AsType[refusal](err); !refused {
			err = cmp.Or(context.Cause(ctx), explain(err))
		}
		return nil, nil, err
	}
	return answer, b, nil
}

// outgoing is the buffers of a request, which leaves with its header in one write.
type outgoing struct {
	message []byte
	whole   bytes.Buffer
}

var outgoings = sync.Pool{New: func() any { return new(outgoing) }}

func (s *socket) send(method rpcwire.Method, request rpcwire.Message) error {
	out := outgoings.Get().(*outgoing)
	defer outgoings.Put(out)
	post := &http.Request{Method: http.MethodPost, URL: &url.URL{Host: s.address, Path: rpcwire.Prefix + string(method)}, Header: s.header}
	if request != nil {
		size := request.SizeVT()
		out.message = slices.Grow(out.message[:0], size)[:size]
		if _, err := request.MarshalToSizedBufferVT(out.message); err != nil {
			return err
		}
		if size > 0 {
			post.Body, post.ContentLength = io.NopCloser(bytes.NewReader(out.message)), int64(size)
		}
	}
	out.whole.Reset()
	if err := post.Write(&out.whole); err != nil {
		return err
	}
	_, err := s.conn.Write(out.whole.Bytes())
	return err
}

// readHeader skips informational responses, which a proxy may send.
func (s *socket) readHeader() (response *http.Response, err error) {
	for err = <-s.arrived; err == nil && (response == nil || response.StatusCode < http.StatusOK); {
		response, err = http.ReadResponse(s.reader, nil)
	}
	if err != nil && s.limited.N == 0 {
		err = fmt.Errorf("the response's header is beyond the limit of %d bytes", maxHeaderBytes)
	}
	s.limited.N = math.MaxInt64
	return response, err
}

// body is what follows the header of a response.
type body struct {
	socket *socket
	// keep reports whether it was in time to keep the request's context from closing the socket.
	keep     func() bool
	response *http.Response
	ended    bool
}

func (b *body) begin(method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, error) {
	s := b.socket
	// A socket that its last request closed has no read under way to report that.
	if s.closed.Load() {
		return nil, net.ErrClosed
	}
	sendErr := s.send(method, request)
	if sendErr != nil {
		// A node may refuse a request, and hang up, before all of it has arrived.
		_ = s.conn.SetReadDeadline(time.Now().Add(connWait))
	}
	var err error
	if b.response, err = s.readHeader(); err != nil { //nolint:bodyclose // Closing would read to the end. The socket is closed instead.
		// A refused TLS handshake breaks the pipe too, and only the read can say why.
		if _, explained := errors.AsType[*mismatch](explain(err)); explained {
			return nil, err
		}
		return nil, cmp.Or(sendErr, err)
	}
	b.response.Close = b.response.Close || sendErr != nil
	if b.response.StatusCode != http.StatusOK || b.response.Header.Get("Content-Type") != rpcwire.ContentType {
		return nil, unexpected(b.response)
	}
	answer := new(messages.ClientAnswer)
	if err = rpcwire.ReadFrame(b, answer); err == nil && answer.Route == nil {
		err = errors.New("the answer does not say which node gave it")
	}
	return answer, err
}

func (b *body) Read(data []byte) (int, error) {
	n, err := b.response.Body.Read(data)
	b.ended = errors.Is(err, io.EOF)
	return n, err
}

// Close closes the socket too, unless the whole body has been read. Call it once.
func (b *body) Close() {
	if b.keep() && b.ended && !b.response.Close {
		b.socket.awaitResponse()
	} else {
		b.socket.close()
	}
}

// skipEnd reads the end of the body, without which the socket cannot be used again.
func (b *body) skipEnd() {
	if n, _ := b.Read(make([]byte, 1)); n > 0 {
		b.ended = false
	}
}
