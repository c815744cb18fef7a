package election

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxWaitingResponses bounds what piles up behind a stalled disk.
const maxWaitingResponses = 4096

type hardState struct{ term, vote, commit uint64 }

// disk tracks the log writer. One write is in its hands at a time while the next
// gathers here, so a slow sync makes for a larger write.
type disk struct {
	hard          hardState
	current, next logWrite
	busy          bool
	// busySince is when the current write began, or the last one if idle.
	busySince    time.Time
	syncedCommit uint64
	usage        *messages.LogSynced
}

type logWrite struct {
	// needed is false while there is nothing that must reach the disk.
	needed       bool
	restartAfter *messages.EntryID
	entries      []*messages.Entry
	commit       uint64
	// responses may be sent only once this write is synced.
	responses []*raftpb.Message
}

func (d *disk) start(now time.Time, s Stored) {
	applied := s.Meta.GetApplied()
	d.hard = hardState{s.Hard.GetTerm(), s.Hard.GetVote(), s.Hard.GetCommit()}
	// The commit index is stored lazily, and a snapshot is installed before the
	// term that came with it is stored.
	d.hard.commit = min(max(d.hard.commit, applied.GetIndex()), s.Last)
	if d.hard.term < applied.GetTerm() {
		d.hard.term, d.hard.vote = applied.GetTerm(), 0
	}
	d.syncedCommit, d.busySince = d.hard.commit, now
	// The first write measures the log and the free space.
	d.next.needed = true
}

func (d *disk) swamped() bool {
	return len(d.current.responses)+len(d.next.responses) > maxWaitingResponses
}

// stalledFor is how long the disk has kept a write waiting. The state counts a
// tenth as much as the log, since a busy Pebble pauses writes to flush.
func (c *Core) stalledFor() (stall time.Duration) {
	if c.disk.busy {
		stall = c.now.Sub(c.disk.busySince)
	}
	if len(c.applier.current) > 0 {
		stall = max(stall, c.now.Sub(c.applier.busySince)/10)
	}
	return stall
}

func (c *Core) stalled() bool { return c.stalledFor() >= c.cfg.Timeout }

// queueLogWrite takes raft's MsgStorageAppend.
func (c *Core) queueLogWrite(m *raftpb.Message) {
	d, next := &c.disk, &c.disk.next
	if m.Term != nil {
		next.needed = next.needed || m.GetTerm() != d.hard.term || m.GetVote() != d.hard.vote
		d.hard = hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}
	}
	if m.Snapshot != nil {
		next.needed, next.restartAfter, next.entries = true, c.acceptSnapshot(), nil
	}
	if len(m.Entries) > 0 {
		c.log.append(m.Entries)
		entries := fromRaftEntries(m.Entries)
		kept := len(next.entries)
		for kept > 0 && next.entries[kept-1].Index >= entries[0].Index {
			kept--
		}
		next.needed, next.entries = true, append(next.entries[:kept], entries...)
		if c.primary != nil {
			c.primary.appended(entries)
		}
	}
	switch {
	case next.needed:
		next.responses = append(next.responses, m.Responses...)
	case d.busy:
		d.current.responses = append(d.current.responses, m.Responses...)
	default:
		c.deliver(m.Responses)
	}
}

func (c *Core) startLogWrite() {
	d := &c.disk
	// An idle node writes now and then, to learn of a dead disk before a write
	// depends on it. The log restarts after a snapshot only once that is installed.
	idle := c.now.Sub(d.busySince) >= 2*c.cfg.Timeout
	if d.busy || c.applier.install != nil || (!d.next.needed && !idle) {
		return
	}
	d.current, d.next = d.next, logWrite{}
	d.current.commit = d.hard.commit
	d.busy, d.busySince = true, c.now
	c.out.Tell(rules.LogWriter, &messages.LogWrite{
		RestartAfter: d.current.restartAfter, Entries: d.current.entries,
		Hard: &messages.HardState{Term: d.hard.term, Vote: d.hard.vote, Commit: d.hard.commit},
	})
}

func (c *Core) logSynced(usage *messages.LogSynced) {
	d := &c.disk
	done := d.current
	d.current, d.busy, d.syncedCommit, d.usage = logWrite{}, false, done.commit, usage
	synced := c.log.last
	if len(d.next.entries) > 0 {
		synced = d.next.entries[0].Index - 1
	}
	c.log.evict(synced)
	c.deliver(done.responses)
}

// trimLog keeps the log within its bound. The state is not synced as it is
// applied, so the log may only lose what the state has on disk.
func (c *Core) trimLog() {
	a := &c.applier
	through := min(c.disk.usage.GetExcess(), c.applied(), c.neededByFollowers())
	if through <= c.log.base() || a.install != nil {
		return
	}
	if a.synced < through && !a.syncAsked && c.now.Sub(a.syncAskedAt) >= c.cfg.Heartbeat/10 {
		a.syncAsked, a.syncAskedAt = true, c.now
		c.out.Tell(rules.Applier, &messages.SyncState{Through: through})
	}
	if through = min(through, a.synced); through > c.log.base() {
		c.log.trim(through)
		c.out.Tell(rules.LogWriter, &messages.TrimLog{Through: through})
	}
}
