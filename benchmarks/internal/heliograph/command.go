// Package heliograph runs Heliograph for the benchmarks: a primary, a mirror
// and a witness on their default settings, as processes or embedded.
package heliograph

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

const release1Commit = "108e1e4e9f6c84b99d4247bc1481df35d09ef994"

// Build compiles the command into dir, from the source that this module's
// client comes from, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	source, err := findSource(ctx)
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "heliograph")
	_, err = process.Go(ctx, source, "build", "-o", binary, "./cmd/heliograph")
	return binary, err
}

// BuildRelease1 compiles release 1's command into dir, from the repository's history,
// and returns its path.
func BuildRelease1(ctx context.Context, dir string) (string, error) {
	source, err := findSource(ctx)
	if err != nil {
		return "", err
	}
	old := filepath.Join(dir, "release1")
	for _, args := range [][]string{
		{"clone", "--quiet", "--shared", "--no-checkout", source, old},
		{"-C", old, "checkout", "--quiet", release1Commit},
	} {
		if output, err := exec.CommandContext(ctx, "git", args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("check out release 1, which needs git and a full clone: %w\n%s", err, output)
		}
	}
	binary := filepath.Join(old, "heliograph")
	_, err = process.Go(ctx, old, "build", "-o", binary, "./cmd/heliograph")
	return binary, err
}

func findSource(ctx context.Context) (string, error) {
	source, err := process.Go(ctx, ".", "list", "-m", "-f", "{{.Dir}}", "github.com/heliograph-kv/heliograph")
	if err != nil {
		return "", fmt.Errorf("find Heliograph's source; run this in the benchmarks folder: %w", err)
	}
	return source, nil
}
