package election

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// primary is the state of one reign.
type primary struct {
	// lameDuck is set if the log that it was elected with takes its own vote away.
	lameDuck bool
	// first is the reign's first entry. Until that is applied, the state may
	// lack writes that an earlier primary acknowledged.
	first   uint64
	serving bool

	// synced has each of the reign's entries, and when this node's disk had it.
	synced timeline
	match  uint64
	// proposed holds the write counts of proposals that raft has yet to hand back.
	proposed []uint64
	// writesBefore counts the writes of earlier reigns.
	writesBefore uint64

	gate     gate
	pace     pace
	handover handover
	change   change

	// results wait for the role actor, which last heard of the copies in held.
	results []*messages.ProposalResult
	held    []uint64
}

// follower is what a primary knows of a peer's log. It lasts one reign.
type follower struct {
	match uint64
	// inSync peers are responsive, and lack nothing older than the timeout.
	inSync      bool
	inSyncSince time.Time
	// recovering peers are new or back, and have not been in sync since.
	recovering bool
	// ready peers would be of use if another node failed now.
	ready bool

	// held is what waits at the gate, for a witness.
	held    heldAppend
	seeding seeding
	lag     lag
}

// restarted makes a peer prove again that it keeps up.
func (f *follower) restarted() { f.inSync, f.ready, f.recovering = false, false, true }

func (c *Core) serving() bool { return c.primary != nil && c.primary.serving }

func (c *Core) beginReign(first uint64) {
	c.primary = &primary{first: first, lameDuck: c.losesVoteBefore(first)}
	c.campaign = campaign{}
	c.judgePeers()
	for _, p := range c.peers {
		// A new primary starts from what it already suspects, so that it need
		// not wait out another timeout for the node that it replaces.
		inSync := c.responsive(p)
		p.follower = follower{inSync: inSync, inSyncSince: c.now, recovering: !inSync}
	}
	// Tells the witness who won, since appends to it may wait at the gate.
	c.raft.Tick()
}

func (c *Core) endReign() {
	for _, p := range c.peers {
		c.cancelSeeding(p)
		p.follower = follower{}
	}
	if call := c.primary.change.call; call != nil {
		c.answer(call, refuse(messages.Code_UNKNOWN_OUTCOME, "%s stopped being primary before the change was committed", c.cfg.Name))
	}
	c.primary = nil
}

// govern does a primary's periodic work.
func (c *Core) govern(beat bool) {
	reachable := 1
	for _, p := range c.peers {
		if p.Voter && !p.suspected {
			reachable++
		}
	}
	if reachable < majority(c.agreed) {
		c.stepDown()
		return
	}
	if beat {
		c.raft.Tick()
		if c.drainRaft(); c.primary == nil {
			return // Raft's own check of the quorum failed.
		}
	}
	c.trackFollowers()
	c.judgeGate()
	c.tendMembership()
	if beat {
		c.tendSeeding()
		c.adjustPace()
	}
	c.tendHandover()
}

func (c *Core) trackFollowers() {
	pri := c.primary
	c.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id == c.cfg.ID {
			pri.match = progress.Match
		} else if p := c.peer(id); p != nil {
			p.lag.advanced = p.lag.advanced || progress.Match > p.match
			p.match = progress.Match
		}
	})
	pri.synced.reach(pri.match, c.now)

	dataFloor, witnessFloor := pri.match, pri.gate.limit
	for _, p := range c.peers {
		c.judgeSync(p)
		if p.Witness {
			witnessFloor = min(witnessFloor, p.match)
		} else {
			p.lag.noteArrival(&pri.synced, p.match, c.now)
			dataFloor = min(dataFloor, p.match)
		}
	}
	pri.synced.forget(dataFloor)
	pri.gate.released.forget(witnessFloor)
}

// owed returns what the peer should have, and since when.
func (c *Core) owed(p *peer) *timeline {
	if p.Witness {
		return &c.primary.gate.released
	}
	return &c.primary.synced
}

func (c *Core) judgeSync(p *peer) {
	owed := c.owed(p)
	age := owed.oldestAfter(p.match, c.now)
	switch {
	case !c.responsive(p):
		p.inSync, p.recovering = false, p.recovering || p.suspected
	case p.inSync:
		p.inSync = age < c.cfg.Timeout
	case owed.covers(p.match) && age < c.cfg.Timeout/2:
		// The way back in is narrower than the way out, against flapping.
		p.inSync, p.inSyncSince, p.recovering = true, c.now, false
	}
	// Ready holds until the peer falls out of sync, so that a probe does not
	// fail each time another member's absence moves the barrier.
	p.ready = p.inSync && (p.ready || (c.serving() && p.match >= c.primary.barrier() && !c.awaitsVote(p.Member)))
}

// barrier is the entry that a voter must have synced to be sure of taking part
// in a failover: it is of this term, and covers the open gate and the last
// change of membership.
func (p *primary) barrier() uint64 { return max(p.first, p.gate.exposedThrough, p.change.sealedAt) }

func (c *Core) propose(m *messages.Propose) {
	c.drainRaft()
	if !c.serving() || m.Term != c.term || c.raft.Propose(m.Data) != nil {
		c.out.Tell(rules.Role, &messages.ProposalDropped{Term: m.Term, Id: m.Id})
		return
	}
	c.primary.proposed = append(c.primary.proposed, m.Writes)
	c.primary.pace.windowBytes += uint64(len(m.Data))
}

// appended takes the entries that raft has added to the log.
func (p *primary) appended(entries []*messages.Entry) {
	for _, e := range entries {
		if e.Index < p.first {
			continue
		}
		var writes uint64
		if len(e.Data) > 0 && !e.ChangesMembership {
			writes, p.proposed = p.proposed[0], p.proposed[1:]
		}
		p.synced.add(e.Index, writes)
	}
}

func (c *Core) primaryApplied(m *messages.Applied) {
	pri := c.primary
	if !pri.serving {
		// From here on the roster is the agreed one, with a peer for each member.
		pri.serving, pri.writesBefore = c.applied() >= pri.first && c.roster.Index == c.agreed.Index, m.Meta.Writes
		return
	}
	pri.results = append(pri.results, m.Results...)
}

// reportProgress tells the role actor of new results, and of new copies of
// results that it already has.
func (c *Core) reportProgress() {
	pri := c.primary
	var buffer [rules.MaxVoters]uint64
	held := append(buffer[:0], pri.match)
	for _, p := range c.peers {
		if isDataVoter(p.Member) {
			held = append(held, p.match)
		}
	}
	moreCopies := len(held) != len(pri.held)
	for i, before := range pri.held {
		moreCopies = moreCopies || (before < c.applied() && held[i] > before)
	}
	if len(pri.results) == 0 && !moreCopies {
		return
	}
	pri.held = slices.Clone(held)
	c.out.Tell(rules.Role, &messages.Progress{Term: c.term, Results: pri.results, Held: pri.held, Meta: c.applier.meta})
	pri.results = nil
}
