package role

import (
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// choresEvery gathers keys that expire one after another into one entry.
	choresEvery = 50 * time.Millisecond
	// recheckWallClock bounds a wait for a wall-clock time, since that clock may be set.
	recheckWallClock = time.Second
)

// chores is when the primary has the applier expire keys, end leases, collect tombstones and trim histories.
// Going through the log makes every node do it at the same point.
type chores struct {
	meta *messages.StateMeta
	// inFlight is the proposal that does them. One at a time leaves room for writes.
	inFlight uint64
	last     time.Time
	// dropped is set if the last round never entered the log.
	dropped bool
}

// next returns when chores are due, or zero for not at all.
func (c *chores) next(cfg *Config) time.Time {
	var due time.Time
	if at := c.meta.GetNextExpiry(); at != 0 {
		due = time.Unix(0, int64(at))
	}
	if since := c.meta.GetOldestCollectable(); since != 0 {
		due = rules.Earliest(due, time.Unix(0, int64(since)).Add(cfg.TombstoneAge))
	}
	histories := c.meta.GetHistories()
	for _, at := range [...]uint64{histories.GetNextTrim(), messages.AgeDue(histories.GetOldest(), cfg.HistoryAge)} {
		if at != 0 {
			due = rules.Earliest(due, time.Unix(0, int64(at)))
		}
	}
	if c.meta.GetHasOrphans() || c.meta.MustLift() {
		due = time.Unix(0, 0)
	}
	if due.IsZero() || c.inFlight != 0 {
		return time.Time{}
	}
	// What the last round left overdue goes on at once.
	if pause := c.last.Add(choresEvery); (c.dropped || due.After(c.last)) && due.Before(pause) {
		return pause
	}
	return due
}
