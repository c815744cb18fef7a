package front

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// onLoopback is a key in the context of requests to a loopback listener of the node's.
type onLoopback struct{}

// CheckOrigin keeps a web page from using the API through its reader's browser, which needs
// no token for an open one, and shows a client certificate unasked.
func (r *Request) CheckOrigin(caller *service.Caller) error {
	if !caller.Anonymous() && !caller.Certified() {
		return nil
	}
	if r.handler.origins.Check(r.Request) != nil {
		return fmt.Errorf("%w: a page on another origin may not use this API without a token", model.ErrForbidden)
	}
	// A page whose own name now resolves to 127.0.0.1 is not on another origin; only
	// the Host gives it away. The Go client may use any name, since a browser never
	// posts without an Origin.
	fromGoClient := r.Method == http.MethodPost && r.Header.Get("Content-Type") == rpcwire.ContentType && r.Header.Get("Origin") == ""
	if caller.Anonymous() && r.Context().Value(onLoopback{}) != nil && !fromGoClient && !beyondDNS(r.Host) {
		return fmt.Errorf("%w: with no tokens, this API answers only to localhost or an IP address as its Host", model.ErrForbidden)
	}
	return nil
}

// beyondDNS reports whether no stranger can decide where host leads.
func beyondDNS(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}
