//go:build unix

package compat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
)

// patience bounds each wait. It is there to end a hang, not to judge speed.
const patience = 45 * time.Second

// checkout is the root of the repository.
const checkout = "../../../.."

// release is one release's programs, which are in one directory.
type release struct{ name, dir string }

var release1, current = &release{name: "release 1"}, &release{name: "this release"}

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "heliograph-compat-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	release1.dir, current.dir = filepath.Join(dir, "release1"), filepath.Join(dir, "current")
	m.Run()
}

// begin starts a parallel test, with both releases built.
func begin(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds two releases")
	}
	err := buildReleases()
	if errors.Is(err, builds.ErrNoHistory) && os.Getenv("REQUIRE_RELEASE_1") == "" {
		t.Skip(err)
	}
	check(t, err)
	t.Parallel()
}

var buildReleases = sync.OnceValue(func() error {
	source, err := builds.Release1(checkout)
	if err != nil {
		return err
	}
	overlay, err := overlayForEveryRow(filepath.Dir(current.dir))
	if err != nil {
		return err
	}
	return errors.Join(release1.build(source, ""), current.build(checkout, overlay), dependOnSource())
})

// build compiles the command and testdata/client against a release's source.
func (r *release) build(source, overlay string) error {
	clientFiles, err := filepath.Glob("testdata/client/*.go")
	if err != nil {
		return err
	}
	for i, file := range clientFiles {
		if clientFiles[i], err = filepath.Abs(file); err != nil {
			return err
		}
	}
	for program, inputs := range map[string][]string{r.heliograph(): {"./cmd/heliograph"}, r.client(): clientFiles} {
		if err := builds.Build(source, overlay, program, inputs...); err != nil {
			return fmt.Errorf("build %s: %w", r.name, err)
		}
	}
	return nil
}

// dependOnSource lists the checkout's directories. Go notes what a test has opened,
// and would otherwise repeat a cached result after the server's code had changed.
func dependOnSource() error {
	return filepath.WalkDir(checkout, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
}

func (r *release) heliograph() string { return filepath.Join(r.dir, "heliograph") }
func (r *release) client() string     { return filepath.Join(r.dir, "client") }

// run returns the output of a heliograph command that must succeed.
func (r *release) run(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, r.heliograph(), args...)
}

// bothWays runs a subtest for each order of the two releases, which fill the name's verbs.
func bothWays(t *testing.T, name string, test func(t *testing.T, first, second *release)) {
	for _, pair := range [][2]*release{{release1, current}, {current, release1}} {
		t.Run(fmt.Sprintf(name, pair[0].name, pair[1].name), func(t *testing.T) {
			t.Parallel()
			test(t, pair[0], pair[1])
		})
	}
}

// command prepares a program to run with none of the user's own settings.
func command(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(patiently(t), program, args...)
	cmd.Env = []string{"HELIOGRAPH_TIMEOUT=" + patience.String()}
	return cmd
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := builds.Output(command(t, program, args...))
	check(t, err)
	return text
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// succeeds returns a check for a call whose result does not matter.
func succeeds(t *testing.T) func(result any, err error) {
	return func(_ any, err error) {
		t.Helper()
		check(t, err)
	}
}
