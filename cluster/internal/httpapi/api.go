package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Config is what the API needs of its node.
type Config struct {
	Site session.Site
	// Client is the node's own, from embedded.Client.
	Client *kv.Client
	Status func(context.Context) (kv.Status, error)
	// Probe is as much of Status as /readyz needs, and asks no other node.
	Probe func(context.Context) (kv.Status, error)
	// Metrics serves /metrics.
	Metrics http.Handler
	// Tokens is nil for an API that asks for none.
	Tokens *trust.Tokens
	// Logger may be nil.
	Logger *slog.Logger
}

type api struct {
	Config
	origins http.CrossOriginProtection
	// Two budgets, so that slow readers cannot keep writers out.
	requests, replies budget
	// streams has a slot for each scan or backup in progress.
	streams chan struct{}
	// watches has one for each watch.
	watches chan struct{}
	// shutdowns has a context for each host's *http.Server that has carried a watch.
	shutdowns sync.Map
}

// New returns the API's handler. It starts nothing, and needs no closing.
func New(config Config) http.Handler {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	return &api{Config: config, streams: make(chan struct{}, maxStreams), watches: make(chan struct{}, maxWatches)}
}

// request is an HTTP request with what the router found in it.
type request struct {
	*http.Request
	tree, key, file string
	query           query
	// heldBytes of the budget for requests are given back after the reply.
	heldBytes int64
}

func (a *api) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	r := &request{Request: raw}
	defer func() { a.requests.give(r.heldBytes) }()
	if err := a.serve(w, r); err != nil {
		writeProblem(w, err)
	}
}

// serve returns an error only if it has written nothing.
func (a *api) serve(w http.ResponseWriter, r *request) error {
	route, err := findRoute(w, r)
	if err == nil {
		err = a.admit(w, r, route.access)
	}
	if err == nil && !route.onWitness && a.Site.Route().Witness {
		err = errWitness
	}
	if err != nil {
		if r.ContentLength != 0 {
			// Otherwise the server would wait for the body before it replied.
			w.Header().Set("Connection", "close")
		}
		return err
	}
	if r.query, err = parseQuery(r.URL.RawQuery, route.parameters); err != nil {
		return err
	}
	return route.serve(a, w, r)
}
