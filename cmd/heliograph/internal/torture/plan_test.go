//go:build linux || darwin

package torture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// plan is the faults of one round.
type plan struct {
	sites [2]ordeal
	// link, if set, strikes the link for as long as either site suffers.
	link     *fault
	linkFrom int
	// limp is how long the link is slow once the sites are healed, while it catches up.
	limp time.Duration
	seed uint64
}

// ordeal is what one site goes through in a round.
type ordeal struct {
	first *fault
	hold  time.Duration
	// second strikes while the first lasts, and aftershock while the site recovers. Either may be nil.
	second, aftershock *fault
	// ships is set if the link must work both ways while the site survives the first.
	// A link with a fault of its own need not: a slow one may carry less than the clients write.
	ships bool
}

// deal plans a pass, in which each kind of fault occurs. Only the second site may have small disks.
func deal(random *rand.Rand, harsh bool, canInject func(*fault) bool) []plan {
	var hands [2][]*fault
	var anywhere, overlapping []*fault
	for _, f := range siteFaults {
		switch {
		case !canInject(f):
			continue
		case f.needsSmallDisk:
			hands[1] = append(hands[1], f)
		default:
			anywhere = append(anywhere, f)
		}
		if f.overlaps {
			overlapping = append(overlapping, f)
		}
	}
	perhaps := func() *fault {
		if !harsh || random.IntN(3) != 0 {
			return nil
		}
		return pick(random, overlapping...)
	}

	plans := make([]plan, (len(anywhere)+len(hands[1])+1)/2)
	deck := append(shuffled(random, anywhere), overlapping...)
	for i := range hands {
		lacking := len(plans) - len(hands[i])
		hands[i], deck = shuffled(random, append(hands[i], deck[:lacking]...)), deck[lacking:]
	}
	links := make([]*fault, len(plans))
	copy(links, linkFaults[:])
	for i, link := range shuffled(random, links) {
		plans[i] = plan{link: link, linkFrom: random.IntN(2), seed: random.Uint64()}
		if harsh && random.IntN(2) == 0 {
			plans[i].limp = between(random, time.Second, 4*time.Second)
		}
		least, most := 600*time.Millisecond, 1200*time.Millisecond
		if harsh && random.IntN(5) == 0 {
			least, most = 10*time.Second, 16*time.Second // The log and the feed do not last that long.
		} else if harsh {
			least, most = 0, 3*time.Second
		}
		for j, hand := range hands {
			plans[i].sites[j] = ordeal{
				first: hand[i], hold: between(random, least, most), second: perhaps(), aftershock: perhaps(),
				ships: harsh && link == nil,
			}
		}
	}
	return plans
}

// random returns a source for one of the round's concurrent parts.
func (p plan) random(part int) *rand.Rand { return rand.New(rand.NewPCG(p.seed, uint64(part))) }

func (p plan) String() string {
	text := fmt.Sprintf("east: %s; west: %s", p.sites[0], p.sites[1])
	if p.link != nil {
		text += "; " + p.link.name
	}
	if p.limp > 0 {
		text += "; then a " + slowLink.name
	}
	return text
}

func (o ordeal) String() string {
	text := o.first.name
	if o.second != nil {
		text += " + " + o.second.name
	}
	if o.aftershock != nil {
		text += ", then " + o.aftershock.name
	}
	return text
}

// suffer takes a site through an ordeal, and heals it.
func (s *site) suffer(o ordeal, random *rand.Rand) {
	s.settle()
	if victim := o.first.strike(s, random); o.first.survivable && s.awaitService(victim) && o.ships {
		s.awaitShipping(victim)
	}
	s.sleep(o.hold)
	if o.second != nil {
		o.second.strike(s, random)
		s.sleep(between(random, 0, 2*time.Second))
	}
	s.heal()
	if o.aftershock != nil {
		s.sleep(between(random, 0, 600*time.Millisecond))
		o.aftershock.strike(s, random)
		s.sleep(between(random, 0, 2*time.Second))
		s.heal()
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
