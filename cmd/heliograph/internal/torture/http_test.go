//go:build linux || darwin

package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

var errorOfStatus = map[int]error{
	http.StatusNotFound:            kv.ErrNotFound,
	http.StatusPreconditionFailed:  kv.ErrConditionFailed,
	http.StatusTooManyRequests:     kv.ErrOverloaded,
	http.StatusServiceUnavailable:  kv.ErrUnavailable,
	http.StatusGatewayTimeout:      kv.ErrUnknownOutcome,
	http.StatusInsufficientStorage: kv.ErrNoSpace,
}

// call makes a plain HTTP request under /v1/trees/, and words its failure as the Go client would.
func (n *node) call(ctx context.Context, method, path string, header http.Header, body string) (entry, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.api+"/v1/trees/"+path, strings.NewReader(body))
	if err != nil {
		return entry{}, err
	}
	request.Header = header
	var text []byte
	response, err := http.DefaultClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil && (method == http.MethodGet || errors.Is(err, syscall.ECONNREFUSED)):
		return entry{}, fmt.Errorf("%w: %w", kv.ErrUnavailable, err)
	case err != nil:
		return entry{}, fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	case response.StatusCode != http.StatusOK:
		return entry{}, fmt.Errorf("%w: %s", cmp.Or(errorOfStatus[response.StatusCode], errors.New(response.Status)), text)
	}
	return entry{string(text), response.Header.Get("ETag")}, nil
}

// httpKeys is the way of a client with no library, and no retries.
type httpKeys struct{ node *node }

func (h httpKeys) get(ctx context.Context, key string) (entry, error) {
	return h.node.call(ctx, http.MethodGet, historyTree+"/keys/"+key, http.Header{}, "")
}

func (h httpKeys) write(ctx context.Context, r request) error {
	method, header := http.MethodPut, http.Header{}
	if r.value == "" {
		method = http.MethodDelete
	}
	if r.conditional && r.expected.value == "" {
		header.Set("If-None-Match", "*")
	} else if r.conditional {
		header.Set("If-Match", r.expected.version)
	}
	_, err := h.node.call(ctx, method, historyTree+"/keys/"+r.key, header, r.value)
	return err
}
