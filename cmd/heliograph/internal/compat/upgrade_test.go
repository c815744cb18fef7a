//go:build unix

package compat

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

func TestUpgradeUnderLoad(t *testing.T) {
	begin(t)
	east, west := startSite(t, "east", release1, release1, release1), startSite(t, "west", release1)
	n0, n1, witness := east.Nodes[0], east.Nodes[1], east.Nodes[2]
	link(east, west)
	fill(t, east.dial(), "before", "kept", "deleted")
	load := startLoad(t, east, west)
	// Each node is killed while it is the primary, if it can be one.
	replace := func(node *localsite.Node, r *release) {
		t.Helper()
		if node != witness {
			east.promote(node)
		}
		load.awaitProgress()
		east.restart(node, r)
		load.awaitProgress()
	}

	replace(n0, current)
	east.wantHeldBy(n1, witness)
	replace(n1, current)
	east.wantHeldBy(witness)
	erase(t, east.dial(), "deleted")

	replace(n1, release1)
	replace(witness, current)
	east.wantHeldBy(n1)

	replace(n1, current)
	east.awaitLevel2()
	replace(n0, current)
	east.awaitLevel2()

	load.stop()
	converge(east, west)
	all := contents(t, west.dial())
	load.wantIn(all)
	for p := range all {
		if p.key == "deleted" {
			t.Errorf("%v has come back", p)
		}
	}
	if kept := all[place{tree: plainTree, key: "kept"}]; kept.Value != "before" {
		t.Errorf("the value from before the upgrade is %q", kept.Value)
	}
	wantContents(t, "n0", east.dial(n0), all)
	wantContents(t, "n1", east.dial(n1), all)
}

func TestWipedNodeIsSeededByTheOtherRelease(t *testing.T) {
	begin(t)
	bothWays(t, "%s seeds %s", func(t *testing.T, seeder, seeded *release) {
		s := startSite(t, "east", seeder, seeded, release1)
		primary, wiped := s.Nodes[0], s.Nodes[1]
		s.promote(primary)
		load := startLoad(t, s)

		before := s.dump(primary).meta.Applied.GetIndex()
		s.wipe(wiped)
		s.restart(wiped, seeded)
		if installed := s.dump(wiped).meta.Installed; installed < before {
			t.Errorf("the node's last snapshot is of entry %d, and it was wiped after entry %d", installed, before)
		}
		// Whichever release made the new directory, release 1 can take it over.
		s.wantHeldBy(s.running(release1)...)
		s.restart(wiped, release1)
		s.promote(wiped)
		load.awaitProgress()

		load.stop()
		load.wantIn(contents(t, s.dial(wiped)))
		s.wantSameState()
	})
}

func TestMaxLevelKeepsTheWayBack(t *testing.T) {
	begin(t)
	s := startSite(t, "east", release1, release1, release1)
	load := startLoad(t, s)
	held := s.Nodes[0]
	s.restart(held, current, "--max-level=1")
	s.restart(s.Nodes[1], current)
	s.restart(s.Nodes[2], current)
	for _, primary := range s.Nodes[:2] {
		s.promote(primary)
		load.awaitProgress()
		s.wantHeldBy(held)
	}

	for _, node := range s.Nodes {
		s.restart(node, release1)
		load.awaitProgress()
	}
	load.stop()
	load.wantIn(contents(t, s.dial()))
	s.wantSameState()
}

func TestRelease1IsRefusedAfterTheRaise(t *testing.T) {
	begin(t)
	s := startSite(t, "east", release1, release1, release1)
	load := startLoad(t, s)
	for _, node := range s.Nodes {
		s.restart(node, current)
	}
	s.awaitLevel2()

	for _, node := range s.Nodes[1:] {
		node.Kill()
		before := fingerprints(t, node.Dir)
		s.start(node, release1)
		if ending := s.awaitEnding(node); !strings.Contains(ending, "it has format 2") {
			t.Errorf("release 1 on the directory of %s ended with %s", node.Name, ending)
		}
		if diff := cmp.Diff(before, fingerprints(t, node.Dir)); diff != "" {
			t.Errorf("release 1 changed the directory of %s:\n%s", node.Name, diff)
		}
		s.restart(node, current)
	}

	outside := planSite(t, s.Name, 1)
	joiner := outside.Nodes[0]
	joiner.Args = withoutFounders(joiner.Args)
	outside.start(joiner, release1, "--name=late", "--join="+s.settle().Peer)
	if ending := outside.awaitEnding(joiner); !strings.Contains(ending, "it is at level 2") || !strings.Contains(ending, "run a newer release") {
		t.Errorf("an empty node of release 1 ended with %s", ending)
	}
	load.awaitProgress()
	s.settle()
	load.stop()
	load.wantIn(contents(t, s.dial()))
}

// awaitEnding waits for a node to stop by itself, and says how it did.
func (s site) awaitEnding(node *localsite.Node) string {
	s.t.Helper()
	select {
	case <-node.Exited():
	case <-patiently(s.t).Done():
		s.t.Fatalf("%s still runs", node.Name)
	}
	return node.Ending()
}

// fingerprints describes all that is in a directory, by path.
func fingerprints(t *testing.T, dir string) map[string]string {
	t.Helper()
	files, all := os.DirFS(dir), map[string]string{}
	check(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && !entry.IsDir() {
			content, err = fs.ReadFile(files, path)
		}
		all[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return all
}
