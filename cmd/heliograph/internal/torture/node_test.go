//go:build linux || darwin

package torture

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

var (
	// alarming matches what no fault here excuses. None of them damages a disk or rolls one back.
	alarming    = regexp.MustCompile(`level=ERROR|panic|fatal error|DATA RACE|corrupt|set the directory aside|renewing the site's incarnation`)
	diskFailure = regexp.MustCompile(`no space left on device|file too large`)
	// noteworthy lines show in the summary that the faults had their effect.
	noteworthy = map[string]*regexp.Regexp{
		"primaries elected":          regexp.MustCompile(`msg=role .* role=primary .* primary=\w`),
		"empty nodes that joined":    regexp.MustCompile(`msg="joined the site"`),
		"members seeded by snapshot": regexp.MustCompile(`msg=member .* seeding=true`),
		"links connected":            regexp.MustCompile(`msg="link up"`),
		"trees seeded over a link":   regexp.MustCompile(`msg="tree seeding"`),
	}
)

// node is a member of a site. Others dial its advertised address, which is a proxy.
type node struct {
	*run
	site                    *site
	name, role              string
	api, listen, advertised string
	// disk is where the test finds the data directory, and the ballast beside it.
	disk    string
	log     *os.File
	process *process
	// client talks to this node alone. A witness has none.
	client *kv.Client
	// mayRise is set if its process is of this release, and not held at level 1.
	mayRise, clockIsWrong bool
}

// process is one life of a node.
type process struct {
	*exec.Cmd
	// lifeline is its standard input, so that it ends if the test does.
	lifeline io.Closer
	exited   chan struct{}
	// Each of these excuses one way of ending.
	killed, stopped, diskFails atomic.Bool
}

func (n *node) dataDir() string { return filepath.Join(n.disk, "data") }

func (n *node) running() bool {
	if n.process == nil {
		return false
	}
	select {
	case <-n.process.exited:
		return false
	default:
		return true
	}
}

func (n *node) start() { n.launch(false) }

// launch starts a process, through a wrapper command if one is given.
func (n *node) launch(diskFails bool, wrapper ...string) {
	if n.ctx.Err() != nil {
		return
	}
	var founders []string
	for _, founder := range n.site.nodes {
		founders = append(founders, founder.name+"="+founder.advertised)
	}
	binary, flags := n.program()
	// The sizes and the age are small, so that an outage of seconds outlasts them.
	command := slices.Concat(n.site.enter, wrapper, []string{
		binary, "serve", "--stop-with-stdin", "--site", n.site.name, "--name", n.name, "--role", n.role, "--dir", filepath.Join(n.dir, n.name, "data"),
		"--api", n.api, "--listen", n.listen, "--founders", strings.Join(founders, ","), "--link-secret-file", n.linkSecretFile(),
		"--log-size=1MiB", "--feed-size=1MiB", "--cache-size=8MiB", "--tombstone-age=2s", fmt.Sprint("--reserve-size=", reserveBytes),
	}, flags)
	p := &process{Cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.diskFails.Store(diskFails)
	p.Env = []string{"GOTRACEBACK=all", clockVariable + "=" + n.clockFile()} // And none of the user's own settings.
	// The system wakes a frozen process in a group of its own when its parent dies.
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, err := p.StderrPipe()
	if err == nil {
		p.lifeline, err = p.StdinPipe()
	}
	if n.must(err) && n.must(p.Start()) {
		n.process = p
		go n.watch(p, output)
	}
}

// watch keeps a process's log, and judges that and its ending.
func (n *node) watch(p *process, output io.Reader) {
	defer close(p.exited)
	var lastLine string
	lines := bufio.NewScanner(output)
	for lines.Buffer(nil, math.MaxInt); lines.Scan(); {
		lastLine = lines.Text()
		fmt.Fprintln(n.log, lastLine)
		excused := p.diskFails.Load() && diskFailure.MatchString(lastLine) && !strings.Contains(lastLine, "panic")
		if !excused && alarming.MatchString(lastLine) {
			n.failf("%s logged: %s", n.name, lastLine)
		}
		for effect, mark := range noteworthy {
			if mark.MatchString(lastLine) {
				n.tally.add(effects, effect, 1)
			}
		}
	}
	_ = p.Wait() // The state says it all.
	fmt.Fprintf(n.log, "---- %s\n", p.ProcessState)
	switch code, cause := p.ProcessState.ExitCode(), diskFailure.FindString(lastLine); {
	case code == -1 && p.killed.Load(), code == 0 && p.stopped.Load():
	case code == 1 && p.diskFails.Load() && cause != "":
		n.tally.add(effects, "nodes that exited with "+cause, 1)
	default:
		n.failf("%s ended with %s: %s", n.name, p.ProcessState, lastLine)
	}
}

func (n *node) signal(signal syscall.Signal) {
	if n.running() {
		_ = n.process.Process.Signal(signal) // If it has just ended, watch judges that.
	}
}

func (n *node) kill() {
	if n.running() {
		n.journal.Printf("%s is killed", n.name)
		n.process.killed.Store(true)
		n.signal(syscall.SIGKILL)
		<-n.process.exited
	}
}

// shutDown requires the node to end cleanly.
func (n *node) shutDown() {
	if !n.running() {
		return
	}
	n.process.stopped.Store(true)
	n.signal(syscall.SIGTERM)
	select {
	case <-n.process.exited:
	case <-time.After(patience):
		n.failf("%s did not shut down", n.name)
		n.kill()
	}
}

func (n *node) status(ctx context.Context) (kv.Status, error) {
	return (&localsite.Node{API: n.api}).Status(ctx)
}

// hasID reports whether the node's directory has the id that a dialler gave.
func (n *node) hasID(id uint64) bool {
	var file struct {
		Identity struct {
			ID uint64 `json:"id,string"`
		}
	}
	text, err := os.ReadFile(filepath.Join(n.dataDir(), "identity.json"))
	return err == nil && json.Unmarshal(text, &file) == nil && file.Identity.ID == id
}
