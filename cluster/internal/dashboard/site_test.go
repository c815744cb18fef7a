//go:build !race

package dashboard_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/codec"
)

// A browser can starve the nodes for a while. A kill is noticed at once all the same.
var calm = cluster.TimingConfig{Heartbeat: 50 * time.Millisecond, HeartbeatTimeout: 2 * time.Second, ElectionTimeout: 2 * time.Second}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func user(i int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"name":"User %[1]d","email":"user%[1]d@example.com","plan":"team","locale":"en-GB","verified":true}`, i)
}

// keepWriting writes until the test ends. Faults fail some of the writes.
func keepWriting(t *testing.T, client *kv.Client) {
	var writer sync.WaitGroup
	t.Cleanup(writer.Wait)
	writer.Go(func() {
		ctx := t.Context()
		for i := 0; ctx.Err() == nil; i++ {
			var batch kv.Batch
			for j := range 10 {
				batch.Put(fmt.Sprint("user/", j), user(i+j))
			}
			_, _ = client.Tree("users").Apply(ctx, &batch)
			time.Sleep(50 * time.Millisecond)
		}
	})
}

func card(name string) string { return fmt.Sprintf("#topology [data-name=%s]", name) }

func TestThePageFollowsASiteThroughItsTroubles(t *testing.T) {
	p := newPage(t)
	dictionary, err := codec.NewDictionary(7, append(user(1), user(234)...))
	must(t, err)
	sites := clustertest.NewLinkedSites(t, []string{"east", "west"}, clustertest.WithWitness(), clustertest.Configure(func(c *cluster.Config) {
		c.Timing, c.Links.Codec.Dictionaries = calm, codec.Dictionaries{dictionary}
	}))
	east := sites[0]
	first, second, witness := east.Nodes()[0], east.Nodes()[1], east.Nodes()[2]
	if east.Primary() != first {
		first, second = second, first
	}
	keepWriting(t, east.Client())

	p.open(serve(t, second.Embedded().Handler()))
	p.shows("#verdict", "Your data is safe protected .* at least 2 disks")
	p.shows(card(first.Name()), "primary active")
	p.shows(card(second.Name()), "mirror active")
	p.shows(card(witness.Name()), "witness active")
	p.shows(card("west"), "site streaming")
	p.until("a wire to each of three cards", func() bool { return p.is(`document.querySelectorAll("#wires .good").length === 3`) })
	p.shows("#links th", "Wire version\nDictionary\nCompression")
	p.shows("#links tbody", `^users streaming .* 5 7 [2-9]\.\d× `)

	p.click("#failover-open")
	p.shows("#failover", first.Name()+" will catch a mirror up")
	p.fits("question")
	p.click("#failover-cancel")
	p.shows("#failover", "^$")
	p.shows("#writes dd", `^[1-9]`)
	if east.Primary() != first {
		t.Fatal("a failover that was cancelled took place")
	}
	p.click("#failover-open")
	p.click("#failover-confirm")
	p.shows("#failover", "^$")
	p.shows(card(second.Name()), "primary active")
	p.shows("#elections li", second.Name()+` term \d+ .* within [\d.]+ m?s\n`+first.Name()+" term ")

	p.shows("#health", "protected")
	p.shows("#latency dd", `^[\d.]+ m?s\n[\d.]+ m?s\n[\d.]+ m?s$`)
	p.shows("#lag dd", `^[\d.]+ m?s\n[\d.]+ m?s$`)
	p.until("a line in each chart", func() bool {
		return p.is(`[...document.querySelectorAll(".chart")].every((c) => c.querySelector(".line[d*=L]"))`)
	})
	p.fits("protected")

	first.Kill()
	p.shows("#verdict", "short of copies exposed .*"+first.Name()+".* What to do: Start the missing node")
	p.shows(card(first.Name()), "mirror (suspected|failed)")
	p.shows(card(first.Name()), "a majority cannot reach it")
	p.fits("exposed")

	witness.Kill()
	p.shows("#verdict", "Writes are stopped unavailable .*majority")
	p.fits("unavailable")
	run(p, chromedp.Reload())
	p.shows("#entries .key", "^user/0\n")
	p.shows("#page-note", "from this node's own copy")

	first.Restart()
	witness.Restart()
	p.shows("#health", "protected")

	for _, node := range sites[1].Nodes() {
		node.Kill()
	}
	p.shows("#verdict.warn", `needs attention protected .* west is [\d,]+ writes behind, [\d.]+ s\. .*start that site`)
	p.shows(card("west"), `connecting [\d,]+ writes behind`)
	p.shows("#lag dd", `\n[\d.]+ s$`)
	p.fits("link-down")
}

func TestAFailoverThatHasBegunCannotBeCancelled(t *testing.T) {
	p := newPage(t)
	node := clustertest.NewSite(t, clustertest.Configure(func(c *cluster.Config) { c.Timing = calm })).Primary().Embedded()
	var revoked atomic.Bool
	refuse := make(chan struct{})
	p.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case revoked.Load():
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			select {
			case <-refuse:
			case <-t.Context().Done():
			}
			w.WriteHeader(http.StatusBadGateway)
		default:
			node.Handler().ServeHTTP(w, r)
		}
	})))
	p.shows("#health", "protected")
	p.click("#failover-open")
	p.click("#failover-confirm")
	p.shows("#failover", "can no longer be cancelled. Close Fail over$")
	p.click("#failover-cancel")
	p.shows("#failover", "^$")
	close(refuse)
	p.shows("#failover", "HTTP 502 Cancel")

	revoked.Store(true)
	p.until("the title to change", func() bool { return p.is(`document.title === "token needed · Heliograph"`) })
}

func TestABlockedLinkIsInTheVerdict(t *testing.T) {
	p := newPage(t)
	sites := clustertest.NewSites(t, []string{"east", "west"}, clustertest.Nodes(1))
	east := sites[0].Primary().Embedded()
	_, err := east.Tree("hits").Put(t.Context(), "home", nil)
	must(t, err)
	_, err = sites[1].Client().Counters("hits").Add(t.Context(), "home", 1)
	must(t, err)
	sites[0].LinkTo(sites[1])

	p.open(serve(t, east.Handler()))
	p.shows("#verdict", "rests on one node single .* The link to west is blocked for 1 tree: .*counter")
	p.shows("#links tbody", "^hits blocked .*counter")
	p.shows("#failover-open", "^$")
	p.fits("blocked")
}

func TestAConflictShowsAsText(t *testing.T) {
	p := newPage(t)
	sites := clustertest.NewLinkedSites(t, []string{"east", "west"}, clustertest.Nodes(1))
	put := func(site int, key, value string) {
		_, err := sites[site].Client().Tree("stock").Put(t.Context(), key, []byte(value))
		must(t, err)
	}
	for i, site := range sites {
		put(i, site.Name(), "")
		must(t, site.Client().WaitLink(t.Context(), sites[1-i].Name()))
	}
	p.open(serve(t, sites[0].Primary().Embedded().Handler()))
	p.shows("#links tbody", "^stock streaming")
	p.shows("#conflicts-panel", "^$")
	sites[0].CutFrom(sites[1])
	put(0, "<i>apples", "<b>"+strings.Repeat("49", 500))
	put(1, "<i>apples", "48")
	sites[0].Heal()
	p.shows("#conflicts tbody", "^stock <i>apples west put it .* east put it .* <b>4949")
	p.fits("conflicts")
}

// openSite starts three nodes on ports of their own.
func openSite(t *testing.T, security cluster.SecurityConfig) map[string]*cluster.Node {
	founders, listeners := map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"n0", "n1", "n2"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		founders[name], listeners[name] = listener.Addr().String(), listener
	}
	nodes := map[string]*cluster.Node{}
	for name, listener := range listeners {
		node, err := cluster.Open(t.Context(), cluster.Config{
			Dir: t.TempDir(), Name: name, Site: cluster.SiteConfig{Founders: founders}, Timing: calm, Security: security,
			Network: cluster.NetworkConfig{Listener: listener, API: "127.0.0.1:0"},
			Storage: cluster.StorageConfig{LogBytes: 2 << 20, CacheBytes: 4 << 20},
		})
		must(t, err)
		t.Cleanup(func() { stop(t, node) })
		nodes[name] = node
	}
	return nodes
}

// stop hands nothing over.
func stop(t *testing.T, node *cluster.Node) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, node.Shutdown(ended))
}

func TestWithTokensAndOnlyAKeyboard(t *testing.T) {
	p := newPage(t)
	nodes := openSite(t, cluster.SecurityConfig{Tokens: map[string]cluster.Access{
		"a-token-for-reading": cluster.AccessRead, "a-token-for-the-admin": cluster.AccessAdmin,
	}})
	p.open("http://" + nodes["n0"].APIAddr())
	p.shows("#sign-in", "asks for a token")
	p.shows("main", "^$")
	p.fits("sign-in")
	p.press("a-guess" + kb.Enter)
	p.shows("#sign-in-error", "does not know that token")
	p.press("a-token-for-reading" + kb.Enter)
	p.shows("#health", "protected")
	before := p.text("#hub b")

	_, err := nodes["n0"].Tree("users").Put(t.Context(), "ada", []byte("hello"))
	must(t, err)
	p.shows("#entries", "ada")
	p.tabTo("summary")
	p.press(kb.Enter)
	p.shows("#entries pre", "^hello$")

	failOver := func() {
		p.tabTo("#failover-open")
		p.press(kb.Enter)
		p.shows("#failover :focus", "Cancel")
		p.tabTo("#failover-confirm")
		p.press(kb.Enter)
	}
	failOver()
	p.shows("#failover-error", "needs admin access")
	p.press(kb.Escape)
	p.tabTo("#forget-token")
	p.press(kb.Enter)
	p.shows("#sign-in", "asks for a token")
	p.press("a-token-for-the-admin" + kb.Enter)
	p.shows("#health", "protected")
	failOver()
	p.shows("#hub b", "^n[^"+before[1:]+"]$")
}

func TestThePageOfANodeThatDiesLeadsToAnother(t *testing.T) {
	p := newPage(t)
	nodes := openSite(t, cluster.SecurityConfig{})
	p.open("http://" + nodes["n0"].APIAddr())
	p.shows("#health", "protected")
	stop(t, nodes["n0"])
	p.shows("#verdict", "^Lost touch with n0 .* Look from n1 Look from n2$")
	p.fits("silent")

	p.open(run(p, chromedp.Evaluate[string](`document.querySelector("#verdict a").href`)))
	p.shows("#viewpoint", "at level 2, as n1 sees it")
	p.shows("#hub b", "^n[12]$")
	p.shows("#verdict", "degraded .*n0")
}
