package oneway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Check refuses a link, new or changed, by which a one-way tree could have two writers.
func Check(link *messages.LinkSettings, all []*messages.LinkSettings) error {
	if a, b := firstOverlap(link.Send, link.Receive); a != "" {
		return fmt.Errorf("a tree cannot be both sent and received, and one could fit both %s and %s", a, b)
	}
	for _, turn := range link.Turns {
		// It would be released with no wait for the trees that the link had left.
		if !turn.Released && !slices.ContainsFunc(slices.Concat(link.Send, link.Receive), func(glob string) bool { return includes(glob, turn.Glob) }) {
			return fmt.Errorf("%s is being handed to %s, and must stay one-way until that is done or taken back with 'link reverse --force'", turn.Glob, link.Site)
		}
	}
	if err := checkTwoWay(link, link); err != nil {
		return err
	}
	for _, other := range all {
		if other.Site == link.Site {
			continue
		}
		if err := cmp.Or(checkTwoWay(link, other), checkTwoWay(other, link)); err != nil {
			return err
		}
		own, others := share{link, true}, share{other, true}
		for _, glob := range own.globs() {
			if own.touches(glob) && others.touches(glob) {
				return fmt.Errorf("a tree is received from one site alone, and %s could come from both %s and %s", glob, link.Site, other.Site)
			}
		}
	}
	return nil
}

func checkTwoWay(oneWay, twoWay *messages.LinkSettings) error {
	if a, b := firstOverlap(slices.Concat(oneWay.Send, oneWay.Receive), twoWay.Trees); a != "" {
		return fmt.Errorf("a tree is either one-way or two-way, and one could fit both %s (one-way with %s) and %s (two-way with %s)", a, oneWay.Site, b, twoWay.Site)
	}
	return nil
}

func firstOverlap(some, others []string) (string, string) {
	for _, a := range some {
		if i := slices.IndexFunc(others, func(b string) bool { return overlap(a, b) }); i >= 0 {
			return a, others[i]
		}
	}
	return "", ""
}
