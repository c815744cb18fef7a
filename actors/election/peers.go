package election

import (
	"cmp"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// peer is what this node knows of another member.
type peer struct {
	*messages.Member
	// address is the freshest known, which the roster's may not yet be.
	address string

	// beat is its latest heartbeat, heard at heardAt; nil if there was none.
	beat    *messages.Heartbeat
	heardAt time.Time
	// silentSince is heardAt, less any time for which this node was not listening.
	silentSince time.Time
	// gone and dead are the transport's and gossip's word, until the next heartbeat.
	gone, dead bool
	// gossip is gossip's latest news of it, or nil.
	gossip *messages.PeerNews

	suspected bool
	// failedAt is zero unless the peer has failed.
	failedAt time.Time

	// stalledAt is when it last said that its disk had stalled.
	stalledAt time.Time
	// yieldedAt is when this node last put off its own campaign for the peer's.
	yieldedAt time.Time
	// voteRequest is this node's latest request for its vote, until it answers.
	voteRequest *messages.Raft

	follower
}

func (p *peer) failed() bool { return !p.failedAt.IsZero() }

// responsive reports whether the peer can be expected to answer this node's appends.
func (c *Core) responsive(p *peer) bool {
	return !p.suspected && !p.beat.GetDiskStalled() && !slices.Contains(p.beat.GetSuspects(), c.cfg.ID)
}

func (c *Core) peer(id uint64) *peer {
	for _, p := range c.peers {
		if p.Id == id {
			return p
		}
	}
	return nil
}

// namesOf returns the names of the peers that fit.
func (c *Core) namesOf(fits func(*peer) bool) []string {
	var names []string
	for _, p := range c.peers {
		if fits(p) {
			names = append(names, p.Name)
		}
	}
	return names
}

// adoptRoster takes a committed membership, if it is the latest so far.
func (c *Core) adoptRoster(roster *messages.Membership) {
	if roster.GetIndex() <= c.roster.GetIndex() {
		return
	}
	starting := c.roster == nil
	c.roster, c.heartbeatNow = roster, true
	c.learnLevel(roster.Level)
	c.out.Tell(rules.Host, roster)

	var peers []*peer
	for _, m := range roster.Members {
		if m.Id == c.cfg.ID {
			c.self = m
			continue
		}
		p := c.peer(m.Id)
		if p == nil {
			p = &peer{address: m.Address, silentSince: c.now}
			if starting {
				p.address = cmp.Or(c.cfg.Founders[m.Name], m.Address)
			}
		} else if p.suspected && p.Address != m.Address {
			p.address = m.Address
		}
		p.Member = m
		peers = append(peers, p)
	}
	for _, p := range c.peers {
		if !slices.Contains(peers, p) {
			c.cancelSeeding(p)
		}
	}
	c.peers = peers
	// An application that was long on its way can list a node again.
	if Listed(roster, c.cfg.ID) != nil {
		c.removedAt = time.Time{}
	} else if c.removedAt.IsZero() {
		c.removedAt = c.now
	}
}

// judgePeers brings each peer's state up to the present.
func (c *Core) judgePeers() {
	for _, p := range c.peers {
		silence := c.now.Sub(p.silentSince)
		suspected := p.gone || p.dead || silence >= c.cfg.Timeout
		if suspected != p.suspected {
			p.suspected, c.heartbeatNow = suspected, true
		}
		if failed := p.dead || silence >= 3*c.cfg.Timeout; !failed {
			p.failedAt = time.Time{}
		} else if !p.failed() {
			p.failedAt = c.now
		}
	}
}

func (c *Core) hearNews(news *messages.PeerNews) {
	about := c.peer(news.Peer.Id)
	switch news.Kind {
	case messages.PeerNews_UNTRUSTED:
		c.notices.untrusted(c.now, news)
		c.vacate(news.Peer.Address)
	case messages.PeerNews_REFUSED:
		c.vacate(news.Peer.Address)
	case messages.PeerNews_DROPPED:
		if about != nil {
			c.raft.ReportUnreachable(about.Id)
		}
	case messages.PeerNews_GOSSIP_ALIVE:
		if about == nil {
			return
		}
		if about.gossip = news; about.suspected {
			about.address = news.Peer.Address
		}
	case messages.PeerNews_GOSSIP_DEAD:
		if about == nil || about.address != news.Peer.Address {
			return
		}
		// Gossip is slow to take a verdict back; a fresh heartbeat outranks it.
		if about.gossip = news; c.now.Sub(about.silentSince) > 2*c.cfg.Heartbeat {
			about.dead = true
		}
	}
}

// deathReportHeartbeats is twice as long as gossip takes to report a death.
const deathReportHeartbeats = 20

// silenceOf says why a peer's heartbeats do not arrive. Gossip asks the other
// members to probe it, so a node in a minority has no verdict: the rest may be serving.
func (c *Core) silenceOf(p *peer) messages.Silence {
	switch {
	case !p.suspected || p.gossip == nil || !c.hearsMajority():
		return messages.Silence_SILENCE_NONE
	case p.gossip.Kind == messages.PeerNews_GOSSIP_DEAD:
		return messages.Silence_SILENCE_DEAD
	case c.now.Sub(p.silentSince) >= deathReportHeartbeats*c.cfg.Heartbeat:
		return messages.Silence_SILENCE_CUT_OFF
	}
	return messages.Silence_SILENCE_NONE
}

func (c *Core) hearsMajority() bool {
	heard := Voters(c.roster)
	for _, p := range c.peers {
		if p.suspected && p.Voter {
			heard--
		}
	}
	return heard >= majority(c.roster)
}

// vacate suspects the members that were thought to be at an address.
func (c *Core) vacate(address string) {
	for _, p := range c.peers {
		p.gone = p.gone || p.address == address
	}
}
