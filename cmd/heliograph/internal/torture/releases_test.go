//go:build linux || darwin

package torture

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
)

const checkout = "../../../.."

// build compiles what the run needs. A long run has release 1 too, and clocks that can be set.
func (r *run) build(t *testing.T) {
	var overlay string
	if isLong := *durationFlag > 0; isLong {
		source, err := builds.Release1(checkout)
		check(t, err)
		r.release1 = filepath.Join(r.dir, "heliograph1")
		check(t, builds.Build(source, "", r.release1, "./cmd/heliograph"))
		if r.hasClocks = r.binary == ""; r.hasClocks {
			overlay, err = overlayForClocks(r.dir)
			check(t, err)
		}
	}
	if r.binary == "" {
		r.binary = filepath.Join(r.dir, "heliograph")
		check(t, builds.Build(checkout, overlay, r.binary, "./cmd/heliograph"))
	}
}

// program returns a node's for its next life, and the flags that release 1 lacks. In a mixed site, chance picks the release.
func (n *node) program() (binary string, flags []string) {
	if n.mayRise = !n.site.isMixed; n.mayRise {
		return n.binary, []string{"--check-every=2s"}
	}
	if rand.IntN(2) == 0 {
		return n.binary, []string{"--max-level=1"}
	}
	n.tally.add(effects, "starts of release 1", 1)
	return n.release1, nil
}

// upgradeIfDue lets one site rise after an eighth of the run, and the other after a quarter. The round's faults
// restart some of the nodes, and finishUpgrade the rest.
func (r *run) upgradeIfDue(elapsed time.Duration) {
	for i, s := range r.sites {
		if s.isMixed && elapsed > *durationFlag/8*time.Duration(i+1) {
			r.journal.Printf("%s is upgraded", s.name)
			s.isMixed = false
		}
	}
}

// finishUpgrade runs while the clients work. Its last restart is followed at once by a fault, which so meets the rise.
func (s *site) finishUpgrade(random *rand.Rand) {
	if s.isMixed || s.hasRisen {
		return
	}
	for _, n := range shuffled(random, s.nodes[:]) {
		if !n.mayRise {
			s.settle()
			n.kill()
			n.start()
		}
	}
	s.sleep(between(random, 0, 300*time.Millisecond))
	pick(random, s.nodes[:]...).kill()
	s.heal()
	s.tally.add(effects, "sites upgraded", 1)
}

// noteRise comes between rounds. From then on, the site's clients use all that level 2 has.
func (s *site) noteRise() {
	if s.isMixed || s.hasRisen {
		return
	}
	s.hasRisen = true
	defer s.startArchive()
	s.await(s.name+" is at level 2", func(ctx context.Context) error {
		status, err := s.client.Status(ctx)
		if err == nil && status.Level != 2 {
			err = fmt.Errorf("it is at level %d: %q", status.Level, status.Warnings)
		}
		return err
	})
}
