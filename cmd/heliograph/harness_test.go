//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/writeload"
)

// patience bounds each wait. It is there to end a hang, not to judge speed.
const patience = 45 * time.Second

var dataSets = []string{"artworks", "birdstrikes", "earthquakes"}

func dataFile(name string) string {
	return filepath.Join("..", "..", "benchmarks", "testdata", name+".jsonl")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// long begins a parallel test that -short leaves out.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("long")
	}
	t.Parallel()
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func command(t *testing.T, args ...string) *exec.Cmd {
	return commandUntil(patiently(t), args...)
}

func commandUntil(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "heliograph", args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return cmd
}

// endpoints is where client commands go, as --endpoints takes it.
type endpoints string

func (e endpoints) command(t *testing.T, args ...string) *exec.Cmd {
	return command(t, append(args, "--endpoints", string(e))...)
}

// run returns the output of a client command that must succeed.
func (e endpoints) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := e.command(t, args...)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("heliograph %s: %v", args, err)
	}
	return string(output)
}

func (e endpoints) status(t *testing.T, flags ...string) (status kv.Status) {
	t.Helper()
	check(t, json.Unmarshal([]byte(e.run(t, append([]string{"status", "--json"}, flags...)...)), &status))
	return status
}

// wantDataSet requires a tree's export to be each line of its file, unchanged, under its id.
func (e endpoints) wantDataSet(t *testing.T, name string) {
	t.Helper()
	file, err := os.ReadFile(dataFile(name))
	check(t, err)
	want := map[string]string{}
	for line := range bytes.Lines(file) {
		var record struct{ ID string }
		check(t, json.Unmarshal(line, &record))
		want[record.ID] = strings.TrimSuffix(string(line), "\n")
	}
	if got := e.exported(t, name); !maps.Equal(got, want) {
		t.Errorf("the %d entries of %s differ from the %d lines of its file", len(got), name, len(want))
	}
}

func (e endpoints) exported(t *testing.T, tree string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for line := range strings.Lines(e.run(t, "export", tree)) {
		var entry struct{ Key, Value string }
		check(t, json.Unmarshal([]byte(line), &entry))
		values[entry.Key] = entry.Value
	}
	return values
}

// pipedImport is an import that cannot end before the test closes its input.
type pipedImport struct {
	*exec.Cmd
	input  io.WriteCloser
	output bytes.Buffer
}

func (e endpoints) startImport(t *testing.T, tree string, flags ...string) *pipedImport {
	t.Helper()
	// It may span many of the test's waits.
	ctx, cancel := context.WithTimeout(t.Context(), 8*patience)
	t.Cleanup(cancel)
	p := &pipedImport{Cmd: commandUntil(ctx, append([]string{"import", tree, "-", "--key", "id", "--endpoints", string(e)}, flags...)...)}
	p.Stdout, p.Stderr = &p.output, &p.output
	var err error
	p.input, err = p.StdinPipe()
	check(t, err)
	check(t, p.Start())
	return p
}

func (e endpoints) awaitKey(t *testing.T, tree, key string) {
	t.Helper()
	eventually.Holds(t, key+" is stored", func() bool { return e.command(t, "get", tree, key).Run() == nil })
}

type testSite struct {
	*localsite.Site
	endpoints
}

func startSite(t *testing.T, nodes int, flags ...string) testSite {
	t.Helper()
	site := launchSite(t, nodes, flags...)
	site.settle(t)
	return site
}

// launchSite does not wait for the nodes to serve.
func launchSite(t *testing.T, nodes int, flags ...string) testSite {
	t.Helper()
	site, err := localsite.Start(localsite.Config{Binary: "heliograph", Dir: t.TempDir(), Nodes: nodes, Flags: flags})
	check(t, err)
	t.Cleanup(func() {
		site.Stop()
		for _, node := range site.Nodes {
			log, _ := os.ReadFile(node.LogFile)
			if t.Failed() || bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic")) {
				t.Errorf("the log of %s ends:\n%s", node.Name, log[max(0, len(log)-16<<10):])
			}
		}
	})
	return testSite{site, endpoints(strings.Join(site.Endpoints(), ","))}
}

// settle waits for full health, and returns the primary.
func (s testSite) settle(t *testing.T) *localsite.Node {
	t.Helper()
	status, err := s.Settle(patiently(t))
	check(t, err)
	return s.Node(status.Primary)
}

func (s testSite) dial(t *testing.T) *kv.Client {
	t.Helper()
	client, err := kv.Dial(patiently(t), kv.ClientConfig{Endpoints: s.Endpoints()})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func (s testSite) startWriters(t *testing.T) *writeload.Load {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	load := writeload.Start(ctx, s.dial(t).Tree("load"), 4)
	t.Cleanup(func() {
		cancel()
		load.Stop()
	})
	check(t, load.Await(patiently(t), 100))
	return load
}

func wantNoErrorOrLoss(t *testing.T, load *writeload.Load) {
	t.Helper()
	outcome := load.Stop()
	lost, err := load.Lost(patiently(t))
	if err != nil || lost > 0 || outcome.Failed > 0 {
		t.Errorf("%+v; lost %d (%v)", outcome, lost, err)
	}
}
