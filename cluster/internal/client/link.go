package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxProblemBytes = 8 << 10
	// writeBufferBytes lets a usual batch leave with its header in one write.
	writeBufferBytes = 64 << 10
)

// unanswered says why a request that may have arrived has no answer.
type unanswered string

func (u unanswered) Error() string { return string(u) }

// mismatch is an endpoint that cannot be used with this config, however long one
// waits.
type mismatch struct {
	advice string
	cause  error
}

func (m *mismatch) Error() string { return m.advice + ": " + m.cause.Error() }
func (m *mismatch) Unwrap() error { return m.cause }

// dialer makes links.
type dialer struct {
	transport *http.Transport
	scheme    string
	// header is shared by all requests, and never changed.
	header http.Header
}

type dialKey struct{}

// WithDial makes a client that is dialled with the returned context open all its
// connections with dial, in place of TCP.
func WithDial(ctx context.Context, dial func(ctx context.Context, address string) (net.Conn, error)) context.Context {
	return context.WithValue(ctx, dialKey{}, dial)
}

func newDialer(ctx context.Context, config Config) *dialer {
	d := &dialer{scheme: "http", header: http.Header{"Content-Type": {rpc.ContentType}, "User-Agent": {"heliograph"}}}
	d.transport = &http.Transport{DisableCompression: true, WriteBufferSize: writeBufferBytes, Protocols: new(http.Protocols)}
	d.transport.Protocols.SetHTTP1(true)
	if dial, ok := ctx.Value(dialKey{}).(func(context.Context, string) (net.Conn, error)); ok {
		d.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }
	}
	if config.TLS != nil {
		d.scheme = "https"
		d.transport.TLSClientConfig = config.TLS.Clone()
		d.transport.TLSClientConfig.NextProtos = nil
	}
	if config.Token != "" {
		d.header.Set("Authorization", "Bearer "+config.Token)
	}
	return d
}

// lean returns a dialer whose links take little memory, for small requests.
func (d *dialer) lean() *dialer {
	lean := &dialer{transport: d.transport.Clone(), scheme: d.scheme, header: d.header}
	lean.transport.WriteBufferSize = 0
	return lean
}

func (d *dialer) dial(ctx context.Context, address string) (*link, error) {
	conn, err := d.transport.NewClientConn(ctx, d.scheme, address)
	if err != nil {
		return nil, explain(err)
	}
	return &link{dialer: d, address: address, http: conn}, nil
}

// link is one connection, which carries one request at a time.
type link struct {
	dialer  *dialer
	address string
	http    *http.ClientConn
}

func (l *link) close() { l.http.Close() }

// ask makes a request that has a single answer.
func (l *link) ask(ctx context.Context, method rpc.Method, request rpc.Message) (*messages.ClientAnswer, error) {
	answer, body, err := l.open(ctx, method, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if !atEnd(body) {
		l.close()
	}
	return answer, nil
}

// open makes a request, and returns its answer and what follows that.
func (l *link) open(ctx context.Context, method rpc.Method, request rpc.Message) (*messages.ClientAnswer, io.ReadCloser, error) {
	post := &http.Request{
		Method: http.MethodPost,
		URL:    &url.URL{Scheme: l.dialer.scheme, Host: l.address, Path: rpc.Prefix + string(method)},
		Header: l.dialer.header,
	}
	if request != nil {
		encoded, err := request.MarshalVT()
		if err != nil {
			return nil, nil, err
		}
		if len(encoded) > 0 {
			post.Body, post.ContentLength = io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded))
		}
	}
	response, err := l.http.RoundTrip(post.WithContext(ctx))
	if err != nil {
		return nil, nil, explain(err)
	}
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != rpc.ContentType {
		defer response.Body.Close()
		return nil, nil, unexpected(response)
	}
	answer := new(messages.ClientAnswer)
	if err = rpc.ReadFrame(response.Body, answer); err == nil && answer.Route == nil {
		err = errors.New("the answer does not say which node gave it")
	}
	if err != nil {
		response.Body.Close()
		return nil, nil, err
	}
	return answer, response.Body, nil
}

// atEnd reads the end of a body, without which its connection cannot be reused.
func atEnd(body io.Reader) bool {
	n, err := body.Read(make([]byte, 1))
	return n == 0 && errors.Is(err, io.EOF)
}

// refusal is a node's word that it did nothing with a request.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// unexpected returns the error for a response that is not an answer.
func unexpected(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxProblemBytes))
	var problem struct{ Code, Detail string }
	if response.Header.Get("Content-Type") == rpc.ProblemType && json.Unmarshal(text, &problem) == nil {
		switch problem.Code {
		case "unavailable", "witness", "timeout":
			return refusal{session.Transient(problem.Detail)}
		case "unauthorized":
			return refusal{described{session.ErrUnauthorized, problem.Detail}}
		case "forbidden":
			return refusal{described{session.ErrForbidden, problem.Detail}}
		case "overloaded":
			return refusal{described{session.ErrOverloaded, problem.Detail}}
		case "too_large":
			return refusal{described{session.ErrTooLarge, problem.Detail}}
		case "wrong_mode":
			return refusal{described{session.ErrWrongMode, problem.Detail}}
		case "trimmed":
			return refusal{described{session.ErrTrimmed, problem.Detail}}
		case "invalid", "no_such_route":
			return refusal{described{session.ErrInvalid, problem.Detail}}
		}
	}
	err := fmt.Errorf("it answered with HTTP status %d", response.StatusCode)
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		// A proxy, perhaps, whose nodes are still starting.
		return err
	case response.StatusCode == http.StatusBadRequest && bytes.Contains(text, []byte("HTTPS")):
		return &mismatch{"the API is behind TLS, and the client is not set up for it", err}
	}
	return &mismatch{"this is not a Heliograph API; check the address", err}
}

// described is one of the session's errors in a node's own words.
type described struct {
	kind   error
	detail string
}

func (d described) Error() string { return d.detail }
func (d described) Unwrap() error { return d.kind }

// explain marks the failures of TLS that come from the config.
func explain(err error) error {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &mismatch{"the client is set up for TLS, and the API is not behind it", err}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &mismatch{"the API's TLS certificate is not trusted; check the client's CA and the host name", err}
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return &mismatch{"the API refused the client's TLS settings", err}
	}
	return err
}
