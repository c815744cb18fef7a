package election

import (
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// applier tracks the actor of that name, which has one job at a time.
type applier struct {
	meta *messages.StateMeta
	// current and queue hold raft's MsgStorageApply.
	current, queue []*raftpb.Message
	changes        []*messages.Entry
	busySince      time.Time

	// offered is a snapshot that raft is considering, and install one that it took.
	offered, install *messages.Install
	installing       bool

	// synced is how far the state is known to be on disk.
	synced      uint64
	syncAsked   bool
	syncAskedAt time.Time
}

func (c *Core) applied() uint64 { return c.applier.meta.GetApplied().GetIndex() }

// applierSwamped reports whether a log's worth of entries waits to be applied.
// Taking more would grow the log without bound; refusing slows the primary.
func (c *Core) applierSwamped() bool {
	return c.disk.usage.GetExcess() > c.applied() && c.disk.hard.commit > c.applied() && c.applier.install == nil
}

func (c *Core) startApply() {
	a := &c.applier
	if len(a.current) > 0 || a.installing {
		return
	}
	if len(a.queue) == 0 {
		if a.install != nil {
			a.installing = true
			c.out.Tell(rules.Applier, a.install)
		}
		return
	}
	apply := new(messages.Apply)
	var changes []*messages.Entry
	for _, m := range a.queue {
		apply.Entries = append(apply.Entries, fromRaftEntries(m.Entries)...)
	}
	for _, e := range apply.Entries {
		if e.ChangesMembership {
			changes = append(changes, e)
			_, apply.Membership = decodeChange(e)
		}
	}
	// A node that forgot in a crash that a change was committed could wait for
	// ever for the vote of a member that has left since.
	if apply.Membership.GetIndex() > c.disk.syncedCommit && a.install == nil {
		c.disk.next.needed = c.disk.next.needed || c.disk.current.commit < apply.Membership.Index
		return
	}
	a.current, a.queue, a.changes, a.busySince = a.queue, nil, changes, c.now
	c.out.Tell(rules.Applier, apply)
}

func (c *Core) entriesApplied(m *messages.Applied) {
	a := &c.applier
	a.meta = m.Meta
	if a.installing {
		a.install, a.installing, a.synced = nil, false, c.applied()
		return
	}
	c.drainRaft()
	for _, e := range a.changes {
		// A snapshot taken in meanwhile has already brought a later roster.
		if change, roster := decodeChange(e); roster.Index > c.agreed.GetIndex() {
			c.agreed = roster
			c.adoptRoster(roster)
			c.raft.ApplyConfChange(change)
		}
	}
	for _, done := range a.current {
		c.deliver(done.Responses)
	}
	a.current, a.changes = nil, nil
	if c.primary != nil {
		c.primaryApplied(m)
	}
}
