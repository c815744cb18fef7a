package election

import (
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	warningLagWrites  = 100
	criticalLagWrites = 1000
	slowLag           = time.Second
	slowFor           = 5 * time.Second
)

// lag is what a primary remembers of a data follower's delay.
type lag struct {
	// took is how long the entry at arrived needed to get there.
	arrived uint64
	took    time.Duration
	// slowSince is zero unless the follower is more than slowLag behind.
	slowSince time.Time

	// Whether the follower has moved, and where it was, in the pace's window.
	advanced     bool
	windowWrites uint64
}

func (l *lag) noteArrival(synced *timeline, match uint64, now time.Time) {
	if match > l.arrived {
		l.arrived, l.took = match, synced.oldestAfter(match-1, now)
	}
}

// heldWrites counts the site's writes that a data follower has.
func (c *Core) heldWrites(p *peer) (writes uint64, known bool) {
	if pri := c.primary; pri.synced.covers(p.match) {
		return pri.writesBefore + pri.synced.writesThrough(p.match), true
	}
	return p.beat.GetWrites(), p.beat != nil
}

// lackedWrites counts the writes that were due by a time and that the follower lacks.
func (c *Core) lackedWrites(p *peer, dueBy time.Time) uint64 {
	held, _ := c.heldWrites(p)
	due := c.primary.writesBefore + c.primary.synced.writesDueBy(dueBy)
	return due - min(due, held)
}

// livenessOf is a peer's state as far as its heartbeats tell.
func livenessOf(p *peer) messages.MemberState {
	switch {
	case p.failed():
		return messages.MemberState_STATE_FAILED
	case p.suspected:
		return messages.MemberState_STATE_SUSPECTED
	case p.beat == nil:
		return messages.MemberState_STATE_RECOVERING
	default:
		return messages.MemberState_STATE_ACTIVE
	}
}

// standings is a serving primary's account of each follower.
func (c *Core) standings() []*messages.Standing {
	standings := make([]*messages.Standing, len(c.peers))
	for i, p := range c.peers {
		s := &messages.Standing{Id: p.Id, State: livenessOf(p), Seeding: p.seeding.progress}
		if !p.Witness {
			c.measureLag(p, s)
		}
		if !p.suspected && !p.inSync && (p.recovering || !c.owed(p).covers(p.match) || s.GetLagWrites() > c.cfg.CatchUpWrites) {
			s.State = messages.MemberState_STATE_RECOVERING
		}
		standings[i] = s
	}
	return standings
}

func (c *Core) measureLag(p *peer, s *messages.Standing) {
	synced := &c.primary.synced
	_, known := c.heldWrites(p)
	lacked := c.lackedWrites(p, c.now)
	if known {
		s.LagWrites = &lacked
	}
	age := synced.oldestAfter(p.match, c.now)
	switch {
	case !synced.covers(p.match):
		// It lacks entries from before the timeline, whose age is not known.
	case lacked > 0:
		s.LagMs = new(uint64(age.Milliseconds()))
	default:
		s.LagMs = new(uint64(p.lag.took.Milliseconds()))
	}

	if age <= slowLag || lacked == 0 {
		p.lag.slowSince = time.Time{}
	} else if p.lag.slowSince.IsZero() {
		p.lag.slowSince = c.now
	}
	overdue := c.lackedWrites(p, c.now.Add(-c.cfg.Timeout))
	switch {
	case !known || p.inSync:
	case overdue > criticalLagWrites:
		s.Alert = messages.Alert_ALERT_CRITICAL
	case overdue > warningLagWrites:
		s.Alert = messages.Alert_ALERT_WARNING
	case !p.lag.slowSince.IsZero() && c.now.Sub(p.lag.slowSince) >= slowFor:
		s.Alert = messages.Alert_ALERT_SLOW
	}
}
