package link

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/heliograph-kv/heliograph/messages"
)

const maxAddresses = 32

const notPrimary = "the node is no longer primary"

func refuse(code messages.Code, format string, args ...any) *messages.Reply {
	return &messages.Reply{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func refuseAsDown(reason string) *messages.Reply {
	return refuse(messages.Code_REFUSED, "the link is down, so nothing was changed: %s", reason)
}

// call answers an operator.
func (m *Manager) call(call *messages.Call) {
	answer := func(reply *messages.Reply) { m.out.Answer(m.cfg.SiteID, m.cfg.Self, call, reply) }
	change := call.GetLinkChange()
	if change == nil {
		m.queries = append(m.queries, call)
		return
	}
	if !m.news.Serving {
		answer(refuse(messages.Code_NO_PRIMARY, notPrimary))
		return
	}
	change, refusal := m.vet(change)
	if refusal != nil {
		answer(refusal)
		return
	}
	m.submit(&messages.LinkStep{Step: &messages.LinkStep_Change{Change: change}}, func(outcome *messages.Reply) {
		code, reason := outcomeOf(outcome)
		if code == messages.Code_DEPOSED {
			code = messages.Code_NO_PRIMARY
		}
		// Sites that the trees are sent on to must now decide too, and only a hello tells an idle one.
		for _, link := range m.links {
			if code == messages.Code_OK && change.GetResolve().GetDiscard() && link.Site != change.GetResolve().Site && link.HasOneWayTrees() {
				m.disconnect(link)
			}
		}
		answer(&messages.Reply{Code: code, Reason: reason})
	})
}

// vet returns the change to put in the log, or why there is none.
func (m *Manager) vet(change *messages.LinkChange) (*messages.LinkChange, *messages.Reply) {
	switch c := change.Change.(type) {
	case *messages.LinkChange_Add:
		return change, m.vetLink(c.Add)
	case *messages.LinkChange_Remove:
		return change, m.vetKnown(c.Remove)
	case *messages.LinkChange_Resolve:
		if refusal := cmp.Or(m.vetKnown(c.Resolve.Site), m.vetGlobs(c.Resolve.Trees)); refusal != nil {
			return nil, refusal
		}
		decision, refusal := m.link(c.Resolve.Site).decide(c.Resolve)
		return &messages.LinkChange{Change: &messages.LinkChange_Resolve{Resolve: decision}}, refusal
	case *messages.LinkChange_Reverse:
		if refusal := cmp.Or(m.vetKnown(c.Reverse.Site), m.vetGlobs(c.Reverse.Trees)); refusal != nil {
			return nil, refusal
		}
		return change, m.link(c.Reverse.Site).vetReversal(c.Reverse)
	case *messages.LinkChange_Drain:
		return change, nil
	}
	return nil, refuse(messages.Code_INVALID, "the primary runs a release that does not know this change")
}

func (m *Manager) vetKnown(site string) *messages.Reply {
	if m.link(site) == nil {
		return refuse(messages.Code_NO_SUCH_LINK, "site %s has no link to %q", m.cfg.Site, site)
	}
	return nil
}

func (m *Manager) vetLink(link *messages.LinkSettings) *messages.Reply {
	switch err := m.cfg.Checks.ValidateSite(link.Site); {
	case err != nil:
		return refuse(messages.Code_INVALID, "%v", err)
	case link.Site == m.cfg.Site:
		return refuse(messages.Code_INVALID, "this site is itself named %s: linked sites need different names (--site, when they are founded)", link.Site)
	case len(link.Addresses) == 0 || len(link.Addresses) > maxAddresses:
		return refuse(messages.Code_INVALID, "a link needs 1 to %d of the other site's peer addresses", maxAddresses)
	case len(link.Trees) == 0 && !link.HasOneWayTrees():
		return refuse(messages.Code_INVALID, "a link needs at least one glob of trees; * is all")
	case link.HasOneWayTrees() && slices.Contains(m.cfg.Source.Meta().OldSites, link.Site):
		return refuse(messages.Code_NEEDS_UPGRADE, "site %s was at level 1 when last heard from, and knows no one-way tree", link.Site)
	case !m.cfg.Listens:
		return refuse(messages.Code_REFUSED, "the primary has no peer port for %s to call on: start it with --listen", link.Site)
	}
	for _, address := range link.Addresses {
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || len(host) > 255 {
			return refuse(messages.Code_INVALID, "the address %q must be HOST:PORT", address)
		}
	}
	return cmp.Or(m.vetGlobs(link.Trees), m.vetGlobs(link.Send), m.vetGlobs(link.Receive))
}

func (m *Manager) vetGlobs(globs []string) *messages.Reply {
	if err := m.cfg.Checks.ValidateGlobs(globs); err != nil {
		return refuse(messages.Code_INVALID, "%v", err)
	}
	return nil
}

// decide turns an operator's order into one for the trees that wait for it.
func (o *outbound) decide(order *messages.Resolution) (*messages.Resolution, *messages.Reply) {
	// Only the other site's answers show which trees wait.
	if !o.welcomed {
		return nil, refuseAsDown(o.reason)
	}
	decision := &messages.Resolution{Site: o.Site, Discard: order.Discard}
	for _, s := range o.m.router.standings(o.window) {
		blocked := s.latest.GetShipping()
		if blocked.GetUndecided() == 0 || (len(order.Trees) > 0 && !messages.MatchesAny(order.Trees, s.tree)) {
			continue
		}
		if blocked.ModesDiffer && !order.Discard {
			return nil, refuse(messages.Code_REFUSED, "tree %s has different modes at the two sites, so it cannot be merged: discard one copy, or name only other trees", s.tree)
		}
		decision.Trees = append(decision.Trees, s.tree)
		decision.PeerIncarnation, decision.Round = blocked.Undecided, max(decision.Round, blocked.PeerRound)
	}
	if len(decision.Trees) == 0 {
		return nil, refuse(messages.Code_REFUSED, "there is nothing to decide: no tree that you chose waits for a decision on the link to %s", o.Site)
	}
	return decision, nil
}
