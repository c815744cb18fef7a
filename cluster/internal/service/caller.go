package service

import (
	"crypto/x509"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Credentials are what a request shows of its sender.
type Credentials struct {
	Token string
	// HasToken tells an empty token from none.
	HasToken bool
	// Chains are those of the client's certificate, if TLS has verified one.
	Chains [][]*x509.Certificate
	// Address is for the audit.
	Address string
}

// Caller is the sender of one request, with the budget that the request holds. Only
// the host's is safe for concurrent use. Once a method has been called, it must not
// be copied.
type Caller struct {
	service *Service
	host    bool
	// patient callers wait for a budget, where others are refused.
	patient     bool
	credentials Credentials
	// grant is what the credentials gave when they were last looked up.
	grant *trust.Grant
	held  holdings
	// stream is where the pages of a scan or a watch go, if the front has said.
	stream *Stream
	client kv.Client
}

// Identify returns the caller that has these credentials. If they are not good enough,
// its methods say so.
func (s *Service) Identify(credentials Credentials) Caller {
	c := Caller{service: s, credentials: credentials}
	c.grant = c.lookUpGrant()
	return c
}

// Host returns the caller that stands for the program in which the node runs.
func (s *Service) Host() *Caller { return &Caller{service: s, host: true, grant: embedder} }

// Client returns the caller's methods in the terms of package kv. It is not safe for
// concurrent use, but the host's client is.
func (c *Caller) Client() *kv.Client {
	binding.Bind[binding.Site[kv.Status]](&c.client, c)
	return &c.client
}
