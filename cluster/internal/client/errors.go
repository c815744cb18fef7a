package client

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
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

// refusal is a node's word that it did nothing with a request.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// unexpected returns the error for a response that is not an answer.
func unexpected(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxProblemBytes))
	var problem struct{ Code, Detail string }
	if response.Header.Get("Content-Type") == rpcwire.ProblemType && json.Unmarshal(text, &problem) == nil {
		switch problem.Code {
		case "unavailable", "witness", "timeout":
			return refusal{model.Transient(problem.Detail)}
		case "no_such_route":
			return refusal{described{model.ErrInvalid, problem.Detail}}
		}
		for _, kind := range rpcwire.ProblemKinds {
			if kind.Code == problem.Code && !errors.Is(kind.Err, model.ErrUnknownOutcome) {
				return refusal{described{kind.Err, problem.Detail}}
			}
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

// described is one of package model's errors in a node's own words.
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
