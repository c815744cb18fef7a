//go:build !race

package dashboard_test

import (
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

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
}

func errorOf[T any](_ T, err error) error { return err }
