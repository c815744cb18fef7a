package link

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/oneway"
	"github.com/heliograph-kv/heliograph/messages"
)

// A reversal takes three steps in the logs: the turn, its release once the other site has caught
// up, and that site's taking it from the answer to its hello. Each changes the link's settings,
// which has both sites say hello anew. So nothing here need outlast a connection or a primary.

const (
	handoverCheckEvery = 20 * time.Millisecond
	// A link is given so long to come up, before a reversal is refused for want of it.
	reconnectGrace = 3 * time.Second
)

// handover is the wait for the other site to have all that was written here before some turns.
type handover struct {
	// checkAt is zero if there is nothing to wait for.
	checkAt time.Time
	// heads are those that the other site has yet to reach, by tree; nil until they stand still.
	heads map[string]uint64
}

func isHeldBack(turn *messages.Turn) bool { return !turn.Released }

func (o *outbound) releasedTurns() []*messages.Turn {
	return slices.DeleteFunc(slices.Clone(o.Turns), isHeldBack)
}

// vetReversal refuses to leave trees with no writer for longer than it takes to ship them.
func (o *outbound) vetReversal(order *messages.Reversal) *messages.Reply {
	down := o.reason
	if o.welcomed {
		down = fmt.Sprintf("%s has not called on this site; see its status", o.Site)
	}
	// The other site learns of a turn on the connection that it dials.
	switch up := o.welcomed && o.m.hasInbound(o.Site); {
	case len(order.Trees) == 0:
		return refuse(messages.Code_INVALID, "name the trees to reverse; * is all that are one-way")
	case order.Force:
		return nil
	case !up && o.m.now.Sub(o.downSince) >= reconnectGrace:
		return refuseAsDown(down)
	case !up:
		return refuse(messages.Code_NO_PRIMARY, "the link is not up yet: %s", down)
	}
	for _, s := range o.m.router.standings(o.window) {
		switch shipping := s.latest.GetShipping(); {
		case !messages.MatchesAny(order.Trees, s.tree) || !o.CoversOneWay(s.tree):
		case shipping.GetState() == messages.LinkState_LINK_BLOCKED:
			return refuse(messages.Code_REFUSED, "tree %s is blocked, so nothing was changed: %s", s.tree, shipping.Reason)
		case shipping.GetState() == messages.LinkState_LINK_CONNECTING:
			return refuse(messages.Code_NO_PRIMARY, "tree %s is not being shipped yet", s.tree)
		}
	}
	return nil
}

// awaitsPeer reports whether the other site is known not to have begun on trees that it was given.
func (o *outbound) awaitsPeer() bool {
	return slices.ContainsFunc(o.Turns, func(turn *messages.Turn) bool {
		return isHeldBack(turn) || (o.welcomed && turn.Writer == o.Site && !oneway.Holds(o.peersTurns, turn))
	})
}

func (o *outbound) releaseIfDue() {
	h := &o.handover
	if h.checkAt.IsZero() || o.m.now.Before(h.checkAt) {
		return
	}
	// Leased keys are deleted first, and those deletes are shipped too.
	if h.checkAt = o.m.now.Add(handoverCheckEvery); !o.welcomed || o.m.cfg.Source.Meta().Leases.GetEvictFrom() != 0 {
		return
	}
	var globs []string
	var released []*messages.Turn
	for _, turn := range o.Turns {
		if isHeldBack(turn) {
			globs, released = append(globs, turn.Glob), append(released, &messages.Turn{Glob: turn.Glob, Epoch: turn.Epoch, Writer: turn.Writer, Released: true})
		}
	}
	if h.heads == nil {
		h.heads = o.headsOf(globs)
	}
	for _, s := range o.m.router.standings(o.window) {
		if shipping := s.latest.GetShipping(); shipping.GetState() == messages.LinkState_LINK_STREAMING && shipping.Acknowledged >= h.heads[s.tree] {
			delete(h.heads, s.tree)
		}
	}
	if len(h.heads) == 0 {
		h.checkAt = time.Time{}
		o.mergeTurns(released, func(string) { h.checkAt = o.m.now.Add(handoverCheckEvery) })
	}
}

func (o *outbound) headsOf(globs []string) map[string]uint64 {
	heads := map[string]uint64{}
	for _, tree := range slices.Sorted(maps.Keys(must(o.m.cfg.Source.TreeNames()))) {
		if messages.MatchesAny(globs, tree) && oneway.Receives(o.LinkSettings, tree) {
			heads[tree] = must(o.m.cfg.Source.TreeState(tree, o.Site, false)).Head
		}
	}
	return heads
}

func (o *outbound) mergeTurns(turns []*messages.Turn, failed func(reason string)) {
	o.m.submit(&messages.LinkStep{Site: o.Site, Step: &messages.LinkStep_Turns{Turns: &messages.Turns{Turns: turns}}}, func(outcome *messages.Reply) {
		if code, reason := outcomeOf(outcome); code != messages.Code_OK {
			failed(reason)
		}
	})
}

// takeTurns stores those of the other site's turns that are news.
func (o *outbound) takeTurns(theirs []*messages.Turn) {
	if !o.HasOneWayTrees() {
		return
	}
	if len(theirs) > oneway.MaxTurns || slices.ContainsFunc(theirs, func(turn *messages.Turn) bool {
		return !turn.Released || (turn.Writer != o.Site && turn.Writer != o.m.cfg.Site) || o.m.cfg.Checks.ValidateGlobs([]string{turn.Glob}) != nil
	}) {
		o.lost(o.Site+" has sent malformed reversals", true)
		return
	}
	o.peersTurns = theirs
	news := slices.DeleteFunc(slices.Clone(theirs), func(turn *messages.Turn) bool { return oneway.Holds(o.Turns, turn) })
	if len(news) == 0 {
		return
	}
	for _, turn := range news {
		o.m.out.Add(note(slog.LevelInfo, "trees reversed", o.Site, turn.Glob, turn.Writer+" writes them from now on"))
	}
	connection := o.connection
	o.mergeTurns(news, func(reason string) {
		if o.connection == connection {
			o.lost("cannot record the other site's reversals: "+reason, false)
		}
	})
}

// reported returns the link's settings, with the turns that the other site is known to have.
func (o *outbound) reported() *messages.LinkSettings {
	settings := proto.CloneOf(o.LinkSettings)
	for _, turn := range settings.Turns {
		turn.Taken = oneway.Holds(o.peersTurns, turn)
	}
	return settings
}

// writerOf returns the site that writes a tree, or "" if both do.
func (o *outbound) writerOf(tree string) string {
	switch {
	case oneway.Receives(o.LinkSettings, tree):
		return o.Site
	case o.CoversOneWay(tree):
		return o.m.cfg.Site
	}
	return ""
}
