//go:build !race

package dashboard_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/chromedp/chromedp"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func exactly(lines ...string) string { return "^" + regexp.QuoteMeta(strings.Join(lines, "\n")) + "$" }

func TestAnyKeyOrValueIsShownAsText(t *testing.T) {
	p := newPage(t)
	ctx, node := t.Context(), clustertest.NewNode(t).Embedded()
	const markup = `<img src=x onerror="document.title='ran'"><b>bold</b>`
	long := strings.Repeat("w", 4000)

	var odd, many kv.Batch
	odd.Put("../a//b?c#d", []byte("&amp; 日本語"))
	odd.Put(markup, []byte("</pre><script>throw 1</script>"))
	odd.Put("turned\u202e", []byte("bell\a"))
	odd.Put(long, []byte(long))
	odd.Put("\xff\x00", []byte("\xfe\\"))
	for i := range 25 {
		many.Put(fmt.Sprintf("\xff%02d", i), nil)
	}
	many.Put("é&=+", nil)
	for _, err := range []error{
		errorOf(node.Tree("a-odd").Apply(ctx, &odd)),
		errorOf(node.Tree("many").Apply(ctx, &many)),
		errorOf(node.Counters("hits").Add(ctx, markup, math.MaxInt64)),
		errorOf(node.Sets("tags").Add(ctx, "k", markup, "\xff")),
		errorOf(node.Registers("carts").Put(ctx, "k", []byte(markup))),
	} {
		must(t, err)
	}

	// As a host would mount it, and a user would type it: with no last slash.
	p.open(serve(t, http.StripPrefix("/admin/store", node.Handler())) + "/admin/store")
	p.shows("#trees b", exactly("a-odd", "carts", "hits", "many", "tags"))
	p.shows("#entries .key", exactly("../a//b?c#d", markup, `turned\u{202e}`, long, `\xff\x00`))
	for i := range 5 {
		p.click(fmt.Sprintf("details:nth-child(%d) summary", i+1))
	}
	p.shows("#entries pre", exactly("&amp; 日本語", "</pre><script>throw 1</script>", `bell\u{07}`, long, `\xfe\x5c`))
	p.fits("data")

	for tree, entry := range map[string]string{"hits": markup + " 9223372036854775807", "tags": "k " + markup + `, \xff`, "carts": "k " + markup} {
		p.click("#trees [value=" + tree + "]")
		p.shows("#entries summary", exactly(entry))
	}

	p.click("#trees [value=many]")
	p.shows("#entries .key", `(?s)^é&=\+\n.*\\xff18$`)
	p.click("#next")
	p.shows("#entries .key", `(?s)^\\xff19\n.*\\xff24$`)
	p.click("#previous")
	p.shows("#page-note", "Page 1")
	p.click("#prefix")
	p.press("é&" + kb.Enter)
	p.shows("#entries .key", exactly("é&=+"))
	p.retype("#prefix", `\xff2`)
	p.shows("#entries .key", `(?s)^\\xff20\n.*\\xff24$`)
	run(p, chromedp.Reload())
	p.shows("#entries .key", `(?s)^\\xff20\n.*\\xff24$`)
	p.shows("#trees [aria-current] b", "^many$")
}

func TestManyTreesAndMembersCanBeReached(t *testing.T) {
	p := newPage(t)
	sites := clustertest.NewLinkedSites(t, []string{"east", "west"}, clustertest.Nodes(1))
	ctx, node := t.Context(), sites[0].Primary().Embedded()
	var txn kv.Txn
	for i := range 150 {
		txn.Counters(fmt.Sprintf("tree-%03d", i)).Add("hits", 42)
	}
	for i := range 2345 {
		txn.Sets("words").Add("all", fmt.Sprintf("w%04d", i))
	}
	must(t, errorOf(node.Commit(ctx, &txn)))
	must(t, errorOf(node.History("zeitgeist").Put(ctx, "k", nil)))

	p.open(serve(t, node.Handler()))
	p.shows("#trees-count", "^100 of 152 trees$")
	p.shows("#links", "151 trees streaming · up to date · 1 history tree not shipped .* And 131 more")
	if p.is(`[...document.querySelectorAll("#trees button")].some((b) => b.scrollHeight > b.clientHeight)`) {
		t.Error("a tree's row cuts its text")
	}
	p.click("#tree-filter")
	p.press(kb.Tab + kb.ArrowDown)
	p.shows("#trees :focus b", "^tree-001$")
	if p.press(kb.Tab); !p.is(`document.activeElement.id === "prefix"`) {
		t.Error("the trees are more than one stop for the Tab key")
	}
	run(p, chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	if p.is(`document.querySelector("#entries").getBoundingClientRect().top + scrollY > 3 * innerHeight`) {
		t.Error("on a phone the data is more than three screens down")
	}
	p.fits("many")

	p.click("#entries summary")
	must(t, errorOf(node.Counters("tree-001").Add(ctx, "hits", 100)))
	p.shows("#entries pre", "^142$")
	p.shows("#page-note", `as of \d\d:\d\d:\d\d`)

	p.retype("#tree-filter", "word")
	p.shows("#trees", "^words set · 2,345 members")
	p.shows("#entries .key", "^all$")
	p.click("#entries summary")
	for _, shown := range []string{"1 to 1,000", "1,001 to 2,000", "2,001 to 2,345"} {
		p.shows("#entries .pager p", "^"+shown+" of 2,345$")
		p.click("#entries .pager button:last-child")
	}
	p.retype("#entries input", "w2344")
	p.shows("#entries pre", "^w2344$")
	must(t, errorOf(node.Sets("words").Add(ctx, "ahead", "w")))
	p.shows("#entries .key", "^ahead\nall$")
	if !p.is(`document.querySelector("#entries input").value === "w2344"`) {
		t.Error("a row that has moved hides its filter")
	}
}

func TestHistoryLeasesLocksAndBackupsAreShown(t *testing.T) {
	p := newPage(t)
	ctx, node := t.Context(), clustertest.NewNode(t).Embedded()
	lease, err := node.Leases().Grant(ctx, time.Hour)
	for _, err := range []error{
		err,
		errorOf(node.History("config").Put(ctx, "colour", []byte("red"))),
		errorOf(node.History("config").Put(ctx, "colour", []byte("blue"), kv.WithLease(lease))),
		errorOf(node.Locks("jobs").Acquire(ctx, "nightly", lease, "<b>web-1", 0)),
	} {
		must(t, err)
	}
	p.open(serve(t, node.Handler()))
	p.shows("#storage", `live on n0 .* free .* last backup none `)
	must(t, node.Backup(ctx, io.Discard))
	p.shows("#storage", `last backup \d+ s ago`)
	p.shows("#leases tbody", "^"+lease.String()+" .* of 1h0m0s 2 holds the lock jobs/nightly as <b>web-1 key config/colour$")

	p.shows("#entries summary", "^colour blue$")
	p.shows("#page-note", "at revision 3 of 1 to 3")
	p.retype("#revision", "2")
	p.shows("#entries summary", "^colour red$")
	p.fits("history")
	p.retype("#revision", "9")
	p.shows("#page-note", "could not be read")
	p.shows("#entries", "^$")
	p.click("#trees [value=jobs]")
	p.shows("#entries summary", "^nightly a lock, held by <b>web-1$")
}

func errorOf[T any](_ T, err error) error { return err }
