package rest

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// How long a request waits for links to catch up.
const defaultLinkWait, maxWait = 30 * time.Second, time.Hour

type jsonLinkAction struct {
	Action    string        `json:"action"`
	Site      string        `json:"site"`
	Addresses []string      `json:"addresses,omitzero"`
	Trees     []string      `json:"trees,omitzero"`
	Send      []string      `json:"send,omitzero"`
	Receive   []string      `json:"receive,omitzero"`
	Force     bool          `json:"force,omitzero"`
	Elide     bool          `json:"elide,omitzero"`
	How       kv.Resolution `json:"how,omitzero"`
}

func listLinks(w http.ResponseWriter, r *front.Request) error {
	links, err := r.Caller.Client().Links(r.Context())
	if err != nil {
		return err
	}
	status, err := r.Caller.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	return sendJSON(w, r, struct {
		Links   []kv.Link       `json:"links"`
		Status  []kv.LinkStatus `json:"status"`
		Drained bool            `json:"drained"`
	}{links, append([]kv.LinkStatus{}, status.Links...), status.Drained})
}

func changeLink(w http.ResponseWriter, r *front.Request) error {
	var body jsonLinkAction
	err := readJSON(w, r, maxAdminBodyBytes, &body)
	if err != nil {
		return err
	}
	switch action := body.Action; {
	case !slices.Contains([]string{"add", "remove", "wait", "resolve", "reverse"}, action):
		err = front.Invalid(`"action" is add, remove, wait, resolve or reverse, not %.40q`, action)
	case body.Site == "":
		err = front.Invalid(`"site" must name the other site`)
	case action != "add" && (body.Addresses != nil || body.Elide || body.Send != nil || body.Receive != nil):
		err = front.Invalid(`only add takes "addresses", "send", "receive" and "elide"`)
	case (action == "remove" || action == "wait") && body.Trees != nil:
		err = front.Invalid(`only add, resolve and reverse take "trees"`)
	case action != "resolve" && body.How != "":
		err = front.Invalid(`only resolve takes "how"`)
	case action != "reverse" && body.Force:
		err = front.Invalid(`only reverse takes "force"`)
	case action != "wait" && action != "reverse" && r.Query.Has("timeout"):
		err = front.Invalid(`only wait and reverse take a timeout`)
	case body.Force:
		err = r.Caller.Client().ForceReverseLink(r.Context(), body.Site, body.Trees...)
	case action == "reverse":
		err = withinTimeout(w, r, defaultLinkWait, func(ctx context.Context) error { return r.Caller.Client().ReverseLink(ctx, body.Site, body.Trees...) })
	case action == "add":
		err = r.Caller.Client().AddLink(r.Context(), kv.Link{Site: body.Site, Addresses: body.Addresses, Trees: body.Trees, Send: body.Send, Receive: body.Receive, Elide: body.Elide})
	case action == "remove":
		err = r.Caller.Client().RemoveLink(r.Context(), body.Site)
	case action == "resolve":
		err = r.Caller.Client().ResolveLink(r.Context(), body.Site, body.How, body.Trees...)
	default:
		err = withinTimeout(w, r, defaultLinkWait, func(ctx context.Context) error { return r.Caller.Client().WaitLink(ctx, body.Site) })
	}
	if err != nil {
		return err
	}
	return sendJSON(w, r, body)
}

func drain(w http.ResponseWriter, r *front.Request) error {
	if err := readJSON(w, r, maxAdminBodyBytes, &struct{}{}); err != nil {
		return err
	}
	var unshipped []string
	err := withinTimeout(w, r, defaultLinkWait, func(ctx context.Context) (err error) {
		unshipped, err = r.Caller.Client().Drain(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return sendJSON(w, r, jsonDrain{true, append([]string{}, unshipped...)})
}

func undrain(w http.ResponseWriter, r *front.Request) error {
	if err := r.Caller.Client().Undrain(r.Context()); err != nil {
		return err
	}
	return sendJSON(w, r, jsonDrain{})
}

type jsonDrain struct {
	Drained   bool     `json:"drained"`
	Unshipped []string `json:"unshipped,omitzero"`
}

// withinTimeout runs wait for as long as the request's own timeout allows, if it has one.
func withinTimeout(w http.ResponseWriter, r *front.Request, timeout time.Duration, wait func(context.Context) error) (err error) {
	if r.Query.Has("timeout") {
		if timeout, err = jsonapi.ParseDuration("timeout", r.Query.Get("timeout")); err != nil {
			return err
		}
	}
	if timeout <= 0 || timeout > maxWait {
		return front.Invalid("timeout is more than 0 and at most 1h, not %v", timeout)
	}
	ctx, stop := front.UntilShutdown(r)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer front.Unhurried(w)()
	return wait(ctx)
}
