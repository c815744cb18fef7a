//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBackupTakenUnderLoadFoundsAnEqualSite(t *testing.T) {
	long(t)
	file := filepath.Join(t.TempDir(), "site.backup")
	original := startSite(t, 3)
	for _, name := range dataSets {
		original.run(t, "import", name, dataFile(name), "--key", "id")
	}
	load := original.startWriters(t)
	before := original.run(t, "export", "load")
	original.run(t, "backup", file)
	wantNoErrorOrLoss(t, load)
	original.Stop()

	restored := startSite(t, 3, "--restore-from", file)
	for _, node := range restored.Nodes[:2] {
		for _, name := range dataSets {
			endpoints(node.API).wantDataSet(t, name)
		}
	}
	kept := map[string]bool{}
	for line := range strings.Lines(restored.run(t, "export", "load")) {
		kept[line] = true
	}
	for line := range strings.Lines(before) {
		if !kept[line] {
			t.Fatalf("written before the backup, and not restored: %s", line)
		}
	}
}

func TestFailedBackupLeavesTheOldFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "site.backup")
	check(t, os.WriteFile(file, []byte("old"), 0o600))
	site := startSite(t, 2)
	site.Nodes[1].Kill()

	output, err := site.command(t, "backup", file, "--yes", "--timeout=500ms").CombinedOutput()
	content, _ := os.ReadFile(file)
	if files, _ := os.ReadDir(dir); err == nil || string(content) != "old" || len(files) != 1 {
		t.Errorf("%v: %s\nleft %v, holding %.20q", err, output, files, content)
	}
}
