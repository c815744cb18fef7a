package front

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

// Request is an HTTP request, with its sender and what a router found in it.
type Request struct {
	*http.Request
	Caller service.Caller
	// Tree, Key and File are the variable parts of the path. A lease's id is in Key.
	Tree, Key, File string
	Query           Query

	handler *handler
}

// Logger returns the node's logger.
func (r *Request) Logger() *slog.Logger { return r.handler.logger }

type handler struct {
	service *service.Service
	routers []Router
	logger  *slog.Logger
	origins http.CrossOriginProtection
	// shutdowns has a context for each host's *http.Server that has carried a watch.
	shutdowns sync.Map
}

// NewHandler returns a handler that serves the routers' routes. It starts nothing, and
// needs no closing. The logger may be nil.
func NewHandler(served *service.Service, logger *slog.Logger, routers ...Router) http.Handler {
	return &handler{service: served, routers: routers, logger: orDiscard(logger)}
}

func orDiscard(logger *slog.Logger) *slog.Logger {
	return cmp.Or(logger, slog.New(slog.DiscardHandler))
}

func (h *handler) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// A route whose answer may be kept says so.
	w.Header().Set("Cache-Control", "no-store")
	r := &Request{Request: raw, Caller: h.service.Identify(CredentialsOf(raw)), handler: h}
	defer r.Caller.Close()
	if err := h.serve(w, r); err != nil {
		writeProblem(w, err)
	}
}

// CredentialsOf returns what a request shows of its sender.
func CredentialsOf(r *http.Request) service.Credentials {
	credentials := service.Credentials{Address: r.RemoteAddr}
	if r.TLS != nil {
		credentials.Chains = r.TLS.VerifiedChains
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		credentials.Token, credentials.HasToken = strings.TrimSpace(token), true
	}
	return credentials
}

// serve returns an error only if it has written nothing.
func (h *handler) serve(w http.ResponseWriter, r *Request) error {
	route, err := h.findRoute(w, r)
	if err == nil {
		err = admit(r, route.Operation)
	}
	if err != nil {
		if r.ContentLength != 0 {
			// Otherwise the server would wait for the body before it replied.
			w.Header().Set("Connection", "close")
		}
		return err
	}
	if r.Query, err = parseQuery(r.URL.RawQuery, route.Parameters); err != nil {
		return err
	}
	return route.Serve(w, r)
}

func admit(r *Request, operation service.Operation) error {
	if operation.Access() != trust.None {
		if err := r.CheckOrigin(&r.Caller); err != nil {
			return err
		}
	}
	return r.Caller.Admit(operation)
}
