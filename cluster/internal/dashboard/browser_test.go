//go:build !race

// The race detector has nothing to find in a page, and the driver is slow to compile.

package dashboard_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var screenshots = flag.String("screenshots", "", "a `directory` to save screenshots in")

const patience = 45 * time.Second

// page is a tab in a browser of its own.
type page struct {
	t   *testing.T
	ctx context.Context
}

// newPage fails the test if a script throws, or if anything is asked of another host.
func newPage(t *testing.T) page {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the dashboard is not tested: there is no chromium on PATH (on Debian: apt-get install chromium)")
	}
	t.Parallel()
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.StartTimeout(patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // A browser that will not close is killed.
	must(t, chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			t.Errorf("the page threw: %+v", event.ExceptionDetails.Exception)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(event.Request.URL, "http://127.0.0.1:") {
				t.Errorf("the page asked for %s", event.Request.URL)
			}
		}
	}))
	p := page{t, ctx}
	p.desktop()
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run[T any](p page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(p.t, err)
	return result
}

func (p page) open(url string)       { p.t.Helper(); run(p, chromedp.Navigate(url)) }
func (p page) click(selector string) { p.t.Helper(); run(p, chromedp.Click(chromedp.CSS(selector))) }
func (p page) press(keys string)     { p.t.Helper(); run(p, chromedp.KeyEvent(keys)) }
func (p page) desktop()              { p.t.Helper(); run(p, chromedp.EmulateViewport(1200, 800)) }

// retype replaces a field's text, and presses Enter.
func (p page) retype(selector, text string) {
	p.t.Helper()
	p.click(selector)
	p.is(`document.activeElement.select()`)
	p.press(text + kb.Enter)
}

func (p page) is(condition string) bool {
	p.t.Helper()
	return run(p, chromedp.Evaluate[bool]("Boolean("+condition+")"))
}

// text is what a reader sees in the elements that match, each on a line.
func (p page) text(selector string) string {
	p.t.Helper()
	return run(p, chromedp.Evaluate[string](fmt.Sprintf(`[...document.querySelectorAll(%q)]
		.filter((e) => e.checkVisibility()).map((e) => e.innerText.replace(/\s+/g, " ").trim()).join("\n")`, selector)))
}

func (p page) until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("waited in vain for %s; the page reads:\n%s", what, p.text("body"))
		}
	}
}

// shows waits until the selector's text matches a regular expression.
func (p page) shows(selector, pattern string) {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	p.until(selector+" to show "+pattern, func() bool { return wanted.MatchString(p.text(selector)) })
}

// tabTo presses Tab until the selector has the focus, and checks that this can be seen.
func (p page) tabTo(selector string) {
	p.t.Helper()
	p.until("Tab to reach "+selector, func() bool {
		p.press(kb.Tab)
		return p.is(fmt.Sprintf("document.activeElement.matches(%q)", selector))
	})
	if p.is(`getComputedStyle(document.activeElement).outlineStyle === "none"`) {
		p.t.Errorf("%s has the focus, and no outline", selector)
	}
}

// fits checks that neither a phone nor a desktop has to scroll sideways.
func (p page) fits(name string) {
	p.t.Helper()
	check := func(screen string, width int) {
		p.t.Helper()
		if p.is(fmt.Sprint("document.documentElement.scrollWidth > ", width)) {
			p.t.Errorf("%s: the page is wider than a %s", name, screen)
		}
		p.save(name + "-" + screen)
	}
	run(p, chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	check("phone", 360)
	p.desktop()
	check("desktop", 1200)
}

func (p page) save(name string) {
	p.t.Helper()
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		must(p.t, err)
		must(p.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), run(p, chromedp.FullScreenshot(100)), 0o644))
	}
}
