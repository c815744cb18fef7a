package rest

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func alive(w http.ResponseWriter, r *front.Request) error {
	if r.Caller.Route().Stopped {
		return fmt.Errorf("%w: the node has stopped", kv.ErrUnavailable)
	}
	return sendOK(w, r)
}

func ready(w http.ResponseWriter, r *front.Request) error {
	wantPrimary := r.Query.Has("role")
	if role := r.Query.Get("role"); wantPrimary && role != string(kv.RolePrimary) {
		return front.Invalid("role can only be primary, not %.40q", role)
	}
	isReady, sitesReason, err := r.Caller.Ready(r.Context())
	var reason string
	switch {
	case err != nil:
		reason = "the node has stopped"
	case wantPrimary && !r.Caller.Route().Primary:
		reason = "this node is not the primary"
	case isReady:
		return sendOK(w, r)
	default:
		reason = "this node is not yet caught up and in touch with a primary"
		if r.Caller.Anonymous() {
			reason += ": " + cmp.Or(sitesReason, "see /v1/status")
		}
	}
	return &front.Problem{Status: http.StatusServiceUnavailable, Code: "not_ready", Detail: reason}
}

func sendOK(w http.ResponseWriter, r *front.Request) error {
	return front.Send(w, r, "text/plain; charset=utf-8", []byte("ok\n"))
}

func sendStatus(w http.ResponseWriter, r *front.Request) error {
	brief, err := r.Query.Flag("brief")
	if err != nil {
		return err
	}
	status, err := r.Caller.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	if brief {
		status.Links = []kv.LinkStatus{}
	}
	return sendJSON(w, r, status)
}

func sendMetrics(w http.ResponseWriter, r *front.Request) error {
	metrics, err := r.Caller.Metrics()
	if err != nil {
		return err
	}
	promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}).ServeHTTP(w, r.Request)
	return nil
}

// unavailable is the error for a node that could not be asked at all.
func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", kv.ErrUnavailable, cause)
}
