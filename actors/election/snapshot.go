package election

import (
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// seeding is a primary's record of a follower that needed a snapshot.
type seeding struct {
	// id and progress are set while the host streams it.
	id       uint64
	progress *messages.Seeding
	// from is where the follower will need the log, until it is in sync.
	from uint64
	// retryAt is when raft may try again after a failure.
	retryAt time.Time
}

// seed takes raft's word that a follower needs entries that the log has lost.
func (c *Core) seed(to *peer) {
	if to.Witness {
		// Membership is all the state that a witness has. What is applied is
		// committed, so the gate has no say.
		to.held = heldAppend{}
		c.transmit(to, &messages.Raft{Type: int32(raftpb.MsgSnap), Term: c.term, Snapshot: c.applier.meta.Applied, Membership: c.agreed})
		c.raft.ReportSnapshot(to.Id, raft.SnapshotFinish)
		return
	}
	if to.seeding.id != 0 {
		return
	}
	c.snapshots++
	to.seeding = seeding{id: c.snapshots, progress: new(messages.Seeding), from: c.applied()}
	c.out.Tell(rules.Host, &messages.SendSnapshot{Id: c.snapshots, To: &messages.Peer{Id: to.Id, Address: to.address}, Term: c.term})
}

func (c *Core) snapshotProgressed(m *messages.SnapshotProgress) {
	for _, p := range c.peers {
		if p.seeding.id != m.Id {
			continue
		}
		switch m.Stage {
		case messages.SnapshotProgress_SENDING:
			p.seeding.progress = m.Seeding
		case messages.SnapshotProgress_DELIVERED:
			p.seeding = seeding{from: p.seeding.from}
			c.raft.ReportSnapshot(p.Id, raft.SnapshotFinish)
		case messages.SnapshotProgress_FAILED:
			p.seeding = seeding{retryAt: c.now.Add(c.cfg.Timeout)}
		}
	}
}

func (c *Core) tendSeeding() {
	for _, p := range c.peers {
		switch s := &p.seeding; {
		case s.id != 0 && p.failed():
			c.cancelSeeding(p)
			c.raft.ReportSnapshot(p.Id, raft.SnapshotFailure)
		case !s.retryAt.IsZero() && !c.now.Before(s.retryAt):
			*s = seeding{}
			c.raft.ReportSnapshot(p.Id, raft.SnapshotFailure)
		case s.id == 0 && p.inSync:
			s.from = 0
		}
	}
}

func (c *Core) cancelSeeding(p *peer) {
	if p.seeding.id != 0 {
		c.out.Tell(rules.Host, &messages.CancelSnapshot{Id: p.seeding.id})
	}
	p.seeding = seeding{}
}

func (c *Core) snapshotStaged(m *messages.SnapshotStaged) {
	if c.peer(m.Offer.From) == nil || !c.offerSnapshot(m.Offer.From, m.Offer.Term, &messages.Install{Stage: m.Stage, Meta: m.Meta}) {
		c.out.Tell(rules.Applier, &messages.DiscardStage{Stage: m.Stage})
	}
}

// offerSnapshot reports whether raft takes a snapshot. It does not if the sender
// has been deposed, or if the log has got that far meanwhile.
func (c *Core) offerSnapshot(from, term uint64, install *messages.Install) bool {
	a := &c.applier
	c.learnLevel(install.Meta.Membership.GetLevel())
	if a.install != nil || !c.mayStore() {
		return false
	}
	a.offered = install
	c.step(&raftpb.Message{
		Type: raftpb.MsgSnap.Enum(), From: &from, To: &c.cfg.ID, Term: &term,
		Snapshot: toRaftSnapshot(install.Meta.Applied, install.Meta.Membership),
	})
	c.drainRaft()
	a.offered = nil
	return a.install != nil
}

// acceptSnapshot follows raft's taking of the snapshot on offer, and returns the
// entry that it ends with.
func (c *Core) acceptSnapshot() *messages.EntryID {
	c.applier.install = c.applier.offered
	meta := c.applier.install.Meta
	c.log.restartAfter(meta.Applied)
	c.agreed = meta.Membership
	c.adoptRoster(meta.Membership)
	return meta.Applied
}
