//go:build unix

package compat

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// legacy is a site that release 1 has written, and what it held. Its linked site is
// down, and has yet to hear of the last writes and deletes.
type legacy struct {
	east, west site
	contents   map[place]held
	links      []kv.Link
	tombstones int
	// position is from just before the last plain value was put.
	position kv.Position
}

func writeLegacy(t *testing.T) legacy {
	l := legacy{east: startSite(t, "east", release1), west: startSite(t, "west", release1)}
	ctx, client := patiently(t), l.east.dial()
	// Both sites write one key before they meet, so its register has two values.
	fill(t, client, "east", "contested", "deleted", "\x00\xff")
	fill(t, l.west.dial(), "the west", "contested")
	link(l.east, l.west)
	converge(l.east, l.west)
	l.west.Nodes[0].Stop()

	// The restart moves the writes so far from the log into the state's tables.
	l.east.Nodes[0].Stop()
	l.east.restart(l.east.Nodes[0], release1)
	erase(t, client, "deleted")
	fill(t, client, "east", "unshipped")
	succeeds(t)(client.Counters(counterTree).Add(ctx, "once", 1, kv.IdempotencyKey("once")))
	l.position = firstChange(t, client.Tree(plainTree)).Position
	succeeds(t)(client.Tree(plainTree).Put(ctx, "last", make([]byte, kv.MaxValueBytes)))

	var err error
	l.links, err = client.Links(ctx)
	check(t, err)
	l.contents, l.tombstones = contents(t, client), l.east.dump(l.east.Nodes[0]).count(tombstoneRow)
	if l.tombstones == 0 || l.contents[place{tree: registerTree, key: "contested"}].Value != "[east the west]" {
		t.Fatalf("release 1 has %d tombstones, and no concurrent values", l.tombstones)
	}
	succeeds(t)(client.Tree(plainTree).Put(ctx, "brief", nil, kv.TTL(time.Second)))
	return l
}

// wantWhole requires the site, which now runs this release, to hold all that it did.
func (l legacy) wantWhole(t *testing.T) {
	t.Helper()
	ctx, client := patiently(t), l.east.dial()
	l.east.awaitLevel2()
	eventually.Holds(t, "the brief key expires", func() bool {
		_, err := client.Tree(plainTree).Get(ctx, "brief")
		return errors.Is(err, kv.ErrNotFound)
	})
	// The repeat must count nothing.
	succeeds(t)(client.Counters(counterTree).Add(ctx, "once", 1, kv.IdempotencyKey("once")))
	wantContents(t, "east", client, l.contents)
	links, err := client.Links(ctx)
	check(t, err)
	if diff := cmp.Diff(l.links, links); diff != "" {
		t.Errorf("the links differ (-want +got):\n%s", diff)
	}
	// The brief key has left one more.
	if got := l.east.dump(l.east.Nodes[0]).count(tombstoneRow); got != l.tombstones+1 {
		t.Errorf("there are %d tombstones, want %d", got, l.tombstones+1)
	}
}

// wantShipped requires the linked site to get the last writes, and no deleted key to come back.
func (l legacy) wantShipped(t *testing.T) {
	t.Helper()
	converge(l.east, l.west)
	wantContents(t, "east", l.east.dial(), l.contents)
	wantContents(t, "west", l.west.dial(), l.contents)
}

func firstChange(t *testing.T, tree *kv.Tree, options ...kv.WatchOption) (first kv.Change) {
	t.Helper()
	for change, err := range tree.Watch(patiently(t), options...) {
		check(t, err)
		if first = change; len(options) == 0 || change.Kind != kv.ChangeProgress {
			break
		}
	}
	return first
}

func TestDirectoryOfRelease1OpensWhole(t *testing.T) {
	begin(t)
	for name, killed := range map[string]bool{"after a shutdown": false, "after SIGKILL": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := writeLegacy(t)
			if !killed {
				l.east.Nodes[0].Stop()
			}
			l.east.restart(l.east.Nodes[0], current)
			l.wantWhole(t)
			if change := firstChange(t, l.east.dial().Tree(plainTree), kv.ResumeFrom(l.position)); change.Entry.Key != "last" {
				t.Errorf("a watch resumed with a %s of %q", change.Kind, change.Entry.Key)
			}
			l.west.restart(l.west.Nodes[0], release1)
			l.wantShipped(t)
		})
	}
}

// This release's backup of a site at level 1 is the way back, though it leaves rows out.
func TestRelease1RestoresABackupOfLevel1(t *testing.T) {
	begin(t)
	l := writeLegacy(t)
	node, file := l.east.Nodes[0], filepath.Join(t.TempDir(), "east.backup")
	l.east.restart(node, current, "--max-level=1")
	current.run(t, "backup", file, "--endpoints", l.east.endpoints())
	l.east.wipe(node)
	l.east.restart(node, release1, "--restore-from="+file)
	client := l.east.dial()
	succeeds(t)(client.Tree(plainTree).Delete(patiently(t), "brief"))
	wantContents(t, "east", client, l.contents)
}

func TestBackupOfRelease1OpensWhole(t *testing.T) {
	begin(t)
	l := writeLegacy(t)
	file := filepath.Join(t.TempDir(), "east.backup")
	release1.run(t, "backup", file, "--endpoints", l.east.endpoints())
	current.run(t, "backup", "--verify", file)

	node := l.east.Nodes[0]
	l.east.wipe(node)
	l.east.restart(node, current, "--restore-from="+file)
	l.wantWhole(t)

	l.west.restart(l.west.Nodes[0], release1)
	client := l.east.dial()
	eventually.Holds(t, "each tree of the restored site is merged", func() bool {
		if err := client.ResolveLink(patiently(t), l.west.Name, kv.Merge); !errors.Is(err, kv.ErrRefused) {
			check(t, err)
		}
		status, err := client.Status(patiently(t))
		check(t, err)
		return !slices.ContainsFunc(status.Links, func(row kv.LinkStatus) bool { return row.State != kv.LinkStreaming })
	})
	l.wantShipped(t)
}
