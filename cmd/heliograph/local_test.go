//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

// localRun is a running "heliograph local", known only by what it prints.
type localRun struct {
	*exec.Cmd
	endpoints
	tempDir, outputFile string
	nodes               []localNode
	// allEnded is set once the command and every child of it have ended.
	allEnded atomic.Bool
}

type localNode struct {
	name, role, api string
	pid             int
}

func startLocal(t *testing.T, flags ...string) *localRun {
	t.Helper()
	port, err := localsite.FreePorts(7)
	check(t, err)
	l := &localRun{
		Cmd:     command(t, append([]string{"local", "--port", strconv.Itoa(port)}, flags...)...),
		tempDir: t.TempDir(), outputFile: filepath.Join(t.TempDir(), "output"),
	}
	output, err := os.Create(l.outputFile)
	check(t, err)
	defer output.Close()
	l.Stdout, l.Stderr = output, output
	// The nodes would refuse to start if this setting reached them.
	l.Env = append(l.Env, "TMPDIR="+l.tempDir, "HELIOGRAPH_SECRET_FILE=missing")
	// Every descendant inherits this pipe, so it reaches its end when the last has.
	watch, inherited, err := os.Pipe()
	check(t, err)
	l.ExtraFiles = []*os.File{inherited}
	check(t, l.Start())
	inherited.Close()
	go func() {
		defer watch.Close()
		_, _ = io.Copy(io.Discard, watch)
		l.allEnded.Store(true)
	}()
	t.Cleanup(func() {
		_ = l.Wait()
		l.awaitNoNodes(t)
		t.Log(l.printed())
	})

	eventually.Holds(t, "the site is introduced", func() bool { return l.allEnded.Load() || strings.Contains(l.printed(), "Ctrl-C") })
	if l.allEnded.Load() {
		t.Fatal("local has ended")
	}
	l.endpoints = endpoints(regexp.MustCompile(`--endpoints (\S+)`).FindStringSubmatch(l.printed())[1])
	for i, row := range regexp.MustCompile(`(?m)^(n\d) +(\w+) +(\S+) +(\d+) `).FindAllStringSubmatch(l.printed(), -1) {
		pid, _ := strconv.Atoi(row[4])
		l.nodes = append(l.nodes, localNode{row[1], row[2], row[3], pid})
		if want := localsite.Address(port + i); row[3] != want {
			t.Errorf("%s is at %s, want %s", row[1], row[3], want)
		}
	}
	return l
}

func (l *localRun) printed() string {
	output, _ := os.ReadFile(l.outputFile)
	return string(output)
}

func (l *localRun) withRole(role string) (nodes []localNode) {
	for _, node := range l.nodes {
		if node.role == role {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (l *localRun) interrupt(t *testing.T) {
	t.Helper()
	check(t, l.Process.Signal(os.Interrupt))
	check(t, l.Wait())
}

func (l *localRun) awaitNoNodes(t *testing.T) {
	t.Helper()
	eventually.Holds(t, "every node has ended", l.allEnded.Load)
}

func TestImportOutlivesThePrimary(t *testing.T) {
	long(t)
	local := startLocal(t)
	if len(local.nodes) != 3 || len(local.withRole("mirror")) != 1 || len(local.withRole("witness")) != 1 {
		t.Fatalf("the nodes are %v", local.nodes)
	}
	local.run(t, "import", "artworks", dataFile("artworks"), "--key", "id")

	// The kill lands between the first line's commit and the last line's arrival,
	// just as the import has a third of the file to send.
	file, err := os.ReadFile(dataFile("birdstrikes"))
	check(t, err)
	third := len(file) / 3
	running := local.startImport(t, "birdstrikes")
	feed := func(part []byte) {
		_, err := running.input.Write(part)
		check(t, err)
	}
	feed(file[:third])
	local.awaitKey(t, "birdstrikes", "000001")
	former := local.nodes[local.status(t, "--wait", "protected").Primary[1]-'0']
	feed(file[third : 2*third])
	check(t, syscall.Kill(former.pid, syscall.SIGKILL))
	feed(file[2*third:])
	check(t, running.input.Close())
	if err := running.Wait(); err != nil || running.output.String() != "imported 3000 records into tree \"birdstrikes\"\n" {
		t.Fatalf("import: %v: %s", err, &running.output)
	}
	local.run(t, "import", "earthquakes", dataFile("earthquakes"), "--key", "id")

	successor := local.nodes[local.status(t).Primary[1]-'0']
	if successor == former {
		t.Fatalf("%s is still the primary", former.name)
	}
	for _, name := range dataSets {
		endpoints(successor.api).wantDataSet(t, name)
	}
	if status := endpoints(former.api).status(t, "--wait", "protected"); status.Role != kv.RoleMirror {
		t.Errorf("%s came back as a %s", former.name, status.Role)
	}

	local.interrupt(t)
	if left, _ := os.ReadDir(local.tempDir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestLocalKeepsItsDirectoryAndLeavesNoChild(t *testing.T) {
	long(t)
	dir := t.TempDir()
	first := startLocal(t, "--nodes=5", "--dir", dir)
	if len(first.withRole("mirror")) != 3 || len(first.withRole("witness")) != 1 {
		t.Fatalf("the nodes are %v", first.nodes)
	}
	first.run(t, "put", "users", "ada", "hello")
	check(t, first.Process.Kill())
	first.awaitNoNodes(t)

	port, err := localsite.FreePorts(3)
	check(t, err)
	if output, err := command(t, "local", "--dir", dir, "--port", strconv.Itoa(port)).CombinedOutput(); err == nil || !strings.Contains(string(output), "--nodes 5") {
		t.Errorf("with another number of nodes: %v: %s", err, output)
	}

	second := startLocal(t, "--nodes=5", "--dir", dir)
	if got := second.run(t, "get", "users", "ada"); got != "hello" {
		t.Errorf("got %q", got)
	}
	second.interrupt(t)
}

func TestSmallLocalSitesHaveNoWitness(t *testing.T) {
	long(t)
	for nodes, want := range map[int]kv.Health{1: kv.HealthSingle, 2: kv.HealthDegraded} {
		local := startLocal(t, "--nodes", strconv.Itoa(nodes))
		if status := local.status(t); status.Health != want || len(local.withRole("mirror")) != nodes-1 {
			t.Errorf("%v is %s, want %s", local.nodes, status.Health, want)
		}
		local.interrupt(t)
	}
}

func TestLocalSitesAreLinkedAtEveryStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, total := range []string{"3\n", "6\n"} {
		local := startLocal(t, "--sites=2", "--nodes=1", "--dir", dir)
		east, west := endpoints(local.nodes[0].api), endpoints(local.nodes[1].api)
		for _, site := range []endpoints{east, west} {
			wantDashboard(t, local, "http://"+string(site)+"/")
		}
		east.run(t, "counters", "add", "hits", "home", "1")
		west.run(t, "counters", "add", "hits", "home", "2")
		east.run(t, "link", "wait", "west")
		west.run(t, "link", "wait", "east")
		if a, b := east.run(t, "counters", "get", "hits", "home"), west.run(t, "counters", "get", "hits", "home"); a != total || b != total {
			t.Errorf("east has %q and west %q, want %q", a, b, total)
		}
		local.interrupt(t)
	}
	port, err := localsite.FreePorts(3)
	check(t, err)
	if output, err := command(t, "local", "--dir", dir, "--port", strconv.Itoa(port)).CombinedOutput(); err == nil || !strings.Contains(string(output), "--sites 2") {
		t.Errorf("with another number of sites: %v: %s", err, output)
	}
}

func wantDashboard(t *testing.T, local *localRun, url string) {
	t.Helper()
	request, err := http.NewRequestWithContext(patiently(t), http.MethodGet, url, nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/html") || !strings.Contains(local.printed(), "Dashboard: "+url+"\n") {
		t.Errorf("%s is not printed, or has %s of type %s", url, response.Status, kind)
	}
}
