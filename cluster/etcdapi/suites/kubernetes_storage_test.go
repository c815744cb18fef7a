package suites

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	apiserverModule = "k8s.io/apiserver@v0.37.2"
	storageTests    = 70
)

// The tests run in a copy of Kubernetes' module, in which only the package that starts their server is ours.
func TestKubernetesStorageTests(t *testing.T) {
	onlyWithAll(t)
	var module struct{ Dir string }
	check(t, json.Unmarshal([]byte(run(t, "go", "mod", "download", "-json", apiserverModule)), &module))
	scratch := t.TempDir()
	check(t, os.CopyFS(scratch, os.DirFS(module.Dir)))
	starter := filepath.Join(scratch, "pkg/storage/etcd3/testserver")
	check(t, os.RemoveAll(starter))
	check(t, os.CopyFS(starter, os.DirFS("testdata/testserver")))
	check(t, os.CopyFS(filepath.Join(starter, "site"), os.DirFS("site")))

	// With -trimpath, the next run's copy finds this one's build in the cache.
	command := exec.CommandContext(t.Context(), "go", "test", "-C", scratch, "-mod=mod", "-trimpath", "-vet=off", "-count=1", "-timeout=30m", "-json", "./pkg/storage/etcd3")
	command.Env, command.Stderr = append(os.Environ(), "SUITE_BINARY="+heliograph), os.Stderr
	out, err := command.Output()

	passed, subtests, logs := 0, 0, map[string]string{}
	for events := json.NewDecoder(bytes.NewReader(out)); events.More(); {
		var event struct{ Action, Test, Output string }
		check(t, events.Decode(&event))
		switch logs[event.Test] += event.Output; {
		case event.Action == "fail" || event.Action == "skip":
			t.Errorf("%s %s:\n%.5000s", event.Action, event.Test, logs[event.Test])
		case event.Action == "pass" && strings.Contains(event.Test, "/"):
			subtests++
		case event.Action == "pass" && event.Test != "":
			passed++
		}
	}
	if t.Logf("%d tests and %d subtests passed", passed, subtests); err != nil || passed != storageTests {
		t.Errorf("want %d tests to pass; the run ended with %v", storageTests, err)
	}
}
