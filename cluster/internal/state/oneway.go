package state

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/oneway"
	"github.com/heliograph-kv/heliograph/messages"
)

// A one-way tree is merged as any other is. What makes it one-way is that one of its sites
// makes no change of its own. Where that may not be so, the pairing is disputed, and an operator decides.

func (a *applier) forgetSources() {
	if a.sources = nil; slices.ContainsFunc(a.links, (*messages.LinkSettings).HasOneWayTrees) {
		a.sources = map[string][]string{}
	}
}

func (a *applier) sourcesOf(tree string) []string {
	sites, known := a.sources[tree]
	if !known && a.sources != nil {
		if len(a.sources) >= maxTreeRows {
			clear(a.sources)
		}
		sites = oneway.Sources(a.links, tree)
		a.sources[strings.Clone(tree)] = sites
	}
	return sites
}

func (a *applier) isReceived(tree string) bool { return len(a.sourcesOf(tree)) > 0 }

// checkWritable refuses even a check, since a copy that may be behind can vouch for no condition.
func (a *applier) checkWritable(write *messages.Write) *messages.WriteException {
	for i := 0; a.sources != nil && write.Mode != history && i < len(write.Ops); i++ {
		if name, _ := write.TreeOf(write.Ops[i]); name != "" && a.isReceived(name) && !isHistory(a.trees[name].stored()) {
			return &messages.WriteException{Code: messages.Code_READ_ONLY, Op: uint32(i), Reason: fmt.Sprintf("only site %s writes this tree", a.sourcesOf(name)[0])}
		}
	}
	return nil
}

// cause is why a link's settings change.
type cause int

const (
	byOperator cause = iota
	byHandover
	byForce
	byPeer
)

func (a *applier) reverse(order *messages.Reversal) (messages.Code, error) {
	before := a.link(order.Site)
	if before == nil {
		return messages.Code_NO_SUCH_LINK, nil
	}
	link, err := oneway.Reverse(before, order, a.meta.Membership.GetSite(), a.meta.Clock)
	if err == nil && order.Force {
		return messages.Code_OK, a.storeLink(link, byForce)
	}
	if err == nil {
		err = oneway.Check(link, a.links)
	}
	if err != nil {
		return 0, refusedChange{err}
	}
	return messages.Code_OK, a.storeLink(link, byHandover)
}

// mergeTurns takes the other site's turns, or releases this one's.
func (a *applier) mergeTurns(site string, turns []*messages.Turn) (messages.Code, error) {
	link := proto.CloneOf(a.link(site))
	if !link.HasOneWayTrees() {
		return messages.Code_NO_SUCH_LINK, nil
	}
	if link.Turns = oneway.Merge(link.Turns, turns); len(link.Turns) > oneway.MaxTurns {
		return messages.Code_TOO_LARGE, nil
	}
	return messages.Code_OK, a.storeLink(link, byPeer)
}

// redirect notes what a link's new settings mean for a tree, before they take the place of the old.
func (a *applier) redirect(t *tree, site string, link *messages.LinkSettings, why cause) {
	before, now := oneway.Receives(a.link(site), t.name), oneway.Receives(link, t.name)
	if now && (t.Leased > 0 || t.Queues > 0) && a.meta.Leases != nil {
		a.meta.Leases.EvictFrom = 1
	}
	if before && !now && why == byForce && t.Leased > 0 {
		t.OrphansFrom, a.meta.HasOrphans = []byte{}, true // The dispute below touches the tree.
	}
	switch {
	case before && !now && why == byForce, now && !before && why != byHandover && a.hasUnshared(t, site):
		// The new round voids any pairing that was agreed on before this.
		p := a.pairing(t, site)
		p.Disputed, p.Round = true, p.Round+1
	case pairingOf(t.StoredTree, site).GetDisputed() && messages.MatchesAny(link.GetTrees(), t.name):
		a.pairing(t, site).Disputed = false
	}
}

// noteDiscarded keeps the sites that a tree is sent on to from bringing back what was discarded.
func (a *applier) noteDiscarded(t *tree, decided *messages.Pairing) {
	if a.level == messages.FirstLevel {
		return
	}
	decided.ApartThrough, decided.DeliveredThrough = 0, t.Head
	for _, p := range t.Pairings {
		if flow, _ := oneway.FlowOf(a.link(p.Site), t.name); p != decided && flow == messages.Flow_FLOW_SENDS {
			p.Disputed = true
		}
	}
}

// hasUnshared reports whether a tree may hold a change that a site has neither sent nor confirmed.
func (a *applier) hasUnshared(t *tree, site string) bool {
	apart := t.Head
	if p := pairingOf(t.StoredTree, site); p.GetDeliveredThrough() == t.Head {
		apart = p.GetApartThrough()
	}
	return apart > markedBy(t.StoredTree, site, a.meta.Incarnation())
}

// noteDelivered follows a delivery that found the tree's head at before.
func (a *applier) noteDelivered(t *tree, p *messages.Pairing, before uint64) {
	if a.level == messages.FirstLevel {
		return
	}
	if before != p.DeliveredThrough {
		p.ApartThrough = before
	}
	p.DeliveredThrough = t.Head
}

// awaitExpiry lists an overdue key of a received tree again, in case this site comes to write the
// tree before the other's expiry arrives. It looks ever less often, since the link may be down.
// The pause grows with each look and not with the deadline's age, which a wrong clock would inflate.
func (a *applier) awaitExpiry(l listing) error {
	pause := min(max(l.pause+l.pause/4, lookAheadNanos), maxExpiryPauseNanos)
	again := a.entry.Stamp + pause
	if progress := a.expiryProgress(); len(progress.Front) == 0 || again <= deadlineOf(progress.Front) {
		progress.Front = listingsFrom(again)
	}
	return a.batch.Set(appendListing(nil, again, l.tree, l.key), binary.AppendUvarint(nil, pause))
}
