//go:build unix

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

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
