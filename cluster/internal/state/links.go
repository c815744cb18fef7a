package state

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/oneway"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

func readLinks(reader store.Reader) (links []*messages.LinkSettings, err error) {
	err = readAll(reader, spaceLinks, func(_ string, link *messages.LinkSettings) { links = append(links, link) })
	return links, err
}

func pairingOf(t *messages.StoredTree, site string) *messages.Pairing {
	for _, p := range t.Pairings {
		if p.Site == site {
			return p
		}
	}
	return nil
}

// pairing returns a tree's pairing with a site, to be changed.
func (a *applier) pairing(t *tree, site string) *messages.Pairing {
	a.touch(t)
	if pairingOf(t.StoredTree, site) == nil {
		t.Pairings = append(t.Pairings, &messages.Pairing{Site: strings.Clone(site)})
	}
	return pairingOf(t.StoredTree, site)
}

func (a *applier) findLink(site string) (int, bool) {
	return slices.BinarySearchFunc(a.links, site, func(link *messages.LinkSettings, site string) int { return cmp.Compare(link.Site, site) })
}

// link returns nil if there is none to the site.
func (a *applier) link(site string) *messages.LinkSettings {
	if i, found := a.findLink(site); found {
		return a.links[i]
	}
	return nil
}

func (a *applier) covers(site, tree string) bool { return a.link(site).Covers(tree) }

func (a *applier) linksCover(tree string) bool {
	return slices.ContainsFunc(a.links, func(link *messages.LinkSettings) bool { return link.Covers(tree) })
}

func (a *applier) applyLinkStep(step *messages.LinkStep) (*messages.BatchResult, error) {
	if err := a.tick(); err != nil {
		return nil, err
	}
	code, err := messages.Code_INVALID, error(nil)
	var reason string
	switch s := step.Step.(type) {
	case *messages.LinkStep_Change:
		code, err = a.changeLinks(s.Change)
	case *messages.LinkStep_Turns:
		code, err = a.mergeTurns(step.Site, s.Turns.Turns)
	case *messages.LinkStep_Pair:
		code, err = a.pair(step.Site, step.Tree, s.Pair)
	case *messages.LinkStep_Delivery:
		code, err = a.deliver(step.Site, step.Tree, s.Delivery)
	case *messages.LinkStep_Renewal:
		if code = messages.Code_OK; a.meta.Incarnation() == s.Renewal.From {
			a.meta.Renewal ^= s.Renewal.From ^ s.Renewal.To
			a.changed.Links = true
		}
	case *messages.LinkStep_Dictionary:
		code, err = a.keepDictionary(s.Dictionary)
	case *messages.LinkStep_PeerLevel:
		if a.level > messages.FirstLevel {
			a.notePeerLevel(step.Site, s.PeerLevel)
			code = messages.Code_OK
		}
	}
	if refused, ok := errors.AsType[refusedChange](err); ok {
		code, reason, err = messages.Code_REFUSED, refused.Error(), nil
	}
	result := new(messages.BatchResult)
	if code != messages.Code_OK {
		result.Exceptions = []*messages.WriteException{{Code: code, Reason: reason}}
	}
	return result, err
}

// refusedChange is an operator's fault, and not the disk's.
type refusedChange struct{ error }

func (a *applier) changeLinks(change *messages.LinkChange) (messages.Code, error) {
	switch c := change.Change.(type) {
	case *messages.LinkChange_Add:
		if _, found := a.findLink(c.Add.Site); !found && len(a.links) >= maxLinks {
			return messages.Code_TOO_LARGE, nil
		}
		link := proto.CloneOf(c.Add)
		link.Turns = a.link(link.Site).GetTurns()
		if err := oneway.Check(link, a.links); err != nil {
			return 0, refusedChange{err}
		}
		return messages.Code_OK, a.storeLink(link, byOperator)
	case *messages.LinkChange_Reverse:
		return a.reverse(c.Reverse)
	case *messages.LinkChange_Remove:
		if _, found := a.findLink(c.Remove); !found {
			return messages.Code_NO_SUCH_LINK, nil
		}
		a.setLink(c.Remove, nil, byOperator)
		a.notePeerLevel(c.Remove, 0)
		return messages.Code_OK, a.batch.Delete(linkKey(c.Remove))
	case *messages.LinkChange_Resolve:
		return messages.Code_OK, a.resolve(c.Resolve)
	case *messages.LinkChange_Drain:
		a.meta.Drained = c.Drain
		return messages.Code_OK, nil
	}
	return messages.Code_INVALID, nil
}

func (a *applier) storeLink(settings *messages.LinkSettings, why cause) error {
	// The settings are decoded afresh, because their strings would keep the whole entry in memory.
	link := new(messages.LinkSettings)
	row, err := settings.MarshalVT()
	if err = cmp.Or(err, link.UnmarshalVT(row)); err != nil {
		return err
	}
	a.setLink(link.Site, link, why)
	return a.batch.Set(linkKey(link.Site), row)
}

// setLink adds, changes or, given nil, removes a link.
func (a *applier) setLink(site string, link *messages.LinkSettings, why cause) {
	for _, t := range a.sorted() {
		a.redirect(t, site, link, why)
		switch before, now := a.covers(site, t.name), link.Covers(t.name); {
		case before && !now:
			a.pairing(t, site).Unlinked = a.entry.Stamp
		case now && !before:
			p := a.pairing(t, site)
			t.Linked, p.Lapsed, p.Unlinked = true, p.Lapsed || (p.Unlinked != 0 && a.ofAge(p.Unlinked)), 0
		}
	}
	i, found := a.findLink(site)
	if found {
		a.links = slices.Delete(a.links, i, i+1)
	}
	if link != nil {
		a.links = slices.Insert(a.links, i, link)
	}
	a.changed.Links = true
	a.forgetSources()
}

func (a *applier) pair(site, name string, step *messages.Pair) (messages.Code, error) {
	if !a.covers(site, name) || step.OwnIncarnation != a.meta.Incarnation() {
		return messages.Code_WRONG_CURSOR, nil
	}
	t := a.findOrMake(name)
	if t == nil {
		return messages.Code_TOO_MANY_TREES, nil
	}
	p := a.pairing(t, site)
	switch {
	case p.PeerIncarnation == step.PeerIncarnation && p.OwnIncarnation == step.OwnIncarnation && p.Round == step.Round && !p.Lapsed && !p.Disputed:
		// The tree's shipper and its receiver have both asked for this pairing.
		return messages.Code_OK, nil
	case p.Round != step.OwnRound:
		return messages.Code_WRONG_CURSOR, nil
	}
	p.PeerIncarnation, p.OwnIncarnation, p.Lapsed, p.Disputed = step.PeerIncarnation, step.OwnIncarnation, false, false
	return messages.Code_OK, a.restartPairing(t, p, step.Round)
}

// restartPairing forgets how far the two sites had come, so each seeds the other.
func (a *applier) restartPairing(t *tree, p *messages.Pairing, round uint64) error {
	p.Round, p.Cursor, p.Marked = round, nil, 0
	return a.discardPrepared(t, p)
}

func (a *applier) resolve(decision *messages.Resolution) error {
	for _, name := range decision.Trees {
		t := a.trees[name]
		if t == nil || !a.covers(decision.Site, name) {
			continue
		}
		decided := a.pairing(t, decision.Site)
		decided.PeerIncarnation, decided.OwnIncarnation, decided.Lapsed, decided.Disputed = decision.PeerIncarnation, a.meta.Incarnation(), false, false
		for _, p := range t.Pairings {
			// What is discarded must come back from every site that has it.
			if p == decided || decision.Discard {
				if err := a.restartPairing(t, p, max(a.meta.Clock, p.Round+1, decision.Round+1)); err != nil {
					return err
				}
			}
		}
		if decision.Discard && !isHistory(t.StoredTree) {
			if err := a.discardTree(t); err != nil {
				return err
			}
			a.noteDiscarded(t, decided)
		}
	}
	return nil
}

// discardTree removes a tree's rows with no tombstones, so no other site loses any.
func (a *applier) discardTree(t *tree) error {
	rows, graves := spanOf(t.name, t.Mode, nil, nil), store.Prefixed(gravePrefix(t.name))
	a.setDropped(t, true)
	t.breakFeed()
	t.Born, t.Graves, t.WriterSalt, t.Leased = a.meta.Incarnation(), 0, a.meta.Clock, 0
	return errors.Join(a.batch.DeleteSpan(rows), a.batch.DeleteSpan(graves), a.noteAllFreed(t))
}

func (a *applier) keepDictionary(offered *messages.StoredDictionary) (messages.Code, error) {
	held, code := 0, messages.Code_OK
	var same bool
	err := readAll(a.batch.Reader, spaceDictionaries, func(_ string, stored *messages.StoredDictionary) {
		if held++; stored.Id == offered.Id {
			same = true
			if !bytes.Equal(stored.Data, offered.Data) {
				code = messages.Code_REFUSED
			}
		}
	})
	switch {
	case err != nil || same:
		return code, err
	case held >= maxDictionaries:
		return messages.Code_TOO_LARGE, nil
	}
	a.changed.Dictionaries = true
	return code, a.batch.SetMessage(dictionaryKey(offered.Id), offered)
}
