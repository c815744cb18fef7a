package metrics_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const docs = "../../../docs"

func promtool(t *testing.T, input string, arguments ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("there is no promtool on PATH (on Debian: apt-get install prometheus)")
	}
	command := exec.CommandContext(t.Context(), "promtool", arguments...)
	command.Dir, command.Stdin = filepath.Join(docs, "deploy"), strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(arguments, " "), err, output)
	}
}

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(docs, name))
	must(t, err)
	return string(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scrape returns the metrics of a primary that has shipped a write to another site, and has been backed up and checked.
func scrape(t *testing.T) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	open := func(site string) *cluster.Node {
		node, err := cluster.Open(ctx, cluster.Config{
			Dir: t.TempDir(), Site: cluster.SiteConfig{Name: site}, Network: cluster.NetworkConfig{Listen: "127.0.0.1:0"},
		})
		must(t, err)
		t.Cleanup(func() { must(t, node.Close()) })
		return node
	}
	east, west := open("east"), open("west")
	must(t, east.AddLink(ctx, kv.Link{Site: "west", Addresses: []string{west.PeerAddr()}, Trees: []string{"*"}}))
	must(t, west.AddLink(ctx, kv.Link{Site: "east", Addresses: []string{east.PeerAddr()}, Trees: []string{"*"}}))
	_, err := east.Tree("users").Put(ctx, "ada", []byte("hello"))
	must(t, err)
	must(t, east.WaitLink(ctx, "west"))
	must(t, east.Backup(ctx, io.Discard))
	_, err = east.Verify(ctx)
	must(t, err)

	// The figures for links and the disk are gathered in the background.
	for ; ; time.Sleep(20 * time.Millisecond) {
		reply := httptest.NewRecorder()
		east.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		metrics := reply.Body.String()
		if strings.Contains(metrics, "link_records_total") && strings.Contains(metrics, "disk_free_bytes") {
			return metrics
		}
		if ctx.Err() != nil {
			t.Fatalf("the link or the disk is missing from:\n%s", metrics)
		}
	}
}

func TestTheAlertRulesPassTheirTests(t *testing.T) {
	cases := readDoc(t, "deploy/alerts_test.yml")
	for _, rule := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readDoc(t, "deploy/alerts.yml"), -1) {
		if !strings.Contains(cases, "- alertname: "+rule[1]+"\n") {
			t.Errorf("no case makes %s fire", rule[1])
		}
	}
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
}

func TestANodesMetrics(t *testing.T) {
	metrics := scrape(t)
	t.Run("pass the lint", func(t *testing.T) { promtool(t, metrics, "check", "metrics") })

	t.Run("have each series that a rule selects", func(t *testing.T) {
		selector := regexp.MustCompile(`(heliograph_\w+)(?:\{(\w+)=~?"(.*?)"\})?`)
		for _, s := range selector.FindAllStringSubmatch(readDoc(t, "deploy/alerts.yml"), -1) {
			series := "(?m)^" + s[1] + `\b`
			if s[2] != "" {
				series += `.*\b` + s[2] + `="(` + s[3] + `)"`
			}
			if !regexp.MustCompile(series).MatchString(metrics) {
				t.Errorf("there is no %s", s[0])
			}
		}
	})

	t.Run("are all in the manual", func(t *testing.T) {
		manual := readDoc(t, "monitoring.md")
		for _, family := range regexp.MustCompile(`# TYPE heliograph_(\w+)`).FindAllStringSubmatch(metrics, -1) {
			if !regexp.MustCompile("`" + family[1] + "[`{]").MatchString(manual) {
				t.Errorf("monitoring.md lacks %s", family[1])
			}
		}
	})
}
