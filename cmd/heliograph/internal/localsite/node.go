package localsite

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	stopTimeout   = 10 * time.Second
	statusTimeout = time.Second
)

// Node is one member's command line, and the process that last ran it. Start
// must not be called beside any other method.
type Node struct {
	Name      string
	API, Peer string
	// Etcd is empty if the node does not speak that protocol.
	Etcd string
	Dir  string
	// LogFile collects the log of each of the node's processes.
	LogFile string
	// Binary and Args are what the next process runs.
	Binary string
	Args   []string

	process  *exec.Cmd
	lifeline io.Closer
	exited   chan struct{}
}

// Start starts a process for the node. The one before must have exited.
func (n *Node) Start() error {
	log, err := os.OpenFile(n.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	process := exec.Command(n.Binary, n.Args...)
	process.Stderr = log
	process.SysProcAttr = ownGroup()
	// Settings that are meant for the user's own nodes must not reach these.
	process.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HELIOGRAPH_") })
	lifeline, err := process.StdinPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return fmt.Errorf("start %s: %w", n.Name, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // Ending reads the result.
		close(exited)
	}()
	n.process, n.lifeline, n.exited = process, lifeline, exited
	return nil
}

// Process returns the node's latest process.
func (n *Node) Process() *os.Process { return n.process.Process }

// Exited is closed once the latest process has ended.
func (n *Node) Exited() <-chan struct{} { return n.exited }

// Ending waits for the process to end, and says how it did.
func (n *Node) Ending() string {
	<-n.exited
	state := n.process.ProcessState
	if state.ExitCode() <= 0 {
		return state.String()
	}
	log, _ := os.ReadFile(n.LogFile)
	for _, line := range slices.Backward(strings.Split(string(log), "\n")) {
		if cause, found := strings.CutPrefix(line, "heliograph: "); found && state.ExitCode() == 1 {
			return fmt.Sprintf("%s: %s", state, cause)
		}
	}
	return fmt.Sprintf("%s; see %s", state, n.LogFile)
}

// Kill ends the process with no warning, and waits for it.
func (n *Node) Kill() {
	_ = n.process.Process.Kill() // It may have ended already.
	<-n.exited
}

// Stop shuts the node down, and kills it if that takes too long.
func (n *Node) Stop() {
	if n.process == nil {
		return
	}
	n.lifeline.Close()
	select {
	case <-n.exited:
	case <-time.After(stopTimeout):
		n.Kill()
	}
}

// Status asks this node, and no other, for its view of the site.
func (n *Node) Status(ctx context.Context) (kv.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var status kv.Status
	url := "http://" + n.API + "/v1/status"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return status, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return status, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}
