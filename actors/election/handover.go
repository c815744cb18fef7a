package election

import (
	"cmp"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// catchUpForHandover is how long a chosen mirror may take to get in sync.
	catchUpForHandover = 30 * time.Second
	// priorityPauseElections is how many election timeouts a preferred mirror
	// must have kept up for, so that one that comes and goes is not given the site.
	priorityPauseElections = 5
	// stallMemoryTimeouts is for how many timeouts a mirror's own stall counts against it.
	stallMemoryTimeouts = 10
)

// handover is a primary's attempt to make a mirror primary.
type handover struct {
	// to is 0 while there is none.
	to       uint64
	deadline time.Time
	// final is set once writes are held for the mirror to get the last entries.
	final    bool
	failedAt time.Time
}

func (c *Core) couldLead(p *peer) bool {
	return isDataVoter(p.Member) && p.beat != nil && c.responsive(p) && !p.beat.Retiring
}

// bestMirror returns the mirror to hand over to, or nil.
func (c *Core) bestMirror(onlyInSync bool) *peer {
	var best *peer
	for _, p := range c.peers {
		if !c.couldLead(p) || (onlyInSync && !p.inSync) {
			continue
		}
		if best == nil || (p.inSync && !best.inSync) || (p.inSync == best.inSync && cmp.Or(
			cmp.Compare(p.beat.Priority, best.beat.Priority), cmp.Compare(p.match, best.match), cmp.Compare(best.Name, p.Name)) > 0) {
			best = p
		}
	}
	return best
}

func (c *Core) startHandover(to *peer) {
	if h := &c.primary.handover; h.to != to.Id && !h.final {
		h.to, h.deadline = to.Id, c.now.Add(catchUpForHandover)
	}
}

func (c *Core) failover(name string) *messages.Reply {
	if !c.serving() {
		return refuse(messages.Code_NO_PRIMARY, "%s", c.whyNoPrimary())
	}
	to := c.bestMirror(false)
	if name != "" {
		member, refusal := c.findMember(name)
		switch to = c.peer(member.GetId()); {
		case refusal != nil:
			return refusal
		case to == nil:
			return &messages.Reply{Target: c.cfg.Name}
		case to.Witness:
			return refuse(messages.Code_REFUSED, "%s is a witness, and holds no data", to.Name)
		case !to.Voter:
			return refuse(messages.Code_REFUSED, "%s is a replica, and has no vote: promote it first", to.Name)
		case to.failed():
			return refuse(messages.Code_REFUSED, "%s has failed", to.Name)
		case !c.couldLead(to):
			return refuse(messages.Code_REFUSED, "%s", c.troubleWith(to).reason)
		}
	}
	if to == nil {
		return refuse(messages.Code_REFUSED, "there is no live mirror to take over from %s", c.cfg.Name)
	}
	c.startHandover(to)
	return &messages.Reply{Target: to.Name}
}

func (c *Core) tendHandover() {
	h := &c.primary.handover
	if c.stalled() {
		c.leaveStalled()
		if c.primary == nil {
			return
		}
	} else if best := c.bestMirror(true); h.to == 0 && best != nil && best.beat.Priority > c.cfg.Priority && best.ready {
		pause := priorityPauseElections * c.cfg.Election
		if c.now.Sub(best.inSyncSince) >= pause && c.now.Sub(h.failedAt) >= pause {
			c.startHandover(best)
		}
	}
	if h.to == 0 {
		return
	}
	switch to := c.peer(h.to); {
	case to == nil || !c.couldLead(to) || !c.now.Before(h.deadline):
		c.raft.TransferLeader(c.cfg.ID) // Cancels the one under way.
		*h = handover{failedAt: c.now}
	case to.inSync && !h.final:
		h.final, h.deadline = true, c.now.Add(c.cfg.Timeout)
		c.raft.TransferLeader(to.Id)
	}
}

// leaveStalled gets a primary with a stalled disk out of the way, if there is
// anyone better to make way for. Where every disk is slow, as on shared storage,
// handing over at each sync would leave no time for writes.
func (c *Core) leaveStalled() {
	h, best := &c.primary.handover, c.bestMirror(false)
	if best == nil || (c.now.Sub(best.stalledAt) < stallMemoryTimeouts*c.cfg.Timeout && c.stalledFor() < stallMemoryTimeouts*c.cfg.Timeout/2) {
		return
	}
	if best.inSync && c.now.Sub(h.failedAt) > c.cfg.Election {
		c.startHandover(best)
	} else if !h.final {
		c.stepDown()
	}
}

func (c *Core) retire() {
	c.drainRaft()
	c.retiring, c.heartbeatNow, c.retireBy = true, true, c.now
	if c.primary == nil {
		return
	}
	if best := c.bestMirror(true); best != nil {
		c.startHandover(best)
		c.retireBy = c.now.Add(2 * c.cfg.Timeout)
	}
}

// finishLeaving tells the host when a node that is closing, or that has been
// removed, may go.
func (c *Core) finishLeaving() {
	if !c.retireBy.IsZero() && (c.servingPeer() != nil || !c.now.Before(c.retireBy)) {
		c.retireBy = time.Time{}
		c.out.Tell(rules.Host, new(messages.Retired))
	}
	// A removed node may be the only one to know that its removal is committed,
	// so it stays until a primary knows too. The pause lets the reply to the
	// removal pass through it.
	known := slices.ContainsFunc(c.peers, func(p *peer) bool {
		return p.beat.GetRole() == messages.Role_ROLE_PRIMARY && p.beat.Roster >= c.roster.Index
	})
	if !c.removedAt.IsZero() && known && c.now.Sub(c.removedAt) >= c.cfg.Timeout {
		c.halt(messages.Halt_STOP, "%s", c.removed())
	}
}
