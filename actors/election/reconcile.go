package election

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// The changes of membership here need no operator.

// consider admits an empty node, without a vote.
func (c *Core) consider(id uint64, beat *messages.Heartbeat) {
	c.drainRaft()
	if !c.mayChange() || Listed(c.agreed, id) != nil {
		return
	}
	m := &messages.Member{Id: id, Name: beat.Name, Address: beat.Address, Witness: beat.Application.Witness, WantsVote: beat.Application.WantsVote}
	var rejection string
	switch namesake := c.namesake(m); {
	case beat.Site != "" && beat.Site != c.roster.Site:
		rejection = fmt.Sprintf("it is site %q, not %q", c.roster.Site, beat.Site)
	case messages.Level(beat.MaxLevel) < c.level():
		rejection = fmt.Sprintf("it is at level %d, and this node supports only level %d: run a newer release here, with no --max-level", c.level(), messages.Level(beat.MaxLevel))
	case c.cfg.Address == "":
		return
	case len(c.agreed.Members) >= maxMembers:
		rejection = fmt.Sprintf("it has %d members, which is the limit", maxMembers)
	case namesake.GetId() == c.cfg.ID:
		rejection = fmt.Sprintf("its primary is named %s too, and is running: give this node a name of its own", c.cfg.Name)
	case namesake != nil && namesake.Witness == m.Witness:
		// The membership says who votes, whatever flags the replacement was given.
		m.WantsVote = namesake.WantsVote
	}
	if rejection != "" {
		c.sendTo(id, beat.Address, &messages.PeerMessage{Body: &messages.PeerMessage_Rejection{Rejection: rejection}, RejectedBoot: beat.Boot})
		return
	}
	c.proposeChange(id, m)
}

// namesake returns another member with m's name, or nil.
func (c *Core) namesake(m *messages.Member) *messages.Member {
	for _, other := range c.agreed.Members {
		if other.Name == m.Name && other.Id != m.Id {
			return other
		}
	}
	return nil
}

// awaitsVote reports whether a member is about to be given the vote.
func (c *Core) awaitsVote(m *messages.Member) bool {
	if m.Voter || !m.WantsVote {
		return false
	}
	return c.namesake(m) != nil || c.objection(m.Id, withVote(m, true, true)) == ""
}

// reconcile starts the first change that is due.
func (c *Core) reconcile() {
	try := func(id uint64, m *messages.Member) bool {
		return c.objection(id, m) == "" && c.proposeChange(id, m)
	}
	moved := func(m *messages.Member, address string) bool {
		if m.Address == address {
			return false
		}
		m = proto.CloneOf(m)
		m.Address = address
		return try(m.Id, m)
	}
	if moved(c.self, c.cfg.Address) {
		return
	}
	for _, p := range c.peers {
		switch {
		case p.failed() && c.replaced(p) && try(p.Id, nil):
		case p.failed() && c.standbyIsDue(p) && try(p.Id, withVote(p.Member, false, true)):
		case p.inSync && p.WantsVote && !p.Voter && try(p.Id, withVote(p.Member, true, true)):
		case p.inSync && moved(p.Member, p.address):
		default:
			continue
		}
		return
	}
}

// replaced reports whether a namesake is ready to take a failed member's place.
func (c *Core) replaced(old *peer) bool {
	if old.Name == c.cfg.Name {
		return true
	}
	for _, p := range c.peers {
		if p != old && p.Name == old.Name && !p.suspected && p.beat != nil && (p.inSync || !old.Voter) {
			return true
		}
	}
	return false
}

// standbyIsDue reports whether a failed witness should give up its vote.
func (c *Core) standbyIsDue(old *peer) bool {
	if !isVotingWitness(old.Member) || c.now.Sub(old.failedAt) < c.cfg.StandbyAfter {
		return false
	}
	for _, p := range c.peers {
		if p.Witness && !p.Voter && p.WantsVote && p.inSync {
			return true
		}
	}
	return false
}
