//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

func TestFoundersWhoDisagreeStopAndSayWhy(t *testing.T) {
	t.Parallel()
	port, err := localsite.FreePorts(5)
	check(t, err)
	two := fmt.Sprintf("a=%s,b=%s", localsite.Address(port), localsite.Address(port+1))
	three := two + ",c=" + localsite.Address(port+2)

	// The first to hear of the other stops, perhaps before it has been heard itself.
	endings := make(chan error, 2)
	serve := func(name, founders string, apiPort int) {
		cmd := command(t, "serve", "--name", name, "--dir", t.TempDir(), "--founders", founders, "--api", localsite.Address(apiPort))
		ended := make(chan struct{})
		t.Cleanup(func() { <-ended })
		go func() {
			defer close(ended)
			_, err := cmd.Output()
			endings <- err
		}()
	}
	serve("a", two, port+3)
	serve("b", three, port+4)

	exit, ok := errors.AsType[*exec.ExitError](<-endings)
	if !ok {
		t.Fatal("a founder did not fail")
	}
	if exit.ExitCode() != exitFailure || !strings.Contains(string(exit.Stderr), "heliograph: the node stopped: the founders disagree") {
		t.Errorf("%v: %s", exit, exit.Stderr)
	}
}

func logOf(t *testing.T, node *localsite.Node) string {
	t.Helper()
	log, err := os.ReadFile(node.LogFile)
	check(t, err)
	return string(log)
}

func TestAHealthyStartWarnsOfNothingAndSIGHUPReloads(t *testing.T) {
	long(t)
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte(cluster.NewSecret()), 0o600))
	// No busy machine makes one node suspect another within this.
	site := startSite(t, 3, "--secret-file", secret, "--heartbeat-timeout", patience.String(), "--election-timeout", patience.String())
	for _, node := range site.Nodes {
		if log := logOf(t, node); strings.Contains(log, "level=WARN") {
			t.Errorf("%s warned:\n%s", node.Name, log)
		}
	}

	node := site.Nodes[0]
	for _, step := range []struct{ content, line string }{{"short", "not every file was reloaded"}, {cluster.NewSecret(), "reloaded the files"}} {
		check(t, os.WriteFile(secret, []byte(step.content), 0o600))
		check(t, node.Process().Signal(syscall.SIGHUP))
		eventually.Holds(t, "the log says "+step.line, func() bool { return strings.Contains(logOf(t, node), step.line) })
	}
}
