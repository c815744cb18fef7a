package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// How long a request waits for links to catch up.
const defaultLinkWait, maxLinkWait = 30 * time.Second, time.Hour

type jsonLinkAction struct {
	Action    string        `json:"action"`
	Site      string        `json:"site"`
	Addresses []string      `json:"addresses,omitzero"`
	Trees     []string      `json:"trees,omitzero"`
	Elide     bool          `json:"elide,omitzero"`
	How       kv.Resolution `json:"how,omitzero"`
}

func (a *api) listLinks(w http.ResponseWriter, r *request) error {
	links, err := a.Client.Links(r.Context())
	if err != nil {
		return err
	}
	status, err := a.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	return a.sendJSON(w, struct {
		Links   []kv.Link       `json:"links"`
		Status  []kv.LinkStatus `json:"status"`
		Drained bool            `json:"drained"`
	}{links, append([]kv.LinkStatus{}, status.Links...), status.Drained})
}

func (a *api) changeLink(w http.ResponseWriter, r *request) error {
	var body jsonLinkAction
	err := a.readJSON(w, r, maxAdminBodyBytes, &body)
	if err != nil {
		return err
	}
	switch action := body.Action; {
	case action != "add" && action != "remove" && action != "wait" && action != "resolve":
		err = invalid(`"action" is add, remove, wait or resolve, not %.40q`, action)
	case body.Site == "":
		err = invalid(`"site" must name the other site`)
	case action != "add" && (body.Addresses != nil || body.Elide):
		err = invalid(`only add takes "addresses" and "elide"`)
	case action != "add" && action != "resolve" && body.Trees != nil:
		err = invalid(`only add and resolve take "trees"`)
	case action != "resolve" && body.How != "":
		err = invalid(`only resolve takes "how"`)
	case action != "wait" && r.query.Has("timeout"):
		err = invalid(`only wait takes a timeout`)
	case action == "add":
		err = a.Client.AddLink(r.Context(), kv.Link{Site: body.Site, Addresses: body.Addresses, Trees: body.Trees, Elide: body.Elide})
	case action == "remove":
		err = a.Client.RemoveLink(r.Context(), body.Site)
	case action == "resolve":
		err = a.Client.ResolveLink(r.Context(), body.Site, body.How, body.Trees...)
	default:
		err = a.awaitLinks(w, r, func(ctx context.Context) error { return a.Client.WaitLink(ctx, body.Site) })
	}
	if err != nil {
		return err
	}
	return a.sendJSON(w, body)
}

func (a *api) drain(w http.ResponseWriter, r *request) error {
	if err := a.readJSON(w, r, maxAdminBodyBytes, &struct{}{}); err != nil {
		return err
	}
	var unshipped []string
	err := a.awaitLinks(w, r, func(ctx context.Context) (err error) {
		unshipped, err = a.Client.Drain(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return a.sendJSON(w, jsonDrain{true, append([]string{}, unshipped...)})
}

func (a *api) undrain(w http.ResponseWriter, r *request) error {
	if err := a.Client.Undrain(r.Context()); err != nil {
		return err
	}
	return a.sendJSON(w, jsonDrain{})
}

type jsonDrain struct {
	Drained   bool     `json:"drained"`
	Unshipped []string `json:"unshipped,omitzero"`
}

// awaitLinks runs wait for as long as the request's timeout allows.
func (a *api) awaitLinks(w http.ResponseWriter, r *request, wait func(context.Context) error) (err error) {
	timeout := defaultLinkWait
	if r.query.Has("timeout") {
		if timeout, err = parseDuration("timeout", r.query.Get("timeout")); err != nil {
			return err
		}
	}
	if timeout <= 0 || timeout > maxLinkWait {
		return invalid("timeout is more than 0 and at most 1h, not %v", timeout)
	}
	ctx, stop := a.untilShutdown(r)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer unhurried(w)()
	return wait(ctx)
}
