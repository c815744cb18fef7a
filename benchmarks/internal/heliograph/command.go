// Package heliograph runs Heliograph for the benchmarks: a primary, a mirror
// and a witness on their default settings, as processes or embedded.
package heliograph

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
)

// Build compiles the command into dir, from the source that this module's
// client comes from, and returns its path. With profiler, it serves pprof too.
func Build(ctx context.Context, dir string, profiler bool) (string, error) {
	source, err := process.Go(ctx, ".", "list", "-m", "-f", "{{.Dir}}", "github.com/heliograph-kv/heliograph")
	if err != nil {
		return "", fmt.Errorf("find Heliograph's source; run this in the benchmarks folder: %w", err)
	}
	added := map[string]string{}
	if profiler {
		added["cmd/heliograph/profiler.go"] = "benchmarks/internal/heliograph/testdata/profiler.go"
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{added})
	if err != nil {
		return "", err
	}
	binary, overlayFile := filepath.Join(dir, "heliograph"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(overlayFile, overlay, 0o600); err != nil {
		return "", err
	}
	_, err = process.Go(ctx, source, "build", "-overlay", overlayFile, "-o", binary, "./cmd/heliograph")
	return binary, err
}
