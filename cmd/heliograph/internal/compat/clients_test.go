//go:build unix

package compat

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
	"github.com/rogpeppe/go-internal/testscript"
)

// startServers founds a site of three that runs one release at its highest level,
// and a site of one for it to link to.
func startServers(t *testing.T, r *release) (east, west site) {
	t.Helper()
	// The callers expect n0 to stay the primary, even on a busy machine.
	east = planSite(t, "east", 3, "--heartbeat-timeout=2s", "--election-timeout=2s").found(r, r, r)
	west = startSite(t, "west", r)
	if r == current {
		east.awaitLevel2()
	}
	check(t, west.LinkTo(patiently(t), east.Site))
	east.promote(east.Nodes[0])
	return east, west
}

func TestGoClient(t *testing.T) {
	begin(t)
	bothWays(t, "%s calls %s", func(t *testing.T, client, server *release) {
		east, west := startServers(t, server)
		run(t, client.client(), "exercise", east.endpoints(), west.endpoints(), west.Nodes[0].Peer)
	})
}

func TestCommand(t *testing.T) {
	begin(t)
	bothWays(t, "%s calls %s", func(t *testing.T, client, server *release) {
		east, west := startServers(t, server)
		testscript.Run(t, testscript.Params{
			Files:               []string{"testdata/command.txtar"},
			RequireExplicitExec: true,
			Setup: func(env *testscript.Env) error {
				env.Setenv("PATH", client.dir)
				env.Setenv("HELIOGRAPH_ENDPOINTS", east.endpoints())
				env.Setenv("HELIOGRAPH_TIMEOUT", patience.String())
				env.Setenv("WEST", west.endpoints())
				env.Setenv("WEST_PEER", west.Nodes[0].Peer)
				return nil
			},
		})
	})
}

func TestLockExcludesTheOtherRelease(t *testing.T) {
	begin(t)
	for _, server := range []*release{release1, current} {
		bothWays(t, "at "+server.name+", %s excludes %s", func(t *testing.T, first, second *release) {
			endpoints := startSite(t, "east", server).endpoints()
			holder := command(t, first.client(), "hold", endpoints)
			holder.Stderr = t.Output()
			input, err := holder.StdinPipe()
			check(t, err)
			said, err := holder.StdoutPipe()
			check(t, err)
			check(t, holder.Start())
			version, err := bufio.NewReader(said).ReadString('\n')
			check(t, err)

			if got := run(t, second.client(), "try", endpoints, strings.TrimSpace(version)); got != "locked\n" {
				t.Errorf("while the lock is held: %s", got)
			}
			check(t, input.Close())
			check(t, holder.Wait())
			if got := run(t, second.client(), "try", endpoints, strings.TrimSpace(version)); got != "taken\n" {
				t.Errorf("once the lock is free: %s", got)
			}
		})
	}
}

func TestEachClientGetsABackupThatItReads(t *testing.T) {
	begin(t)
	for _, test := range []struct {
		client, server *release
		format         uint32
	}{{release1, current, 1}, {current, release1, 1}, {current, current, 2}} {
		t.Run(test.client.name+" calls "+test.server.name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, "east", test.server)
			if test.server == current {
				s.awaitLevel2()
			}
			fill(t, s.dial(), "value", "kept", "deleted")
			erase(t, s.dial(), "deleted")

			file := filepath.Join(t.TempDir(), "east.backup")
			test.client.run(t, "backup", file, "--endpoints", s.endpoints())
			saved, err := os.ReadFile(file)
			check(t, err)
			streamed := run(t, test.client.client(), "backup", s.endpoints())
			if a, b := formatOf(t, saved), formatOf(t, []byte(streamed)); a != test.format || b != test.format {
				t.Fatalf("the command got format %d and the Go client %d, want %d", a, b, test.format)
			}

			readers := []*release{current, release1}
			if test.format > 1 {
				readers = readers[:1]
				_, err := builds.Output(command(t, release1.heliograph(), "backup", "--verify", file))
				if err == nil || !strings.Contains(err.Error(), "has format 2, and this release reads up to 1") {
					t.Errorf("release 1 verified format 2: %v", err)
				}
			}
			for _, reader := range readers {
				restored := planSite(t, "restored", 1, "--restore-from="+file).found(reader)
				wantContents(t, "the site that "+reader.name+" restored", restored.dial(), contents(t, s.dial()))
			}
		})
	}
}
