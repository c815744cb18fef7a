package election

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// servingPeer returns the primary that this node follows, if that one serves.
func (c *Core) servingPeer() *peer {
	if p := c.peer(c.lead); p != nil && p.beat.GetVerdict() != nil && p.beat.Term == c.term && !p.suspected {
		return p
	}
	return nil
}

// assess returns the site's health as this node sees it.
func (c *Core) assess() (messages.Health, trouble) {
	if c.serving() {
		return c.assessAsPrimary()
	}
	lead := c.servingPeer()
	if lead == nil {
		return messages.Health_HEALTH_UNAVAILABLE, c.whyNoPrimary()
	}
	verdict := lead.beat.Verdict
	if verdict.Health == messages.Health_HEALTH_PROTECTED {
		if lost := c.namesOf(func(p *peer) bool { return p.Voter && p.suspected }); c.self.Voter && len(lost) > 0 {
			return messages.Health_HEALTH_DEGRADED, troubled(adviceToStart, "%s cannot reach %s", c.cfg.Name, listNames(lost))
		}
	}
	if verdict.Reason == "" {
		return verdict.Health, trouble{}
	}
	return verdict.Health, trouble{verdict.Reason, cmp.Or(verdict.Advice, adviceFromRelease1)}
}

func (c *Core) assessAsPrimary() (messages.Health, trouble) {
	pri := c.primary
	voters, promised, copies := Voters(c.agreed), majority(c.agreed), c.inSyncCopies()
	var troubles []trouble
	inSync, holders := 1, 1
	for _, p := range c.peers {
		if !p.Voter {
			continue
		}
		if p.inSync {
			inSync++
		}
		if !p.Witness && p.match >= pri.gate.exposedThrough {
			holders++
		}
		// While the gate is open the barrier moves with each write, which is no news.
		if !p.inSync || p.beat.GetRetiring() || (!pri.gate.open && p.match < pri.barrier()) {
			troubles = append(troubles, c.troubleWith(p))
		}
	}
	so := func(advice, consequence string, args ...any) trouble {
		return together(append(troubles, troubled(advice, consequence, args...))...)
	}

	switch noSpace := c.noSpace(); {
	case c.stalled():
		return messages.Health_HEALTH_UNAVAILABLE, stallOf(c.cfg.Name)
	case inSync < promised:
		return messages.Health_HEALTH_UNAVAILABLE, so("", "writes wait for a majority")
	case copies < int(c.cfg.MinCopies):
		return messages.Health_HEALTH_UNAVAILABLE, so(adviceForMinCopies, "writes need %d copies (min-copies) and can get %d", c.cfg.MinCopies, copies)
	case noSpace != "":
		return messages.Health_HEALTH_UNAVAILABLE, trouble{noSpace, adviceForSpace}
	case voters == 1:
		return messages.Health_HEALTH_SINGLE, trouble{}
	case pri.gate.open:
		return messages.Health_HEALTH_EXPOSED, so("", "writes get %d of %d copies", copies, promised)
	case holders < promised:
		return messages.Health_HEALTH_EXPOSED, so("", "some writes still have fewer than %d copies", promised)
	case len(troubles) > 0:
		return messages.Health_HEALTH_DEGRADED, together(troubles...)
	case voters == 2:
		return messages.Health_HEALTH_DEGRADED, trouble{"with two voters, losing either stops the site: add a witness", adviceForTwoVoters}
	case pri.change.at != 0:
		return messages.Health_HEALTH_DEGRADED, trouble{"a change of membership is under way", adviceToWait}
	}
	if cut := c.cutLink(); cut != "" {
		return messages.Health_HEALTH_DEGRADED, trouble{cut, adviceForCut}
	}
	return messages.Health_HEALTH_PROTECTED, trouble{}
}

func stallOf(name string) trouble {
	return troubled(adviceForStall, "the disk of %s has stalled", name)
}

// troubleWith says why a follower is not to be counted on.
func (c *Core) troubleWith(p *peer) trouble {
	switch {
	case p.beat.GetDamaged() && !p.failed():
		return troubled(adviceForDamage, "the directory of %s is damaged", p.Name)
	case c.silenceOf(p) == messages.Silence_SILENCE_CUT_OFF:
		return troubled(adviceForCut, "%s is unreachable from %s, though other members reach it", p.Name, c.cfg.Name)
	case p.suspected:
		return troubled(adviceToStart, "%s is unreachable", p.Name)
	case p.beat != nil && messages.Level(p.beat.MaxLevel) < c.level():
		return troubled(adviceForLevel, "%s does not support level %d: upgrade it", p.Name, c.level())
	case p.beat.GetDiskStalled():
		return stallOf(p.Name)
	case !c.responsive(p):
		return troubled(adviceForCut, "%s cannot hear %s", p.Name, c.cfg.Name)
	case p.beat.GetRetiring():
		return troubled(adviceForShutdown, "%s is shutting down", p.Name)
	case p.seeding.id != 0:
		return troubled(adviceForCatchUp, "%s is being seeded", p.Name)
	default:
		return troubled(adviceForCatchUp, "%s is catching up", p.Name)
	}
}

// cutLink names two followers that could not elect one another.
func (c *Core) cutLink() string {
	for _, p := range c.peers {
		for _, id := range slices.Concat(p.beat.GetSuspects(), p.beat.GetUnheard()) {
			if other := c.peer(id); p.Voter && other != nil && other.Voter {
				return fmt.Sprintf("%s cannot reach %s", p.Name, other.Name)
			}
		}
	}
	return ""
}

// noSpace says why the site takes only deletes, or "". A voter that ran out of
// space would stop, so writes stop first.
func (c *Core) noSpace() string {
	low := c.namesOf(func(p *peer) bool { return isDataVoter(p.Member) && !p.suspected && p.beat.GetDiskLow() })
	if c.disk.usage.GetDiskLow() {
		low = append(low, c.cfg.Name)
	}
	if len(low) == 0 {
		return ""
	}
	return fmt.Sprintf("the disk of %s is nearly full: only deletes are taken until space is freed", listNames(low))
}

// whyNoPrimary says whom the site waits for.
func (c *Core) whyNoPrimary() trouble {
	if !c.removedAt.IsZero() {
		return trouble{c.removed(), adviceForRemoved}
	}
	if c.stalled() {
		return stallOf(c.cfg.Name)
	}
	if c.primary != nil {
		return troubled(adviceToWait, "%s has been elected, and waits for a majority to sync its first entry", c.cfg.Name)
	}
	if lead := c.peer(c.lead); lead != nil {
		return troubled(adviceToWait, "%s has been elected, and is about to serve", lead.Name)
	}
	for _, p := range c.peers {
		if lead := c.peer(p.beat.GetPrimary().GetId()); !p.suspected && lead != nil && lead.suspected {
			return troubled(adviceForCut, "%s cannot reach the primary, %s, which %s still follows", c.cfg.Name, lead.Name, p.Name)
		}
	}
	for _, p := range c.peers {
		if !p.suspected && p.beat.GetVerdict() != nil && p.beat.Term >= c.term {
			return troubled(adviceToWait, "%s waits to be called on by the primary, %s", c.cfg.Name, p.Name)
		}
	}
	if unheard := c.namesOf(func(p *peer) bool { return p.Voter && p.beat == nil && !p.suspected }); len(unheard) > 0 {
		return troubled(adviceToWait, "%s has just started, and has yet to hear from %s", c.cfg.Name, listNames(unheard))
	}

	absent := func(p *peer) bool { return p.Voter && (p.suspected || p.beat.DiskStalled) }
	lost := c.namesOf(absent)
	if Voters(c.roster)-len(lost) < majority(c.roster) {
		return troubled(adviceToRecover, "no majority: waiting for %s", listNames(lost))
	}
	if lostData := c.namesOf(func(p *peer) bool { return absent(p) && !p.Witness }); len(lostData) > 0 && c.electable(absent) == 0 {
		return troubled(adviceToRecover, "waiting for %s: electing another node could lose acknowledged writes", listNames(lostData))
	}
	return trouble{"an election is under way", adviceToWait}
}

// electable counts the present data voters that a majority could vote for.
func (c *Core) electable(absent func(*peer) bool) int {
	var logs, dataLogs []*messages.EntryID
	present := func(m *messages.Member, last *messages.EntryID) {
		if m.Voter {
			logs = append(logs, last)
		}
		if isDataVoter(m) {
			dataLogs = append(dataLogs, last)
		}
	}
	present(c.self, c.log.lastID())
	for _, p := range c.peers {
		if !absent(p) {
			present(p.Member, p.beat.GetLast())
		}
	}
	slices.SortFunc(logs, compareLogs)
	needed := logs[majority(c.roster)-1]
	return len(slices.DeleteFunc(dataLogs, func(last *messages.EntryID) bool { return compareLogs(last, needed) < 0 }))
}

// compareLogs orders logs by how complete they are, given their last entries.
func compareLogs(a, b *messages.EntryID) int {
	return cmp.Or(cmp.Compare(a.GetTerm(), b.GetTerm()), cmp.Compare(a.GetIndex(), b.GetIndex()))
}
