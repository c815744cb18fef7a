//go:build linux || darwin

package torture

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
)

// maxClockJump keeps two nodes' clocks within the minute that a link and an archive allow.
const maxClockJump = 25 * time.Second

// These give a process a wall clock of its own, which follows a file. Its monotonic clock
// runs on, as it does when a machine's time is set.
const (
	timeNow        = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
	settableNow    = "var SecondsAhead int64\n" + timeNow + "sec += SecondsAhead\n"
	clockVariable  = "TORTURE_CLOCK"
	followingClock = `func init() {
	set := func() {
		text, _ := os.ReadFile(os.Getenv("` + clockVariable + `"))
		fmt.Sscan(string(text), &time.SecondsAhead)
	}
	set()
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			set()
		}
	}()
}
`
)

// overlayForClocks patches the standard library, so that a build with it compiles everything anew.
func overlayForClocks(dir string) (string, error) {
	root, err := builds.Output(exec.Command("go", "env", "GOROOT"))
	if err != nil {
		return "", err
	}
	const command = "type serveCommand struct {"
	return builds.Overlay(dir,
		builds.Patch{File: filepath.Join(strings.TrimSpace(root), "src/time/time.go"), Old: timeNow, New: settableNow},
		builds.Patch{File: filepath.Join(checkout, "cmd/heliograph/serve.go"), Old: command, New: followingClock + command})
}

func (n *node) clockFile() string { return filepath.Join(n.dir, n.name+".clock") }

func (n *node) setClock(ahead time.Duration) {
	if ahead != 0 || n.clockIsWrong {
		n.must(os.WriteFile(n.clockFile(), []byte(strconv.Itoa(int(ahead.Seconds()))), 0o600))
		n.clockIsWrong, n.site.clocksSet = ahead != 0, time.Now()
	}
}

func jumpClocks(s *site, victim *node, random *rand.Rand) {
	for _, n := range []*node{victim, pick(random, s.nodes[:]...)} {
		ahead := between(random, time.Second, maxClockJump) * pick[time.Duration](random, 1, -1)
		s.journal.Printf("the clock of %s is %v ahead", n.name, ahead)
		n.setClock(ahead)
	}
}

// showedTrueTime reports whether a moment by the test's clock is the same by the site's, and came only once there.
func (s *site) showedTrueTime(moment time.Time) bool { return moment.Sub(s.clocksSet) > maxClockJump }
