package cluster_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// What is under testdata/formats was written by the release that first had each
// format version. Every later release must open it, so it is never rewritten.
var newFixture = flag.String("new-fixture", "", "write the fixtures of a new format `version`")

func fixtureValues() map[string]string {
	values := map[string]string{"empty": "", "\x00\xff/..//": "\xfe\x00", "é": strings.Repeat("ü", 5000)}
	for i := range 100 {
		values[fmt.Sprint("key", i)] = fmt.Sprint("value", i)
	}
	return values
}

func fixtureHoldings() holdings {
	all := holdings{"t/expires": "v", "counters/n": "3", "sets/s/member": "", "registers/r": "[v]"}
	for key, value := range fixtureValues() {
		all["t/"+key] = value
	}
	return all
}

// writeFixture saves a site that has every mode of tree, a link and a tombstone.
func writeFixture(t *testing.T, root string) {
	must(t, os.Mkdir(root, 0o750))
	east, west := newLinkedPair(t, "a", smallLog)
	a, ctx := east.lone(), east.ctx()
	a.put("deleted", "v")
	for key, value := range fixtureValues() {
		a.put(key, value)
	}
	east.succeeds(a.tree().Put(ctx, "expires", []byte("v"), kv.TTL(kv.MaxTTL), kv.IdempotencyKey("once")))
	east.succeeds(a.node().Sets("sets").Add(ctx, "s", "member"))
	east.succeeds(a.node().Registers("registers").Put(ctx, "r", []byte("v")))
	a.count(1)
	west.lone().count(2)
	west.flush(east)
	west.lone().kill()
	// Each close makes a table, and enough of them make a file of values. The rest is only
	// in the log when it is copied.
	for a.close(); !hasFileOfValues(t, a.config.Dir); a.close() {
		a.start().put("é", fixtureValues()["é"])
	}
	a.start().delete("deleted")
	backup, err := os.Create(filepath.Join(root, "backup"))
	must(t, err)
	must(t, a.node().Backup(ctx, backup))
	must(t, backup.Close())
	must(t, os.CopyFS(filepath.Join(root, "directory"), os.DirFS(a.config.Dir)))
}

func hasFileOfValues(t *testing.T, dir string) bool {
	found, err := filepath.Glob(filepath.Join(dir, "state", "*.blob"))
	must(t, err)
	return len(found) > 0
}

func TestEveryReleasedFormatOpens(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", "formats", *newFixture))
	}
	roots, err := filepath.Glob("testdata/formats/*")
	if must(t, err); len(roots) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, root := range roots {
		for name, from := range map[string]option{
			"directory": func(m *member) { must(t, os.CopyFS(m.config.Dir, os.DirFS(filepath.Join(root, "directory")))) },
			"backup":    func(m *member) { m.config.Site.RestoreFrom = filepath.Join(root, "backup") },
		} {
			t.Run(filepath.Base(root)+" "+name, func(t *testing.T) {
				east := newNetwork().newSite(t, "east", "a", from)
				a := east.lone()
				awaitHoldings(fixtureHoldings(), east)
				links, err := a.node().Links(east.ctx())
				if must(t, err); len(links) != 1 || links[0].Site != "west" || a.contents()["expires"].Expires.IsZero() {
					t.Fatalf("the link or the deadline is gone: %+v", links)
				}
				east.succeeds(a.tree().Put(east.ctx(), "deleted", nil, kv.IfAbsent()))
			})
		}
	}
}
