package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/messages"
)

const maxProblemBytes = 8 << 10

// socket is one connection, which carries one request at a time.
type socket struct {
	target
	scheme string
	header http.Header
	http   *http.ClientConn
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
		URL:    &url.URL{Scheme: s.scheme, Host: s.address, Path: rpcwire.Prefix + string(method)},
		Header: s.header,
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
