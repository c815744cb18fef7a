package cluster_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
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

// writeFixture saves a site that has every mode of tree, a link, a tombstone, and what level 2 adds.
func writeFixture(t *testing.T, root string) {
	must(t, os.Mkdir(root, 0o750))
	east, west := linkForFixture(t)
	a, ctx := east.lone(), east.ctx()
	kept := east.keepArchive(fixtureKey(t, age.NewScryptRecipient))
	writeLevel2(east, west)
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
	defer addWaiter(a)()
	kept.catchUp()
	kept.stop()
	must(t, os.CopyFS(filepath.Join(root, "archive"), os.DirFS(kept.config.Dir)))
	backup, err := os.Create(filepath.Join(root, "backup"))
	must(t, err)
	must(t, a.node().Backup(ctx, backup))
	must(t, backup.Close())
	must(t, os.CopyFS(filepath.Join(root, "directory"), os.DirFS(a.config.Dir)))

	_, _, _, w := newTrio(t, smallLog)
	w.close()
	must(t, os.CopyFS(filepath.Join(root, "witness"), os.DirFS(w.config.Dir)))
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
	t.Parallel()
	roots, err := filepath.Glob("testdata/formats/*")
	if must(t, err); len(roots) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, root := range roots {
		for name, from := range map[string]option{
			"directory": func(m *member) { must(t, os.CopyFS(m.config.Dir, os.DirFS(filepath.Join(root, "directory")))) },
			"backup":    func(m *member) { m.config.Site.RestoreFrom = filepath.Join(root, "backup") },
			"archive": func(m *member) {
				m.config.Site.RestoreFrom, m.config.Site.RestoreIdentities = filepath.Join(root, "archive"), []age.Identity{fixtureKey(t, age.NewScryptIdentity)}
			},
		} {
			isFirst := filepath.Base(root) == "1"
			if isFirst && name == "archive" {
				continue
			}
			t.Run(filepath.Base(root)+" "+name, func(t *testing.T) {
				east := newNetwork().newSite(t, "east", "a", from, neverAgeing)
				a := east.lone()
				if isFirst {
					awaitHoldings(fixtureHoldings(), east)
				} else {
					wantLevel2(east, name == "directory")
				}
				links, err := a.node().Links(east.ctx())
				if must(t, err); len(links) != 1 || links[0].Site != "west" || a.contents()["expires"].Expires.IsZero() {
					t.Fatalf("the link or the deadline is gone: %+v", links)
				}
				east.succeeds(a.tree().Put(east.ctx(), "deleted", nil, kv.IfAbsent()))
			})
		}
	}
}
