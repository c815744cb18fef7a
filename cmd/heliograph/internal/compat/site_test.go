//go:build unix

package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

// alarming matches what no node may log, since no test here damages a disk.
var alarming = regexp.MustCompile(`panic|fatal error|corrupt|set the directory aside|renewing the site's incarnation`)

// site is a site whose nodes may each run either release. In a site of three,
// n0 and n1 hold data and n2 is the witness.
type site struct {
	*localsite.Site
	t *testing.T
}

// planSite starts no node.
func planSite(t *testing.T, name string, nodes int, flags ...string) site {
	t.Helper()
	planned, err := localsite.Plan(localsite.Config{Name: name, Dir: t.TempDir(), Nodes: nodes, Flags: append(flags, "--reserve-size=1MiB")})
	check(t, err)
	t.Cleanup(func() {
		planned.Stop()
		for _, node := range planned.Nodes {
			log, _ := os.ReadFile(node.LogFile)
			if alarm := alarming.Find(log); alarm != nil {
				t.Errorf("%s of %s logged %q", node.Name, name, alarm)
			}
			if t.Failed() {
				t.Logf("the log of %s of %s ends:\n%s", node.Name, name, log[max(0, len(log)-8<<10):])
			}
		}
	})
	return site{planned, t}
}

// startSite founds a site with a node of each of the releases.
func startSite(t *testing.T, name string, releases ...*release) site {
	t.Helper()
	return planSite(t, name, len(releases)).found(releases...)
}

func (s site) found(releases ...*release) site {
	s.t.Helper()
	for i, r := range releases {
		s.start(s.Nodes[i], r)
	}
	s.settle()
	return s
}

// start runs a node as a release. The flags are for this process alone.
func (s site) start(node *localsite.Node, r *release, flags ...string) {
	s.t.Helper()
	usual := node.Args
	node.Binary, node.Args = r.heliograph(), slices.Concat(usual, flags)
	check(s.t, node.Start())
	node.Args = usual
}

// restart kills a node, starts it as a release, and waits for the site to be whole.
func (s site) restart(node *localsite.Node, r *release, flags ...string) {
	s.t.Helper()
	s.t.Logf("%s of %s is killed, and returns as %s %s", node.Name, s.Name, r.name, strings.Join(flags, " "))
	node.Kill()
	s.start(node, r, flags...)
	s.settle()
}

func (s site) running(r *release) []*localsite.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(node *localsite.Node) bool { return node.Binary != r.heliograph() })
}

// wipe kills a node, and removes its directory.
func (s site) wipe(node *localsite.Node) {
	s.t.Helper()
	node.Kill()
	check(s.t, os.RemoveAll(node.Dir))
}

// settle waits for full health, and returns the primary.
func (s site) settle() (primary *localsite.Node) {
	s.t.Helper()
	eventually.Holds(s.t, s.Name+" has no member but its nodes", func() bool {
		status, err := s.Settle(patiently(s.t))
		check(s.t, err)
		primary = s.Node(status.Primary)
		return len(status.Members) == len(s.Nodes)
	})
	return primary
}

func (s site) promote(node *localsite.Node) {
	s.t.Helper()
	client := s.dial()
	eventually.Holds(s.t, node.Name+" is the primary", func() bool {
		succeeds(s.t)(client.Failover(patiently(s.t), node.Name))
		return s.settle() == node
	})
}

// dial returns a client that knows only the given nodes, or else all.
func (s site) dial(nodes ...*localsite.Node) *kv.Client {
	s.t.Helper()
	known := s.Site
	if len(nodes) > 0 {
		known = &localsite.Site{Nodes: nodes}
	}
	client, err := kv.Dial(patiently(s.t), kv.ClientConfig{Endpoints: known.Endpoints()})
	check(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	return client
}

// endpoints lists the nodes as --endpoints takes them.
func (s site) endpoints() string { return strings.Join(s.Endpoints(), ",") }

func link(a, b site) {
	a.t.Helper()
	check(a.t, a.LinkTo(patiently(a.t), b.Site))
	check(a.t, b.LinkTo(patiently(a.t), a.Site))
}

// converge waits until each of two linked sites has what the other had.
func converge(a, b site) {
	a.t.Helper()
	check(a.t, a.dial().WaitLink(patiently(a.t), b.Name))
	check(a.t, b.dial().WaitLink(patiently(a.t), a.Name))
}

// fetch returns the body of a node's answer to a plain HTTP request.
func (s site) fetch(node *localsite.Node, method, path, sent string) []byte {
	s.t.Helper()
	request, err := http.NewRequestWithContext(patiently(s.t), method, "http://"+node.API+path, strings.NewReader(sent))
	check(s.t, err)
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return body
}

func (s site) status(node *localsite.Node) (status kv.Status) {
	s.t.Helper()
	check(s.t, json.Unmarshal(s.fetch(node, http.MethodGet, "/v1/status", ""), &status))
	return status
}

// format returns the stamp on a node's directory.
func (s site) format(node *localsite.Node) int {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(node.Dir, "identity.json"))
	check(s.t, err)
	var file struct {
		Identity struct {
			Format int `json:"format_version"`
		}
	}
	check(s.t, json.Unmarshal(text, &file))
	return file.Identity.Format
}

// awaitLevel2 waits until every node reads level 2, which its directory must allow by then.
func (s site) awaitLevel2() {
	s.t.Helper()
	for _, node := range s.Nodes {
		eventually.Holds(s.t, node.Name+" reads level 2", func() bool { return s.status(node).Level == 2 })
		if format := s.format(node); format != 2 {
			s.t.Fatalf("%s is at level 2 with a directory of format %d", node.Name, format)
		}
	}
	s.settle()
}

// wantHeldBy requires a site at level 1, whose upgraded nodes name the members
// that hold it there, and no others.
func (s site) wantHeldBy(holders ...*localsite.Node) {
	s.t.Helper()
	namesHolders := func(warning string) bool {
		return strings.Contains(warning, "level") && !slices.ContainsFunc(s.Nodes, func(node *localsite.Node) bool {
			return strings.Contains(warning, node.Name) != slices.Contains(holders, node)
		})
	}
	for _, node := range s.Nodes {
		if node.Binary == current.heliograph() {
			eventually.Holds(s.t, node.Name+" names the members to upgrade", func() bool {
				status := s.status(node)
				if status.Level != 1 {
					s.t.Fatalf("%s reads level %d, want 1", node.Name, status.Level)
				}
				// A node that was given --max-level does not warn of what it was asked to do.
				return slices.Contains(holders, node) || slices.ContainsFunc(status.Warnings, namesHolders)
			})
		}
		// An empty directory begins with the newest format, and gives that up once it has caught up.
		eventually.Holds(s.t, node.Name+" has a directory of format 1", func() bool { return s.format(node) == 1 })
	}
}
