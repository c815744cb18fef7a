package election

import (
	"slices"

	"go.etcd.io/raft/v3"

	"github.com/heliograph-kv/heliograph/messages"
)

func (c *Core) role() messages.Role {
	if c.primary != nil {
		return messages.Role_ROLE_PRIMARY
	}
	return followerRole(c.self)
}

// heartbeat returns this node's heartbeat, less what depends on the receiver.
func (c *Core) heartbeat() *messages.Heartbeat {
	beat := c.cfg.heartbeat(c.now)
	beat.Site, beat.Roster, beat.Level, beat.Consent = c.roster.Site, c.roster.Index, c.levels.site, c.consent()
	beat.Role, beat.Term, beat.Candidate = c.role(), c.term, c.state == raft.StateCandidate
	beat.Last, beat.Writes = c.log.lastID(), c.applier.meta.GetWrites()
	beat.DiskStalled, beat.DiskLow, beat.Retiring = c.stalled(), c.disk.usage.GetDiskLow(), c.retiring
	if lead := c.peer(c.lead); lead != nil {
		beat.Primary = &messages.Peer{Id: lead.Id, Address: lead.address}
	}
	for _, p := range c.peers {
		if p.suspected {
			beat.Suspects = append(beat.Suspects, p.Id)
		} else if p.beat == nil {
			beat.Unheard = append(beat.Unheard, p.Id)
		}
	}
	return beat
}

func heartbeatMessage(beat *messages.Heartbeat) *messages.PeerMessage {
	return &messages.PeerMessage{Body: &messages.PeerMessage_Heartbeat{Heartbeat: beat}}
}

func (c *Core) sendHeartbeats(standings []*messages.Standing) {
	for _, p := range c.peers {
		beat := c.heartbeat()
		beat.YourName = p.Name
		if c.serving() {
			beat.Verdict = &messages.Verdict{
				Health: c.outlook.health, Reason: c.outlook.reason, Advice: c.outlook.advice,
				Standings: standings, Commit: c.disk.hard.commit,
			}
			if w := c.levels.word; w.term == c.term {
				beat.Verdict.Round, beat.Verdict.RaiseTo = w.round, w.raiseTo
			}
			if p.ready {
				beat.Verdict.ReadyBoot = p.beat.GetBoot()
			}
		}
		c.send(p, heartbeatMessage(beat))
		c.repeatVoteRequest(p)
	}
	if !slices.ContainsFunc(c.peers, func(p *peer) bool { return p.suspected }) {
		return
	}
	// A missing member may have moved to an address that only the flags name.
	for _, seed := range c.cfg.seeds() {
		if seed != c.cfg.Address && !slices.ContainsFunc(c.peers, func(p *peer) bool { return p.address == seed }) {
			c.sendTo(0, seed, heartbeatMessage(c.heartbeat()))
		}
	}
}

func (c *Core) receive(m *messages.PeerMessage) {
	if m.From == c.cfg.ID {
		return
	}
	if beat := m.GetHeartbeat(); beat != nil {
		c.receiveHeartbeat(m, beat)
		return
	}
	if m.SiteId != c.roster.SiteId || m.To != c.cfg.ID {
		return
	}
	switch body := m.Body.(type) {
	case *messages.PeerMessage_Raft:
		if from := c.peer(m.From); from != nil {
			c.receiveRaft(from, body.Raft)
		}
	case *messages.PeerMessage_Roster:
		// A follower can apply a change first. The primary goes by its own log.
		if !c.serving() {
			c.adoptRoster(body.Roster)
		}
	}
}

// receiveHeartbeat takes a heartbeat whomever it was meant for: it says who the
// sender is, which holds either way.
func (c *Core) receiveHeartbeat(m *messages.PeerMessage, beat *messages.Heartbeat) {
	from := c.peer(m.From)
	ours := m.SiteId == c.roster.SiteId || (m.SiteId == 0 && beat.Application != nil)
	if from == nil || !ours {
		c.meetStranger(m, beat, ours)
		return
	}
	if beat.Roster < c.roster.Index && !beat.Damaged {
		c.sendRoster(from.Id, beat.Address)
	}
	if beat.Address != from.address && !from.suspected && from.beat != nil {
		if beat.Boot != from.beat.Boot && c.now.Sub(from.silentSince) <= 2*c.cfg.Heartbeat {
			c.notices.add(c.now, beat.Address, "%q and %q both run from the directory of %s: stop one and empty its directory", from.address, beat.Address, from.Name)
		}
		return
	}
	c.notices.withdraw(beat.Address)
	if beat.Boot != from.beat.GetBoot() {
		c.heartbeatNow = true
		if from.beat != nil {
			from.restarted()
		}
	}
	from.address, from.beat, from.heardAt, from.silentSince = beat.Address, beat, c.now, c.now
	from.gone, from.dead = beat.Damaged, false
	c.learnLevel(beat.Level)
	if beat.DiskStalled {
		from.stalledAt = c.now
	}
}

func (c *Core) sendRoster(id uint64, address string) {
	c.sendTo(id, address, &messages.PeerMessage{Body: &messages.PeerMessage_Roster{Roster: c.roster}})
}

// meetStranger answers a node that the roster does not list.
func (c *Core) meetStranger(m *messages.PeerMessage, beat *messages.Heartbeat, ours bool) {
	c.vacate(beat.Address)
	switch {
	case !ours && c.foundedByMistake(beat):
		c.halt(messages.Halt_STOP, "this directory founded a site of its own, but %q at %q belongs to a site %q that also lists %s: "+
			"if this node lost its disk, empty its directory and start it with --join", beat.Name, beat.Address, beat.Site, c.cfg.Name)
		return
	case !ours:
		c.notices.add(c.now, beat.Address, "%s at %s belongs to another site (named %s) and is refused: to make one site of the two, "+
			"empty the directories of the one whose data can go, and start its nodes with --join",
			beat.Name, beat.Address, beat.Site)
	case beat.Application != nil:
		c.consider(m.From, beat)
	case beat.Roster < c.roster.Index:
		c.sendRoster(m.From, beat.Address)
	}
	if !beat.Answer {
		answer := c.heartbeat()
		answer.Answer = true
		c.sendTo(m.From, beat.Address, heartbeatMessage(answer))
	}
}

// foundedByMistake reports whether a heartbeat from another site shows this one to
// be the work of wiped members that took their empty disks for a first start.
// Several founders give way only to a site that lives, not to a stray node.
func (c *Core) foundedByMistake(beat *messages.Heartbeat) bool {
	lives := beat.Role == messages.Role_ROLE_PRIMARY || beat.Primary != nil
	return asFounded(c.roster) && len(c.roster.Backup) == 0 &&
		beat.Site == c.roster.Site && beat.YourName == c.cfg.Name && (len(c.peers) == 0 || lives)
}
