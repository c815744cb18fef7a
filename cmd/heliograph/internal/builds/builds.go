// Package builds compiles the releases that tests run as processes: release 1 from the
// repository's history, and the checkout with a test's own patches.
package builds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const release1Commit = "108e1e4e9f6c84b99d4247bc1481df35d09ef994"

// ErrNoHistory means that release 1's source cannot be had.
var ErrNoHistory = errors.New("release 1 is built from the history, which needs git, tar and a full clone")

// Release1 returns a directory with its source. Go's build cache is keyed by that path, so it
// is the same in every run.
func Release1(checkout string) (source string, err error) {
	archive, err := Output(exec.Command("git", "-C", checkout, "archive", "--format=tar", release1Commit))
	if err == nil {
		_, err = exec.LookPath("tar")
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoHistory, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	source = filepath.Join(cache, "heliograph-compat", release1Commit)
	if _, err := os.Stat(source); err == nil {
		return source, nil
	}
	// The directory gets its name only once it is whole, since another run may be looking.
	partial := fmt.Sprint(source, ".", os.Getpid())
	if err := os.MkdirAll(partial, 0o700); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	tar := exec.Command("tar", "-x", "-f", "-", "-C", partial)
	tar.Stdin = strings.NewReader(archive)
	if _, err := Output(tar); err != nil {
		return "", err
	}
	if err := os.Rename(partial, source); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return source, nil
}

// Patch replaces some text in a file, for one build.
type Patch struct{ File, Old, New string }

// Overlay writes patched copies of files to a directory, and returns the file that tells the compiler of them.
func Overlay(dir string, patches ...Patch) (overlay string, err error) {
	replaced := map[string]string{}
	for i, patch := range patches {
		original, err := filepath.Abs(patch.File)
		if err != nil {
			return "", err
		}
		source, err := os.ReadFile(original)
		if err != nil || !bytes.Contains(source, []byte(patch.Old)) {
			return "", errors.Join(err, fmt.Errorf("found no %q in %s", patch.Old, original))
		}
		replaced[original] = filepath.Join(dir, fmt.Sprintf("patched%d.go", i))
		if err := os.WriteFile(replaced[original], bytes.Replace(source, []byte(patch.Old), []byte(patch.New), 1), 0o600); err != nil {
			return "", err
		}
	}
	overlay = filepath.Join(dir, "overlay.json")
	listing, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	return overlay, errors.Join(err, os.WriteFile(overlay, listing, 0o600))
}

// Build compiles a package or some files against a source. The overlay may be "".
func Build(source, overlay, program string, inputs ...string) error {
	// Linking takes half as long with no debugging information.
	_, err := Output(exec.Command("go", append([]string{"build", "-C", source, "-buildvcs=false", "-ldflags=-w", "-overlay=" + overlay, "-o", program}, inputs...)...))
	return err
}

// Output runs a command. If it fails, the error has what it wrote to standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	text, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", cmd, err, &complaint)
	}
	return string(text), err
}
