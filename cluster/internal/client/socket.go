package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxProblemBytes = 8 << 10
	// writeBufferBytes lets a usual batch leave with its header in one write.
	writeBufferBytes = 64 << 10
)

// dialer makes sockets.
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
	d := &dialer{scheme: "http", header: http.Header{"Content-Type": {rpcwire.ContentType}, "User-Agent": {"heliograph"}}}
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

// lean returns a dialer whose sockets take little memory, for small requests.
func (d *dialer) lean() *dialer {
	lean := &dialer{transport: d.transport.Clone(), scheme: d.scheme, header: d.header}
	lean.transport.WriteBufferSize = 0
	return lean
}

func (d *dialer) dial(ctx context.Context, address string) (*socket, error) {
	conn, err := d.transport.NewClientConn(ctx, d.scheme, address)
	if err != nil {
		return nil, explain(err)
	}
	return &socket{dialer: d, address: address, http: conn}, nil
}

// socket is one connection, which carries one request at a time.
type socket struct {
	dialer  *dialer
	address string
	http    *http.ClientConn
}

func (s *socket) close() { s.http.Close() }

// ask makes a request that has a single answer.
func (s *socket) ask(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, error) {
	answer, body, err := s.open(ctx, method, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if !atEnd(body) {
		s.close()
	}
	return answer, nil
}

// open makes a request, and returns its answer and what follows that.
func (s *socket) open(ctx context.Context, method rpcwire.Method, request rpcwire.Message) (*messages.ClientAnswer, io.ReadCloser, error) {
	post := &http.Request{
		Method: http.MethodPost,
		URL:    &url.URL{Scheme: s.dialer.scheme, Host: s.address, Path: rpcwire.Prefix + string(method)},
		Header: s.dialer.header,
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
	response, err := s.http.RoundTrip(post.WithContext(ctx))
	if err != nil {
		return nil, nil, explain(err)
	}
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != rpcwire.ContentType {
		defer response.Body.Close()
		return nil, nil, unexpected(response)
	}
	answer := new(messages.ClientAnswer)
	if err = rpcwire.ReadFrame(response.Body, answer); err == nil && answer.Route == nil {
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
