package service

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// Config is what a service is made of.
type Config struct {
	Node Node
	// Status leaves out the links, and so asks no other node. Links may be nil.
	Status func(context.Context) (kv.Status, error)
	Links  func(context.Context) *messages.LinkReport
	// Metrics is what a scrape gets. Calls, which may be nil, has those that the service counts.
	Metrics prometheus.Gatherer
	Calls   *metrics.Calls
	// SlowRequest is how long a request may take before it is logged; 0 for never.
	SlowRequest time.Duration
	// Tokens is nil if the node asks for none.
	Tokens *trust.Tokens
	// Authority is nil unless clients may show a certificate.
	Authority *trust.Authority
	// Logger, which may be nil, gets the audit. That has each write to the AuditTrees, which are globs.
	Logger     *slog.Logger
	AuditTrees []string
	// PendingBytes caps the writes that wait in the node's session; 0 for the default.
	PendingBytes int64
}

// Service serves one node. It is safe for concurrent use.
type Service struct {
	config  Config
	session *session.Session
	// direct reads for callers that have merged their reads already.
	direct  reader
	budgets *budgets
	audit   *audit
	closed  atomic.Bool
}

// New returns a service, which must be closed.
func New(config Config) *Service {
	s := &Service{config: config, budgets: newBudgets(), audit: newAudit(config.Logger, config.AuditTrees)}
	s.direct = reader{s, s.awaitOwnBarrier}
	s.session = session.New(newBackend(s), config.PendingBytes)
	return s
}

// Close ends the calls that wait in the node's session, and the scans and backups in
// progress. It leaves the node running.
func (s *Service) Close() {
	s.closed.Store(true)
	s.session.Close()
}
