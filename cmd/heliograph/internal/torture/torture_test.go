//go:build linux || darwin

package torture

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

var (
	durationFlag = flag.Duration("duration", 0, "go on for this long, after each kind of fault has occurred once")
	seedFlag     = flag.Uint64("seed", 0, "the seed of the faults; 0 picks one")
	pauseFlag    = flag.Duration("pause", 50*time.Millisecond, "each client's mean rest between operations")
	keepFlag     = flag.Bool("keep", false, "keep the logs even if the run passes")
	binaryFlag   = flag.String("binary", "", "the absolute path of a heliograph to run, in place of one built from the checkout")
)

// patience bounds each wait. It is there to end a hang, not to judge speed.
const patience = time.Minute

// A wait pauses between its attempts, and the journal mentions a long one.
const retryPause, longWait = 50 * time.Millisecond, 3 * time.Second

// run is the whole experiment. Its context ends with the first violation, and
// from then on every wait returns at once.
type run struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	dir, binary string
	// release1 is "" in a run that has only this release.
	release1  string
	hasClocks bool
	journal   *log.Logger
	sites     [2]*site
	network   network
	// noSmallDisks says why no disk can be filled here, if that is so.
	noSmallDisks error

	counters [len(counterKeys)]counter
	tally    tally
}

func TestTorture(t *testing.T) {
	if testing.Short() {
		t.Skip("runs six processes for many seconds")
	}
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed %d", seed)
	r := newRun(t)
	r.journal.Printf("-seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))

	began, cpuBefore := time.Now(), cpuTime()
	r.found()
	rounds := 0
	for pass := 0; r.ctx.Err() == nil && (pass == 0 || time.Since(began) < *durationFlag); pass++ {
		for _, plan := range deal(random, pass > 0, r.canInject) {
			if r.ctx.Err() != nil || pass > 0 && time.Since(began) >= *durationFlag {
				break
			}
			rounds++
			t.Logf("%4.0fs round %d: %s", time.Since(began).Seconds(), rounds, plan)
			r.upgradeIfDue(time.Since(began))
			r.play(rounds, plan, random)
		}
	}
	r.stop()

	elapsed := time.Since(began)
	t.Logf("%d rounds in %v, on %.2f cores; the test holds %d MiB\n%s",
		rounds, elapsed.Round(time.Second), float64(cpuTime()-cpuBefore)/float64(elapsed), heldBytes()>>20, &r.tally)
	if violation := context.Cause(r.ctx); violation != nil {
		t.Fatalf("round %d of -seed %d: %v", rounds, seed, violation)
	}
	t.Run("every check had something to check", func(t *testing.T) {
		for _, what := range []string{linearizableOperations, ledgerBatches, truthfulWaits, countedAdds, wholeTransactions, exclusiveHolders, watchedLeases, restoredMoments, equalEntries, equalLines} {
			if r.tally.get(checks, what) == 0 {
				t.Errorf("no %s", what)
			}
		}
	})
	t.Run("every fault occurred", func(t *testing.T) {
		for _, f := range append(siteFaults[:], linkFaults[:]...) {
			if r.tally.get(faults, f.name) == 0 && r.canInject(f) {
				t.Errorf("no %s", f.name)
			}
		}
		if r.noSmallDisks != nil {
			t.Skipf("NO DISK WAS FILLED, and only a limit on file size made writes fail: %v", r.noSmallDisks)
		}
	})
}

func newRun(t *testing.T) *run {
	dir, err := os.MkdirTemp("", "heliograph-torture-") //nolint:usetesting // It outlives a test that fails.
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() || *keepFlag {
			t.Logf("the evidence is in %s: start with torture.log", dir)
		} else {
			check(t, os.RemoveAll(dir))
		}
	})
	journal, err := os.Create(filepath.Join(dir, "torture.log"))
	check(t, err)
	t.Cleanup(func() { journal.Close() })

	r := &run{dir: dir, binary: *binaryFlag, journal: log.New(journal, "", log.Ltime|log.Lmicroseconds)}
	r.ctx, r.cancel = context.WithCancelCause(t.Context())
	r.build(t)
	secret, err := exec.Command(r.binary, "secret").Output()
	check(t, err)
	check(t, os.WriteFile(r.linkSecretFile(), secret, 0o600))

	port, err := localsite.FreePorts(2 * portsPerSite)
	check(t, err)
	east, west := newSite(t, r, "east", port), newSite(t, r, "west", port+portsPerSite)
	east.other, west.other = west, east
	r.sites = [2]*site{east, west}
	// East stays on the real disk, where a sync takes time.
	r.noSmallDisks = west.moveToSmallDisks(t)
	return r
}

func (r *run) canInject(f *fault) bool {
	return (!f.needsSmallDisk || r.noSmallDisks == nil) && (!f.needsClocks || r.hasClocks)
}

func (r *run) linkSecretFile() string { return filepath.Join(r.dir, "link-secret") }

// found starts the sites and links them.
func (r *run) found() {
	r.atEachSite(func(_ int, s *site) {
		s.heal()
		s.settle()
		s.connect()
		s.noteRise()
		// With one data node left out, the link must follow a hint whenever that one is primary.
		link := kv.Link{Site: s.other.name, Trees: []string{"*"}, Addresses: []string{s.other.nodes[0].advertised, s.other.nodes[2].advertised}}
		r.await(s.name+" adds its link", func(ctx context.Context) error { return s.client.AddLink(ctx, link) })
	})
}

func (r *run) play(round int, plan plan, random *rand.Rand) {
	r.journal.Printf("round %d: %s", round, plan)
	var loads [2]*load
	for i, s := range r.sites {
		loads[i] = s.startLoad(round, random)
	}
	r.atEachSite(func(i int, _ *site) { loads[i].awaitProgress() })

	if plan.link != nil {
		plan.link.strike(r.sites[plan.linkFrom], plan.random(len(r.sites)))
	}
	r.atEachSite(func(i int, s *site) { s.suffer(plan.sites[i], plan.random(i)) })
	if plan.limp > 0 {
		slowLink.strike(r.sites[0], plan.random(len(r.sites)))
		r.sleep(plan.limp)
	}
	r.journal.Print("the link heals")
	r.network.mend(func(p path) bool { return p.from == nil })

	r.atEachSite(func(i int, s *site) {
		s.finishUpgrade(plan.random(len(r.sites) + 1 + i))
		s.settle()
		loads[i].awaitProgress()
	})
	r.atEachSite(func(i int, _ *site) { loads[i].stop() })
	r.journal.Print("the clients have stopped")
	loads[round%len(loads)].checkArchive(random)
	r.atEachSite(func(i int, s *site) {
		loads[i].history.check()
		s.checkFiles()
		s.checkShipped()
	})
	r.checkCounters()
	r.checkCopies()
	r.checkExports()
	r.atEachSite(func(i int, s *site) {
		loads[i].history.forget()
		s.noteRise()
	})
}

func (r *run) stop() {
	if r.ctx.Err() != nil {
		r.atEachSite(func(_ int, s *site) { s.keepEvidence() })
	}
	r.atEachSite(func(_ int, s *site) { s.stop() })
}

func (r *run) atEachSite(do func(int, *site)) {
	var doing sync.WaitGroup
	for i, s := range r.sites {
		doing.Go(func() { do(i, s) })
	}
	doing.Wait()
}

func (r *run) failf(format string, args ...any) {
	if r.ctx.Err() == nil {
		r.journal.Printf("VIOLATION: "+format, args...)
		r.cancel(fmt.Errorf(format, args...))
	}
}

// must reports whether a step of the test's own succeeded, and fails the run if not.
func (r *run) must(err error) bool {
	if err != nil {
		r.failf("the test could not go on: %v", err)
	}
	return err == nil
}

// await repeats an attempt until it succeeds, and fails the run if it never does.
func (r *run) await(what string, attempt func(context.Context) error) bool {
	const attemptTimeout = 10 * time.Second
	for began := time.Now(); r.ctx.Err() == nil; r.sleep(retryPause) {
		ctx, cancel := context.WithTimeout(r.ctx, attemptTimeout)
		err := attempt(ctx)
		cancel()
		if err == nil {
			if took := time.Since(began); took > longWait {
				r.journal.Printf("it took %v until %s", took.Round(time.Millisecond), what)
			}
			return r.ctx.Err() == nil
		}
		if time.Since(began) > patience {
			r.failf("gave up waiting until %s: %v", what, err)
		}
	}
	return false
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
