package oneway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// maxOwnTurns is how many turns a link may have once this site has made one.
	maxOwnTurns = 512
	// MaxTurns is how many it may have at all, since both sites may make them at once.
	MaxTurns = 2 * maxOwnTurns
)

// FlowOf returns this site's part in a tree on a link, and whether a turn has decided it.
func FlowOf(link *messages.LinkSettings, tree string) (flow messages.Flow, turned bool) {
	if !link.CoversOneWay(tree) {
		return messages.Flow_FLOW_TWO_WAY, false
	}
	receives := messages.MatchesAny(link.Receive, tree)
	newest := slices.IndexFunc(link.Turns, func(turn *messages.Turn) bool { return matches(turn.Glob, tree) })
	if newest >= 0 {
		receives = link.Turns[newest].Writer == link.Site
	}
	if receives {
		return messages.Flow_FLOW_RECEIVES, newest >= 0
	}
	return messages.Flow_FLOW_SENDS, newest >= 0
}

// Receives reports whether the other site of a link, which may be nil, alone writes a tree.
func Receives(link *messages.LinkSettings, tree string) bool {
	flow, _ := FlowOf(link, tree)
	return flow == messages.Flow_FLOW_RECEIVES
}

// Sources returns the sites that a tree is received from. There should be one at most.
func Sources(links []*messages.LinkSettings, tree string) (sites []string) {
	for _, link := range links {
		if Receives(link, tree) {
			sites = append(sites, link.Site)
		}
	}
	return sites
}

func newestFirst(a, b *messages.Turn) int {
	return cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(a.Writer, b.Writer), cmp.Compare(a.Glob, b.Glob))
}

// Holds reports whether a turn would add nothing to some others.
func Holds(turns []*messages.Turn, turn *messages.Turn) bool {
	return slices.ContainsFunc(turns, func(held *messages.Turn) bool {
		order := newestFirst(held, turn)
		return (order < 0 || (order == 0 && (held.Released || !turn.Released))) && includes(held.Glob, turn.Glob)
	})
}

// Merge returns both sets of turns, newest first, less those that no longer count for any tree.
func Merge(turns, more []*messages.Turn) []*messages.Turn {
	turns = slices.Clone(turns)
	for _, turn := range more {
		if !Holds(turns, turn) {
			added := []*messages.Turn{{Glob: strings.Clone(turn.Glob), Epoch: turn.Epoch, Writer: strings.Clone(turn.Writer), Released: turn.Released}}
			turns = append(slices.DeleteFunc(turns, func(old *messages.Turn) bool { return Holds(added, old) }), added...)
		}
	}
	slices.SortFunc(turns, newestFirst)
	return turns
}

// share is the one-way trees of a link that one of its sites writes.
type share struct {
	link *messages.LinkSettings
	// theirs is set for the other site's.
	theirs bool
}

// globs may cover too much, but never too little.
func (s share) globs() (globs []string) {
	turns := s.link.Turns
	add := func(glob string, newer []*messages.Turn) {
		if !slices.ContainsFunc(newer, func(turn *messages.Turn) bool { return includes(turn.Glob, glob) }) {
			globs = append(globs, glob)
		}
	}
	for i, turn := range turns {
		if (turn.Writer == s.link.Site) == s.theirs {
			add(turn.Glob, turns[:i])
		}
	}
	given := s.link.Send
	if s.theirs {
		given = s.link.Receive
	}
	for _, glob := range given {
		add(glob, turns)
	}
	return globs
}

// touches reports whether a tree that fits a glob may be in the share.
func (s share) touches(glob string) bool {
	if isName(glob) {
		return s.link.CoversOneWay(glob) && Receives(s.link, glob) == s.theirs
	}
	return slices.ContainsFunc(s.globs(), func(own string) bool { return overlap(own, glob) && (!isName(own) || s.touches(own)) })
}

// Reverse returns a link with the turns for an order, which is made at the site self. Repeating an
// order changes nothing.
func Reverse(link *messages.LinkSettings, order *messages.Reversal, self string, now uint64) (*messages.LinkSettings, error) {
	from, to := self, link.Site
	if order.Force {
		from, to = to, from
	}
	if len(link.Turns) > 0 {
		now = max(now, link.Turns[0].Epoch+1)
	}
	var made []*messages.Turn
	for _, asked := range order.Trees {
		globs, concerned := narrow(asked, slices.Concat(link.Send, link.Receive)), false
		for _, glob := range globs {
			if (share{link, order.Force}).touches(glob) {
				made, concerned = append(made, &messages.Turn{Glob: glob, Epoch: now, Writer: to, Released: order.Force}), true
			}
			concerned = concerned || slices.ContainsFunc(link.Turns, func(turn *messages.Turn) bool { return overlap(turn.Glob, glob) })
		}
		switch {
		case len(globs) == 0:
			return nil, fmt.Errorf("%s is not one of the link's one-way trees: give a name, one of the link's own globs, or *", asked)
		case !concerned && order.Force:
			return nil, fmt.Errorf("%s does not write %s; to hand it over, leave out --force", from, asked)
		case !concerned:
			return nil, fmt.Errorf("%s does not write %s; reverse it at %s, or here with --force if that is gone", from, asked, to)
		}
	}
	link = proto.CloneOf(link)
	if link.Turns = Merge(link.Turns, made); len(made) > 0 && len(link.Turns) > maxOwnTurns && !order.Force || len(link.Turns) > MaxTurns {
		return nil, fmt.Errorf("a link remembers reversals of at most %d globs; reverse a wider one, which replaces those within it", maxOwnTurns)
	}
	return link, nil
}

// narrow holds a glob to a link's own, so that it does not turn what is added to the link later.
func narrow(asked string, own []string) []string {
	if slices.ContainsFunc(own, func(glob string) bool { return includes(glob, asked) }) {
		return []string{asked}
	}
	if slices.ContainsFunc(own, func(glob string) bool { return overlap(glob, asked) && !includes(asked, glob) }) {
		return nil
	}
	return slices.DeleteFunc(own, func(glob string) bool { return !includes(asked, glob) })
}
