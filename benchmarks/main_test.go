package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
)

// Each scenario also fails by itself if it loses a write.
func TestEachScenarioRunsBriefly(t *testing.T) {
	binary, err := heliograph.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ args, want string }{
		{"writes --writers=8 --rounds=1 --warm-up=0s --duration=500ms --values=artworks", `\| 8 \| [1-9]\d* \(`},
		{"failover --writers=2 --rounds=1 --calm=50ms", `(?s)SIGKILL \| \d.*SIGSTOP \| \d.*planned \| \d`},
		{"seed --mebibytes=4 --writers=2 --timeout=1m --flag=--log-size=1MiB", `\(seeded\) \| [1-9]\d* MiB`},
	} {
		args := strings.Fields(c.args)
		t.Run(args[0], func(t *testing.T) {
			var results strings.Builder
			if err := run(t.Context(), append(args, "--binary", binary, "--dir", t.TempDir()), &results, t.Output()); err != nil {
				t.Fatal(err)
			}
			if !regexp.MustCompile(c.want).MatchString(results.String()) {
				t.Errorf("no match for %s in:\n%s", c.want, &results)
			}
		})
	}
}
