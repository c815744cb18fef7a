package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/client"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const token = "the-clients-token"

// lists makes n list the nodes as advertising their addresses.
func (n *node) lists(nodes ...*node) {
	var listed []*messages.Endpoint
	for _, other := range nodes {
		listed = append(listed, &messages.Endpoint{NodeId: other.Route().NodeID, Address: other.address})
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listed = listed
}

// asked counts the requests of a method that have reached n.
func (n *node) asked(method rpcwire.Method) (count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, path := range n.paths {
		if path == rpcwire.Prefix+string(method) {
			count++
		}
	}
	return count
}

// wantOnlyIdentified waits until n has been asked who it is, and checks that this is all.
func wantOnlyIdentified(t *testing.T, n *node) {
	t.Helper()
	eventually.Holds(t, n.name+" is asked twice who it is", func() bool { return n.asked(rpcwire.Identify) >= 2 })
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.tokens) > 0 || n.traffic.Len() > 0 || len(slices.Compact(slices.Clone(n.paths))) != 1 {
		t.Errorf("%s got the requests %v, with the tokens %v and the bodies %q", n.name, n.paths, n.tokens, &n.traffic)
	}
}

func discover(t *testing.T, given *node) *kv.Client {
	t.Helper()
	return dialWith(t, kv.ClientConfig{Endpoints: []string{given.address}, Token: token, Discover: true})
}

func TestAClientOutlivesItsOnlyGivenEndpoint(t *testing.T) {
	for name, route := range map[string]model.Route{"primary": primary(1), "witness": witness} {
		t.Run(name, func(t *testing.T) {
			given, b := startNode(t, "given", route), startNode(t, "b", mirror(1))
			given.lists(b)
			client := discover(t, given)
			given.server.Close()
			b.become(primary(2))
			putUntil(t, client, b)
			for change, err := range client.Tree("t").Watch(t.Context()) {
				if err != nil || change.Entry.Key != "b" {
					t.Errorf("the watch began with %+v, %v", change, err)
				}
				break
			}
		})
	}
}

func TestAnIdleClientKeepsItsListCurrent(t *testing.T) {
	t.Parallel()
	a, b, c := startNode(t, "a", primary(1)), startNode(t, "b", mirror(1)), startNode(t, "c", mirror(1))
	client := discover(t, a)
	for _, step := range [][2]*node{{a, b}, {b, c}} {
		old, next := step[0], step[1]
		old.lists(old, next)
		// With no primary in sight, the client dials all that it has learnt of.
		old.become(model.Route{SiteID: 1})
		eventually.Holds(t, "the client greets "+next.name, func() bool { return next.asked(rpcwire.Hello) > 0 })
		old.server.Close()
		next.become(primary(2))
		putUntil(t, client, next)
	}
}

func TestOnlyAdvertisedAddressesAreDialledAndOnlyOnRequest(t *testing.T) {
	a, listed, unlisted := startNode(t, "a", mirror(1)), startNode(t, "listed", mirror(1)), startNode(t, "unlisted", primary(1))
	a.lists(a, listed)
	put(t, dial(t, a.address))
	if listed.asked(rpcwire.Identify)+listed.asked(rpcwire.Hello) > 0 {
		t.Error("a client that does not discover dialled a listed node")
	}
	put(t, discover(t, a))
	eventually.Holds(t, "the listed node is greeted", func() bool { return listed.asked(rpcwire.Hello) > 0 })
	if unlisted.asked(rpcwire.Identify)+unlisted.asked(rpcwire.Hello) > 0 {
		t.Error("the client dialled a node that advertises nothing")
	}
}

func TestAStrangerAtAnAdvertisedAddressNeverSeesTheToken(t *testing.T) {
	for name, change := range map[string]func(*model.Route){
		"another site": func(r *model.Route) { r.SiteID++ },
		"another node": func(r *model.Route) { r.NodeID++ },
		"a witness":    func(r *model.Route) { r.Witness = true },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, stranger := startNode(t, "a", mirror(1)), startNode(t, "stranger", primary(1))
			a.lists(stranger)
			stranger.mu.Lock()
			change(&stranger.route)
			stranger.mu.Unlock()
			client := discover(t, a)
			eventually.Holds(t, "the stranger is tried again", func() bool {
				put(t, client)
				return stranger.asked(rpcwire.Identify) >= 2
			})
			wantOnlyIdentified(t, stranger)
		})
	}
}

// The client's pooled connections stay with b, while new ones lead to another site.
func TestEachNewConnectionToAReassignedAddressIsChecked(t *testing.T) {
	t.Parallel()
	elsewhere := primary(1)
	elsewhere.SiteID = 2
	a, b, stranger := startNode(t, "a", mirror(1)), startNode(t, "b", primary(1)), startNode(t, "stranger", elsewhere)
	a.lists(b)
	var reassigned atomic.Bool
	ctx := client.WithDial(t.Context(), func(ctx context.Context, address string) (net.Conn, error) {
		if address == b.address && reassigned.Load() {
			address = stranger.address
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	c, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{a.address}, Token: token, Discover: true})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	putUntil(t, c, b)

	reassigned.Store(true)
	watching, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for change := range c.Tree("hidden").Watch(watching) {
			if change.Entry.Key == stranger.name {
				t.Error("the watch went to another site")
			}
		}
	})
	wantOnlyIdentified(t, stranger)
	cancel()
	watcher.Wait()
}

func TestAGivenAddressLeadsToAnotherSiteOnlyOnceTheDiscoveredOnesHaveFailed(t *testing.T) {
	t.Parallel()
	elsewhere := primary(1)
	elsewhere.SiteID = 2
	a, b, other := startNode(t, "a", mirror(1)), startNode(t, "b", primary(1)), startNode(t, "other", elsewhere)
	a.lists(b)
	var reassigned atomic.Bool
	ctx := client.WithDial(t.Context(), func(ctx context.Context, address string) (net.Conn, error) {
		if address == a.address && reassigned.Load() {
			address = other.address
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})
	c, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{a.address}, Token: token, Discover: true})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	putUntil(t, c, b)

	reassigned.Store(true)
	a.server.Close()
	b.become(model.Route{SiteID: 1}) // With no primary in sight, the client dials all that it knows.
	wantOnlyIdentified(t, other)

	// This is what a forced recovery looks like.
	b.server.Close()
	putUntil(t, c, other)
}

func TestTLSVerifiesTheDiscoveredHost(t *testing.T) {
	// The certificate is for example.com and 127.0.0.1, and not for localhost.
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	trusting := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "example.com"}
	trusting.RootCAs.AddCert(issuer.Certificate())
	start := func(name string, route model.Route) *node {
		return startNodeOn(t, listen(t), &tls.Config{Certificates: issuer.TLS.Certificates}, name, route)
	}
	a, named, misnamed := start("a", primary(1)), start("named", mirror(1)), start("misnamed", mirror(1))
	misnamed.address = strings.Replace(misnamed.address, "127.0.0.1", "localhost", 1)
	a.lists(named, misnamed)
	client := dialWith(t, kv.ClientConfig{Endpoints: []string{a.address}, Token: token, TLS: trusting, Discover: true})
	a.server.Close()
	putUntil(t, client, named)

	named.server.Close()
	eventually.Holds(t, "a read fails for the certificate", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := client.Tree("t").Get(ctx, "k")
		return err != nil && strings.Contains(err.Error(), "certificate is not trusted")
	})
	if misnamed.asked(rpcwire.Identify)+misnamed.asked(rpcwire.Hello) > 0 {
		t.Error("a node was used whose certificate is for another host")
	}
}
