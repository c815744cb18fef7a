package sim

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var planted = flag.Bool("planted", false, "build the simulator with each planted bug, and expect it to be caught")

var firstFailure = regexp.MustCompile(`seed (\d+) fails at .*`)

// Each bug is a few lines of a source file and what they become. It exists only
// in an overlay for the compiler. Without -planted, this checks that each still fits.
func TestPlantedBugsAreCaught(t *testing.T) {
	bugs := must(filepath.Glob("testdata/planted/*.txt"))
	if len(bugs) == 0 {
		t.Fatal("there are no planted bugs")
	}
	for _, bug := range bugs {
		t.Run(strings.TrimSuffix(filepath.Base(bug), ".txt"), func(t *testing.T) {
			patch := must(txtar.ParseFile(bug)).Files
			path := must(filepath.Abs(filepath.Join("../../..", patch[0].Name)))
			source := must(os.ReadFile(path))
			if places := bytes.Count(source, patch[0].Data); places != 1 {
				t.Fatalf("%s has the lines to be replaced in %d places", patch[0].Name, places)
			}
			if !*planted {
				return
			}
			dir := t.TempDir()
			patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
			check(os.WriteFile(patched, bytes.Replace(source, patch[0].Data, patch[1].Data, 1), 0o600))
			check(os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {path: patched}})), 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSeeds$", ".", "-seeds", "2000").CombinedOutput()
			caught := firstFailure.FindStringSubmatch(string(output))
			if caught == nil {
				t.Fatalf("it was not caught (%v):\n%s", err, output)
			}
			if sound := Run(must(strconv.ParseUint(caught[1], 10, 64)), Silent); sound.Violation != "" {
				t.Fatalf("seed %s fails without the bug too: %s", caught[1], sound.Violation)
			}
			t.Log(caught[0])
		})
	}
}
