//go:build unix

package compat

import (
	"flag"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
)

var apiFlag = flag.Bool("api", false, "compare the Go API with release 1's, which fetches and builds apidiff")

// wireType matches a line of apidiff's report that is about one of the promised
// types of package messages, a member of one, or a constant of its enums.
var wireType = regexp.MustCompile(`^- [(*]*(Record|Mode|Envelope|Shipment|Cursor|Mark|Ack|` +
	`DictionaryFingerprint|DictionaryOffer|Manifest|ManifestEntry|ManifestReply)[^A-Za-z0-9]`)

func TestGoAPIRemains(t *testing.T) {
	if !*apiFlag {
		t.Skip("needs -api")
	}
	source, err := builds.Release1(checkout)
	check(t, err)
	in := func(dir, program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		text, err := builds.Output(cmd)
		check(t, err)
		return text
	}
	apidiff, old := filepath.Join(t.TempDir(), "apidiff"), filepath.Join(t.TempDir(), "old")
	in(checkout, "go", "build", "-modfile=.ci/apidiff.mod", "-o", apidiff, "golang.org/x/exp/cmd/apidiff")

	for _, name := range []string{"cluster", "cluster/kv", "cluster/clustertest", "cluster/crdt", "codec", "messages"} {
		path := "github.com/heliograph-kv/heliograph/" + name
		in(source, apidiff, "-w", old, path)
		for change := range strings.Lines(in(checkout, apidiff, "-incompatible", old, path)) {
			if name != "messages" || wireType.MatchString(change) {
				t.Errorf("package %s %s", name, change)
			}
		}
	}
}
