package election

import (
	"math"
	"time"
)

const (
	minPaceBytesPerSecond = 32 << 10
	// pinnedLogSeconds is how long the room left in a pinned log is made to last.
	// The pace falls as the room does, so the room is hardly ever used up.
	pinnedLogSeconds = 10
)

// pace slows writes when that is the only way for a member to catch up.
type pace struct {
	// In bytes a second, and 0 for no limit: for the sake of a voter that gains
	// no ground, and of the log that a snapshot's receiver will need.
	forVoter, forSnapshot uint64

	windowStart time.Time
	windowBytes uint64
}

func (p *pace) bytesPerSecond() uint64 {
	if p.forVoter == 0 || p.forSnapshot == 0 {
		return max(p.forVoter, p.forSnapshot)
	}
	return min(p.forVoter, p.forSnapshot)
}

// maxPinnedLogBytes is how large the log may grow for followers that still need it.
func (c *Core) maxPinnedLogBytes() int64 { return max(4*c.cfg.LogBytes, c.cfg.LogBytes+64<<20) }

// neededByFollowers is how far the log can be trimmed without sending a live
// follower to a snapshot, or to yet another one.
func (c *Core) neededByFollowers() uint64 {
	through := uint64(math.MaxUint64)
	if c.primary == nil || c.disk.usage.GetBytes() > c.maxPinnedLogBytes() {
		return through
	}
	for _, p := range c.peers {
		if from := max(p.match, p.seeding.from); c.responsive(p) && from >= c.log.base() {
			through = min(through, from)
		}
	}
	return through
}

func (c *Core) adjustPace() {
	pace := &c.primary.pace
	pace.forSnapshot = 0
	room := c.maxPinnedLogBytes() - c.disk.usage.GetBytes()
	for _, p := range c.peers {
		if p.seeding.from != 0 && c.responsive(p) && room < (c.maxPinnedLogBytes()-c.cfg.LogBytes)/2 {
			pace.forSnapshot = uint64(max(room/pinnedLogSeconds, minPaceBytesPerSecond))
		}
	}

	window := c.now.Sub(pace.windowStart)
	if window < 2*c.cfg.Timeout || !c.serving() {
		return
	}
	var chasing, losing bool
	for _, p := range c.peers {
		var lacked uint64
		if p.WantsVote && !p.Witness && !p.inSync && c.responsive(p) && p.lag.advanced {
			lacked = c.lackedWrites(p, c.now)
			chasing = true
			losing = losing || (p.lag.windowWrites > 0 && lacked > p.lag.windowWrites/10*9)
		}
		p.lag.advanced, p.lag.windowWrites = false, lacked
	}
	if !chasing {
		pace.forVoter = 0
	} else if losing {
		pace.forVoter = max(uint64(float64(pace.windowBytes)/window.Seconds()/2), minPaceBytesPerSecond)
	}
	pace.windowStart, pace.windowBytes = c.now, 0
}
