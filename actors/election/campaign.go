package election

import (
	"cmp"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const firstCampaignRetry = 5 * time.Millisecond

// campaign is when a mirror that knows no primary asks for pre-votes. Asking
// early is harmless: it wins only if a majority has forgotten the primary too.
type campaign struct {
	// next is zero while there is no reason to ask.
	next    time.Time
	retries rules.Backoff
	// notBefore gives a vote that is under way time to end.
	notBefore time.Time
}

// mayStand reports whether this node could serve if it won. A witness never
// may: its stripped entries look like no-ops, so it would erase the site's writes.
func (c *Core) mayStand() bool {
	return !c.cfg.Witness && c.self.Voter && c.agreed != nil && c.removedAt.IsZero() && !c.retiring && !c.stalled()
}

// disclaims reports whether the peer says that it is no longer this term's primary.
func (c *Core) disclaims(p *peer) bool {
	return p.beat.GetTerm() >= c.term && p.beat.GetRole() != messages.Role_ROLE_PRIMARY && !p.beat.GetCandidate()
}

func (c *Core) forgetLostPrimary() {
	if c.lead == raft.None || c.primary != nil {
		return
	}
	if lead := c.peer(c.lead); lead == nil || lead.suspected || c.disclaims(lead) {
		_ = c.raft.ForgetLeader() // It cannot fail.
		c.drainRaft()
	}
}

func (c *Core) seekPrimary() {
	c.forgetLostPrimary()
	c.commitRoster()
	next := &c.campaign.next
	switch {
	case c.lead != raft.None:
		c.campaign = campaign{}
		return
	case !c.mayStand():
		*next = time.Time{}
		return
	case next.IsZero():
		*next = c.now.Add(time.Duration(len(c.namesOf(c.precedes))) * c.stagger())
		c.campaign.retries = rules.Backoff{First: firstCampaignRetry, Longest: c.cfg.Heartbeat}
	}
	if next.Before(c.campaign.notBefore) {
		*next = c.campaign.notBefore
	}
	if c.now.Before(*next) {
		return
	}
	_ = c.raft.Campaign() // It cannot fail.
	*next = c.now.Add(c.campaign.retries.Next())
}

func (c *Core) stagger() time.Duration { return c.cfg.Heartbeat / 5 }

// precedes reports whether a peer should ask for votes before this node.
func (c *Core) precedes(p *peer) bool {
	return isDataVoter(p.Member) && !p.suspected && !p.beat.GetDiskStalled() && !p.beat.GetRetiring() &&
		cmp.Or(cmp.Compare(c.cfg.Priority, p.beat.GetPriority()), cmp.Compare(p.Name, c.cfg.Name)) < 0
}

// awaitVotes follows a request for real votes. If they split, the candidates
// must not try again together.
func (c *Core) awaitVotes() {
	c.campaign.notBefore = c.now.Add(c.cfg.Election + time.Duration(c.jitter.Int64N(int64(c.cfg.Election))))
}

// repeatVoteRequest asks again for a vote that has had no answer. Raft asks once,
// so a voter that was starting or cut off just then would leave a split vote
// undecided until the election timeout.
func (c *Core) repeatVoteRequest(p *peer) {
	if c.state == raft.StateCandidate && p.voteRequest.GetTerm() == c.term {
		c.transmit(p, p.voteRequest)
	}
}

// weighCandidate answers a request for a vote or a pre-vote, and keeps out of the
// way of a candidate that may win.
func (c *Core) weighCandidate(from *peer, m *messages.Raft) {
	if c.disk.swamped() {
		return
	}
	c.drainRaft()
	c.judgePeers()
	c.forgetLostPrimary()
	repeated := m.Term == c.term && c.raft.BasicStatus().GetVote() == from.Id
	c.step(toRaft(from.Id, c.cfg.ID, m))

	var pause time.Duration
	logs := compareLogs(&messages.EntryID{Index: m.Index, Term: m.LogTerm}, c.log.lastID())
	switch status := c.raft.BasicStatus(); {
	case repeated:
		// A candidate that cannot hear the answer must not hold this node back again.
	case raftpb.MessageType(m.Type) == raftpb.MsgVote && status.GetVote() == from.Id:
		pause = c.cfg.Timeout
	case status.Lead == raft.None && m.Term > c.term && !c.yieldedLately(from) && (logs > 0 || (logs == 0 && c.precedes(from))):
		pause, from.yieldedAt = c.stagger(), c.now
	}
	if until := c.now.Add(pause); until.After(c.campaign.notBefore) {
		c.campaign.notBefore = until
	}
}

// yieldedLately keeps a mirror that asks again and again, and cannot hear the
// answers, from holding back one that could win.
func (c *Core) yieldedLately(to *peer) bool { return c.now.Sub(to.yieldedAt) < c.cfg.Timeout }
