package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// onLoopback is a key in the context of requests to a loopback listener of the node's.
type onLoopback struct{}

// admit checks that the request's sender may have the given access.
func (a *api) admit(w http.ResponseWriter, r *request, needed trust.Access) error {
	switch {
	case needed == trust.None:
		return nil
	case a.Tokens == nil:
		return a.checkOrigin(r)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return fmt.Errorf("%w: this API needs a bearer token", kv.ErrUnauthorized)
	}
	switch granted := a.Tokens.Access(strings.TrimSpace(token)); {
	case granted == trust.None:
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		return fmt.Errorf("%w: the token is not one of this node's", kv.ErrUnauthorized)
	case granted < needed:
		return fmt.Errorf("%w: this needs %s access, and the token gives %s access", kv.ErrForbidden, needed, granted)
	}
	return nil
}

// checkOrigin keeps a web page from using an open API through its reader's browser.
func (a *api) checkOrigin(r *request) error {
	if a.origins.Check(r.Request) != nil {
		return fmt.Errorf("%w: a page on another origin may not use an API that has no tokens", kv.ErrForbidden)
	}
	// A page whose own name now resolves to 127.0.0.1 is not on another origin; only
	// the Host gives it away. The Go client may use any name, since a browser never
	// posts without an Origin.
	fromGoClient := r.Method == post && r.Header.Get("Content-Type") == rpc.ContentType && r.Header.Get("Origin") == ""
	if r.Context().Value(onLoopback{}) != nil && !fromGoClient && !beyondDNS(r.Host) {
		return fmt.Errorf("%w: with no tokens, this API answers only to localhost or an IP address as its Host", kv.ErrForbidden)
	}
	return nil
}

// beyondDNS reports whether no stranger can decide where host leads.
func beyondDNS(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
