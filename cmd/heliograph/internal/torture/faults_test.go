//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// fault is a kind of harm, which lasts until its site or the link is healed.
type fault struct {
	name   string
	inject func(s *site, victim *node, random *rand.Rand)
	// survivable is set if a protected site must take writes while the fault lasts.
	survivable bool
	// overlaps is set if the fault waits for nothing, and so may strike a site in any state.
	overlaps       bool
	sparesWitness  bool
	needsSmallDisk bool
	needsClocks    bool
}

var siteFaults = [...]*fault{
	{name: "SIGKILL", survivable: true, overlaps: true, inject: func(_ *site, victim *node, _ *rand.Rand) { victim.kill() }},
	{name: "SIGKILL of all three", overlaps: true, inject: killAll},
	{name: "SIGKILL of each data node in turn", inject: strandMirror},
	{name: "SIGSTOP", survivable: true, overlaps: true, inject: func(_ *site, victim *node, _ *rand.Rand) { victim.signal(syscall.SIGSTOP) }},
	{name: "primary frozen, and thawed while cut off", inject: thawDeposed},
	{name: "node cut off", survivable: true, overlaps: true, inject: func(s *site, victim *node, _ *rand.Rand) {
		s.harmBothWays(harm{cut: true}, victim, s.without(victim)...)
	}},
	{name: "cut between two nodes", survivable: true, overlaps: true, inject: func(s *site, victim *node, random *rand.Rand) {
		s.harmBothWays(harm{cut: true}, victim, pick(random, s.without(victim)...))
	}},
	{name: "node cut off one way", survivable: true, overlaps: true, inject: cutOneWay},
	{name: "slow node", survivable: true, overlaps: true, inject: func(s *site, victim *node, random *rand.Rand) {
		s.harmBothWays(slowness(random), victim, s.without(victim)...)
	}},
	{name: "planned failovers", survivable: true, overlaps: true, inject: failOver},
	{name: "SIGTERM", survivable: true, inject: func(_ *site, victim *node, _ *rand.Rand) { victim.shutDown() }},
	{name: "clock jump", survivable: true, overlaps: true, needsClocks: true, inject: jumpClocks},
	{name: "wiped directory", inject: wipe},
	{name: "file size limit", survivable: true, sparesWitness: true, inject: limitFiles},
	{name: "disk below its reserve", needsSmallDisk: true, sparesWitness: true, inject: fillToReserve},
	{name: "full disk", needsSmallDisk: true, inject: fillWholly},
}

var linkFaults = [...]*fault{
	{name: "link cut", inject: func(s *site, _ *node, _ *rand.Rand) { s.harmLinkTo(harm{cut: true}, s, s.other) }},
	{name: "link cut one way", inject: func(s *site, _ *node, _ *rand.Rand) { s.harmLinkTo(harm{cut: true}, s.other) }},
	slowLink,
	{name: "link that keeps breaking", inject: func(s *site, _ *node, random *rand.Rand) {
		s.harmLinkTo(harm{breakEvery: 5 + random.IntN(25)}, s, s.other)
	}},
}

var slowLink = &fault{name: "slow link", inject: func(s *site, _ *node, random *rand.Rand) {
	s.harmLinkTo(slowness(random), s, s.other)
}}

// strike injects the fault, and returns the node that it aimed at.
func (f *fault) strike(s *site, random *rand.Rand) *node {
	candidates := []*node{s.primary, s.primary, s.primary, s.mirror, s.mirror}
	if !f.sparesWitness {
		candidates = append(candidates, s.nodes[2])
	}
	victim := pick(random, candidates...)
	if s.ctx.Err() == nil {
		s.journal.Printf("%s: %s (%s)", s.name, f.name, victim.name)
		f.inject(s, victim, random)
		s.tally.add(faults, f.name, 1)
	}
	return victim
}

// awaitService reports whether the site takes a write in spite of its victim. It
// must, unless it says that it waits for that node: a busy machine can expose a
// site between the moment that it reads protected and the fault.
func (s *site) awaitService(victim *node) (serves bool) {
	s.await(s.name+" takes a write in spite of "+victim.name, func(ctx context.Context) error {
		err := s.probe(ctx)
		if serves = err == nil; serves {
			s.tally.add(checks, "faults through which a site took writes", 1)
			return nil
		}
		for _, n := range s.without(victim) {
			if status, _ := n.status(ctx); strings.HasPrefix(status.Reason, "waiting for "+victim.name+": electing") {
				s.journal.Printf("%s is %s", n.name, status.Reason)
				s.tally.add(effects, "faults that found a site exposed, and stopped it", 1)
				return nil
			}
		}
		return err
	})
	return serves
}

// awaitShipping requires the link to find its way around a victim, which may be silent and not gone.
func (s *site) awaitShipping(victim *node) {
	for _, from := range []*site{s, s.other} {
		s.await("the link from "+from.name+" works in spite of "+victim.name, func(context.Context) error {
			// A slow node may carry less than the clients write, so a later attempt would only have more to wait for.
			ctx, cancel := context.WithTimeout(s.ctx, patience)
			defer cancel()
			return from.client.WaitLink(ctx, from.other.name)
		})
	}
	s.tally.add(checks, "faults through which the link worked", 1)
}

func (s *site) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_, err := s.client.Tree(contestedTree).Put(ctx, "probe", []byte(s.name))
	return err
}

func killAll(s *site, _ *node, _ *rand.Rand) {
	for _, n := range s.nodes {
		n.signal(syscall.SIGSTOP) // So that none sees another die.
	}
	for _, n := range s.nodes {
		n.kill()
	}
}

// failOver asks a few times in a row. Beside another fault, the site may well refuse.
func failOver(s *site, _ *node, random *rand.Rand) {
	for range 1 + random.IntN(3) {
		ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
		if _, err := s.client.Failover(ctx, ""); err == nil {
			s.tally.add(effects, "planned failovers that were made", 1)
		} else {
			s.journal.Printf("%s: %v", s.name, err)
		}
		cancel()
		s.sleep(between(random, 0, 300*time.Millisecond))
	}
}

// strandMirror leaves the site with a mirror that lacks acknowledged writes, and must not be elected.
func strandMirror(s *site, _ *node, _ *rand.Rand) {
	s.mirror.kill()
	s.awaitService(s.mirror)
	s.sleep(300 * time.Millisecond)
	s.primary.kill()
	s.mirror.start()
}

// thawDeposed wakes a primary that has been replaced, and that nothing can tell so, with reads waiting for it.
func thawDeposed(s *site, _ *node, _ *rand.Rand) {
	s.primary.signal(syscall.SIGSTOP)
	s.harmBothWays(harm{cut: true}, s.primary, s.without(s.primary)...)
	s.awaitService(s.primary)
	s.sleep(500 * time.Millisecond)
	s.primary.signal(syscall.SIGCONT)
}

func (s *site) harmBothWays(h harm, victim *node, others ...*node) {
	for _, other := range others {
		s.network.impose(h, victim, other)
		s.network.impose(h, other, victim)
	}
}

func cutOneWay(s *site, victim *node, random *rand.Rand) {
	mute := random.IntN(2) == 0
	s.journal.Printf("%s can be heard: %t; can hear: %t", victim.name, !mute, mute)
	for _, other := range s.without(victim) {
		if mute {
			s.network.impose(harm{cut: true}, victim, other)
		} else {
			s.network.impose(harm{cut: true}, other, victim)
		}
	}
}

func (r *run) harmLinkTo(h harm, sites ...*site) {
	for _, s := range sites {
		for _, n := range s.nodes {
			r.network.impose(h, nil, n)
		}
	}
}

func slowness(random *rand.Rand) harm {
	return harm{delay: between(random, 10*time.Millisecond, 150*time.Millisecond)}
}

// wipe empties a node's directory once the other two have taken a write without
// it, which proves that they have every write before.
func wipe(s *site, victim *node, _ *rand.Rand) {
	for victim.kill(); !s.awaitService(victim); victim.kill() {
		if s.ctx.Err() != nil {
			return
		}
		s.heal()
		s.settle()
	}
	s.journal.Printf("%s is wiped", victim.name)
	s.must(os.RemoveAll(victim.dataDir()))
}

// limitFiles tears a write, wherever it crosses a limit that is below the size of a log segment.
func limitFiles(s *site, victim *node, random *rand.Rand) {
	victim.kill()
	victim.startWithFileLimit(8<<10 + random.IntN(40<<10))
	s.await(victim.name+" exits on its failed write", func(context.Context) error {
		if victim.running() {
			return errors.New("it still runs")
		}
		return nil
	})
}

func fillToReserve(s *site, victim *node, _ *rand.Rand) {
	victim.fillDisk(reserveBytes / 2)
	s.await(s.name+" refuses a put for lack of space", func(ctx context.Context) error {
		if err := s.probe(ctx); !errors.Is(err, kv.ErrNoSpace) {
			return fmt.Errorf("the put returned %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
	s.await(s.name+" takes a delete and a read though it lacks space", func(ctx context.Context) error {
		if _, err := s.client.Tree(contestedTree).Delete(ctx, "probe"); err != nil {
			return err
		}
		_, err := s.client.Counters(counterTree).Get(ctx, counterKeys[0])
		return err
	})
}

// fillWholly leaves not a byte. A node that needs none may live on, so it is then restarted on that disk.
func fillWholly(s *site, victim *node, random *rand.Rand) {
	victim.process.diskFails.Store(true)
	victim.fillDisk(0)
	s.sleep(between(random, 300*time.Millisecond, 900*time.Millisecond))
	victim.kill()
	victim.fillDisk(0)
	victim.launch(true)
}
