package cluster_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// What is under testdata/formats was written by the release that first had each
// format version. Every later release must open it, so it is never rewritten.
var newFixture = flag.String("new-fixture", "", "write the fixtures of a new format `version`")

func fixtureContents() map[string]string {
	contents := map[string]string{"empty": "", "\x00\xff/..//": "\xfe\x00", "é": strings.Repeat("ü", 5000)}
	for i := range 100 {
		contents[fmt.Sprint("key", i)] = fmt.Sprint("value", i)
	}
	return contents
}

func writeFixture(t *testing.T, root string) {
	must(t, os.Mkdir(root, 0o750))
	a := planSite(t, "a", smallLog).member("a")
	a.start().put("deleted", "v")
	for key, value := range fixtureContents() {
		a.put(key, value)
	}
	// Closing puts those in a table. The rest is only in the log when it is copied.
	a.close()
	_, err := a.start().tree().Delete(t.Context(), "deleted")
	must(t, err)
	backup, err := os.Create(filepath.Join(root, "backup"))
	must(t, err)
	must(t, a.node().Backup(t.Context(), backup))
	must(t, backup.Close())
	must(t, os.CopyFS(filepath.Join(root, "directory"), os.DirFS(a.config.Dir)))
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
		copied := filepath.Join(t.TempDir(), "directory")
		must(t, os.CopyFS(copied, os.DirFS(filepath.Join(root, "directory"))))
		for name, config := range map[string]cluster.Config{
			"directory": {Dir: copied},
			"backup":    {Dir: t.TempDir(), Site: cluster.SiteConfig{RestoreFrom: filepath.Join(root, "backup")}},
		} {
			t.Run(filepath.Base(root)+" "+name, func(t *testing.T) {
				node, err := cluster.Open(t.Context(), config)
				must(t, err)
				defer node.Close()
				got := map[string]string{}
				for entry, err := range node.Tree("t").Scan(t.Context()) {
					must(t, err)
					got[entry.Key] = string(entry.Value)
				}
				if !maps.Equal(got, fixtureContents()) {
					t.Fatalf("got %d keys, which are not the %d that were stored", len(got), len(fixtureContents()))
				}
				_, err = node.Tree("t").Put(t.Context(), "deleted", nil, kv.IfAbsent())
				must(t, err)
			})
		}
	}
}
