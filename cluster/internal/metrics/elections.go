package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const keptElections = 16

// Election is a primary that this node saw take office.
type Election struct {
	Term    uint64
	Primary string
	At      time.Time
	// GapMillis runs from the last sign of life of the primary before; nil for the first.
	GapMillis *uint64
}

// electionHistory has the latest elections, newest first.
type electionHistory struct {
	mu           sync.Mutex
	latest       []Election
	primaryHeard time.Time
}

// observe reports whether it has found a new election.
func (h *electionHistory) observe(now time.Time, report *messages.Report) bool {
	if report.Primary == "" {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	isNew := len(h.latest) == 0 || h.latest[0].Term != report.Term
	if isNew {
		election := Election{Term: report.Term, Primary: report.Primary, At: now.UTC()}
		if !h.primaryHeard.IsZero() {
			election.GapMillis = new(uint64(max(0, now.Sub(h.primaryHeard).Milliseconds())))
		}
		h.latest = slices.Insert(h.latest[:min(len(h.latest), keptElections-1)], 0, election)
	}
	for _, row := range report.Members {
		if row.Role == messages.Role_ROLE_PRIMARY {
			h.primaryHeard = time.Unix(0, row.LastHeard)
		}
	}
	return isNew
}

// Elections returns the latest that this node has seen, newest first.
func (m *Metrics) Elections() []Election {
	m.history.mu.Lock()
	defer m.history.mu.Unlock()
	return slices.Clone(m.history.latest)
}
