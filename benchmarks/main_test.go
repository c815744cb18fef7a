package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
)

// Each benchmark also fails by itself if it loses a write. etcd, NATS and release 1
// are left out, since their servers take minutes to build.
func TestEachBenchmarkRunsBriefly(t *testing.T) {
	binary, err := heliograph.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	brief := func(t *testing.T, args ...string) string {
		t.Helper()
		args = append(args, "--peers=none", "--values=records", "--rounds=1", "--duration=100ms", "--scale=0.002", "--binary", binary, "--dir", t.TempDir())
		var results strings.Builder
		if err := execute(t.Context(), args, &results, t.Output()); err != nil {
			t.Fatal(err)
		}
		return results.String()
	}
	t.Run("profiles", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		brief(t, "overwrite", "--profile", dir)
		for _, name := range []string{"*.primary.cpu", "*.primary.allocs-before", "*.primary.allocs", "*.client.cpu"} {
			if found, _ := filepath.Glob(filepath.Join(dir, name)); len(found) == 0 {
				t.Errorf("no %s was written", name)
			}
		}
	})
	const figure = ` \| [\d.]*[1-9]`
	for args, want := range map[string]string{
		"writes --peers=dragonboat":   `(?s)HTTP` + figure + `.*embedded ÷ dragonboat, \w+ log` + figure + `.*Witness's disk, MiB \| \d`,
		"overwrite":                   `client` + figure,
		"latency --only=HTTP":         `HTTP` + figure,
		"reads":                       `client` + figure,
		"failover":                    `(?s)SIGKILL` + figure + `.*SIGSTOP` + figure + `.*planned` + figure,
		"keys":                        `(?s)Restart.*2000 keys(` + figure + `[\d.]*){4}`,
		"trees --only=trees":          `2 trees` + figure,
		"mixed --only=50":             `50% reads` + figure,
		"seed --flag=--log-size=1MiB": `2 MiB` + figure,
		"watchers --only=prefixes":    `2 watchers .*tree` + figure,
		"expiry --only=keys":          `2000 keys expire` + figure,
		"brief":                       `1 s \| \d`,
		"memory":                      `(?s)watches` + figure + `.*listings` + figure + `.*MiB` + figure,
		"churn --only=stalled":        `time \| \d`,
		"queue --only=Not":            `linked \| \d`,
		"sales":                       `(?s)One item` + figure + `.*kills \|[^|]*\| 0 `,
		"locks":                       `4 waiters of 1 clients` + figure,
		"leases --only=failover":      `No failover` + figure,
		"etcd-compares":               `Heliograph` + figure,
		"etcd-reads":                  `Heliograph` + figure,
		"etcd-paging":                 `(?s)200 keys.*Heliograph \| \d`,
		"etcd-failover":               `Heliograph` + figure,
		"etcd-delete":                 `(?s)400 keys.*Elections \| \d`,
		"etcd-memory":                 `(?s)watches` + figure + `.*listings` + figure + `.*MiB` + figure,
		"etcd-10g":                    `1310 keys of 16 KiB` + figure,
		"archive --only=With":         `an archive` + figure,
		"check --only=after":          `another` + figure,
		"backup-5g":                   `(?s)backup \| \d.*an archive \| \d`,
		"idle-trees --only=2":         `2 idle trees` + figure,
		"backlog --only=50":           `round trip` + figure,
		"delivery":                    `round trip \| (2[5-9]|[3-9]\d|\d{3,})\.`,
		"wire --only=trained":         `dictionary` + figure,
		"soak":                        `(?s)In all` + figure + `.*Elections \| \d`,
	} {
		words := strings.Fields(args)
		t.Run(words[0], func(t *testing.T) {
			t.Parallel()
			if results := brief(t, words...); !regexp.MustCompile(want).MatchString(results) {
				t.Errorf("no match for %s in:\n%s", want, results)
			}
		})
	}
}

func TestAnUnknownBenchmarkIsNamed(t *testing.T) {
	if _, err := choose([]string{"peers", "wirtes"}); err == nil || !strings.Contains(err.Error(), `"wirtes"`) {
		t.Errorf("got %v", err)
	}
}
