package role

import "time"

const (
	// While there are leases, the primary looks at the time this often. A longer step means that
	// it was frozen, and counts only up to maxLeaseStep.
	leaseTick, maxLeaseStep = 100 * time.Millisecond, 250 * time.Millisecond
	// leaseChoresEvery gathers leases that end one after another into one entry.
	leaseChoresEvery = 10 * time.Millisecond
	// The time that is not in the log yet is lost with its primary. It is held to one part in
	// so many of the term, so that a run of failovers does not keep a dead holder's lease.
	unloggedShare = 4
)

// leaseTime is the time in which this primary would have taken a renewal. Each entry carries
// what has passed since the one before.
type leaseTime struct {
	countedAt       time.Time
	total, unlogged time.Duration
}

func (p *primary) countLeaseTime() {
	t := &p.leaseTime
	step := min(p.now.Sub(t.countedAt), maxLeaseStep)
	t.countedAt = p.now
	stalled := len(p.inFlight) > 0 && p.now.Sub(p.inFlight[0].since) > maxLeaseStep
	if p.chores.meta.GetLeases() != nil && !stalled && !p.news.Paused && p.news.Copies >= p.cfg.MinCopies {
		t.total, t.unlogged = t.total+step, t.unlogged+step
	}
}

// leasesDue returns when leases need chores, or zero for not at all.
func (p *primary) leasesDue() time.Time {
	clock, t := p.chores.meta.GetLeases(), &p.leaseTime
	if clock == nil || p.chores.inFlight != 0 {
		return time.Time{}
	}
	wait := min(time.Duration(clock.Next-min(clock.Next, clock.Now)), max(leaseTick, t.total/unloggedShare)) - t.unlogged
	if wait > 0 {
		wait = max(wait, leaseChoresEvery) // The count may be standing still.
	}
	if clock.EvictFrom != 0 {
		wait = 0
	}
	if pause := p.chores.last.Add(leaseChoresEvery); pause.After(t.countedAt.Add(wait)) {
		return pause
	}
	return t.countedAt.Add(wait)
}
