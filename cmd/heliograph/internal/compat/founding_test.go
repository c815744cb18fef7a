//go:build unix

package compat

import (
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

func TestMixedFoundersFoundAtLevel1(t *testing.T) {
	begin(t)
	for name, releases := range map[string][]*release{
		"one data node is new":  {current, release1, release1},
		"one data node is old":  {release1, current, current},
		"only a witness is old": {current, current, release1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, "east", releases...)
			fill(t, s.dial(), "first", "key")
			s.wantHeldBy(s.running(release1)...)
			s.wantSameState()
			s.restart(s.running(current)[0], release1)
			s.wantSameState()
		})
	}
}

func TestNewFoundersAreAtLevel2BeforeTheFirstWrite(t *testing.T) {
	begin(t)
	for name, nodes := range map[string]int{"one founder": 1, "three founders": 3} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := planSite(t, "east", nodes)
			for _, node := range s.Nodes {
				s.start(node, current)
			}
			// The write races the founding, and nothing waits between it and the status.
			first := s.Nodes[0]
			succeeds(t)(s.dial(first).Tree(plainTree).Put(patiently(t), "first", nil))
			succeeds(t)(s.dial(first).Tree(plainTree).Get(patiently(t), "first"))
			if level := s.status(first).Level; level != 2 {
				t.Errorf("the first write was taken at level %d", level)
			}
			s.settle()
			s.awaitLevel2()
		})
	}
}

func TestSiteFoundedByMistakeStopsWhenRelease1Calls(t *testing.T) {
	begin(t)
	s := startSite(t, "east", current, release1, release1)
	wiped, peers := s.Nodes[0], s.Nodes[1:]
	fill(t, s.dial(), "first", "key")
	want := contents(t, s.dial())
	s.settle()

	// The peers stay away until the mistaken site is at level 2, which refuses release 1.
	s.promote(peers[0])
	for _, peer := range peers {
		peer.Kill()
	}
	s.wipe(wiped)
	usual := wiped.Args
	wiped.Args = withoutFounders(usual)
	alone := site{&localsite.Site{Name: s.Name, Nodes: s.Nodes[:1]}, t}.found(current)
	alone.awaitLevel2()

	for _, peer := range peers {
		s.start(peer, release1)
	}
	if ending := s.awaitEnding(wiped); !strings.Contains(ending, "founded a site of its own") {
		t.Fatalf("the node ended with %s", ending)
	}
	s.wipe(wiped)
	wiped.Args = usual
	s.restart(wiped, current)
	wantContents(t, "the node, once seeded,", s.dial(wiped), want)
}

func withoutFounders(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--founders=") })
}
