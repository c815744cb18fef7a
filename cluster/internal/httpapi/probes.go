package httpapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func (a *api) alive(w http.ResponseWriter, _ *request) error {
	if a.Site.Route().Stopped {
		return fmt.Errorf("%w: the node has stopped", kv.ErrUnavailable)
	}
	return a.sendOK(w)
}

func (a *api) ready(w http.ResponseWriter, r *request) error {
	wantPrimary := r.query.Has("role")
	if role := r.query.Get("role"); wantPrimary && role != string(kv.RolePrimary) {
		return invalid("role can only be primary, not %.40q", role)
	}
	status, err := a.Probe(r.Context())
	var reason string
	switch {
	case err != nil:
		reason = "the node has stopped"
	case wantPrimary && !a.Site.Route().Primary:
		reason = "this node is not the primary"
	case status.Ready:
		return a.sendOK(w)
	default:
		reason = "this node is not yet caught up and in touch with a primary"
		// A probe needs no token, and the site's reason names its members.
		if a.Tokens == nil {
			reason += ": " + cmp.Or(status.Reason, "see /v1/status")
		}
	}
	return &problem{Status: http.StatusServiceUnavailable, Code: "not_ready", Detail: reason}
}

func (a *api) sendOK(w http.ResponseWriter) error {
	return a.send(w, "text/plain; charset=utf-8", []byte("ok\n"))
}

func (a *api) status(w http.ResponseWriter, r *request) error {
	status, err := a.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	return a.sendJSON(w, status)
}

func (a *api) metrics(w http.ResponseWriter, r *request) error {
	a.Metrics.ServeHTTP(w, r.Request)
	return nil
}
