package election_test

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// disk stands in for a node's log writer, applier and directory.
type disk struct {
	roster  *messages.Membership
	hard    *messages.HardState
	base    *messages.EntryID
	entries []*messages.Entry
	// A crash takes state back to synced.
	state, synced state
	staged        map[*messages.StateMeta][]uint64

	// maxEntries bounds the log; 0 does not.
	maxEntries uint64
	syncTakes  time.Duration
	applyTakes time.Duration
	seedTakes  time.Duration
	low        bool
	// stalled is not nil while log writes hang, and holds them.
	stalled []func()

	latest *messages.Report
}

// state holds the ids of the calls that have been applied.
type state struct {
	meta   *messages.StateMeta
	writes []uint64
}

func (d *disk) last() uint64 { return d.base.GetIndex() + uint64(len(d.entries)) }

func (d *disk) Read(lo, hi, _ uint64) ([]*messages.Entry, error) {
	return d.entries[lo-d.base.GetIndex()-1 : hi-d.base.GetIndex()-1], nil
}

func proposalOf(e *messages.Entry) *messages.Proposal {
	proposal := new(messages.Proposal)
	if !e.ChangesMembership {
		if err := proposal.UnmarshalVT(e.Data); err != nil {
			panic(err)
		}
	}
	return proposal
}

// holds reports whether a write would survive a power loss.
func (d *disk) holds(id uint64) bool {
	for _, e := range slices.Backward(d.entries) {
		if slices.ContainsFunc(proposalOf(e).Batches, func(b *messages.Batch) bool { return b.Lane == id }) {
			return true
		}
	}
	return slices.Contains(d.synced.writes, id)
}

func (d *disk) enrol(roster *messages.Membership) {
	d.roster, d.synced = roster, state{meta: cmp.Or(election.Founding(roster), &messages.StateMeta{Applied: new(messages.EntryID)})}
}

func (d *disk) recover() election.Stored {
	d.state, d.staged = d.synced, map[*messages.StateMeta][]uint64{}
	stored := election.Stored{Roster: d.roster, Meta: d.state.meta, Hard: d.hard, Base: d.base, Last: d.last()}
	for i, e := range d.entries {
		if i == 0 || e.Term != d.entries[i-1].Term {
			stored.TermStarts = append(stored.TermStarts, &messages.EntryID{Index: e.Index, Term: e.Term})
		}
	}
	if !stored.Continuous() {
		d.base, d.entries = d.state.meta.Applied, nil
		stored.Base, stored.Last, stored.TermStarts = d.base, d.last(), nil
	}
	return stored
}

func (n *node) stallDisk() { n.stalled = []func(){} }

func (n *node) resumeDisk() {
	for _, run := range n.stalled {
		n.later(0, run)
	}
	n.stalled = nil
}

func (n *node) work(message proto.Message) {
	switch m := message.(type) {
	case *messages.LogWrite:
		n.later(max(tick, n.syncTakes), func() {
			if n.stalled != nil {
				n.stalled = append(n.stalled, func() { n.writeLog(m) })
			} else {
				n.writeLog(m)
			}
		})
	case *messages.TrimLog:
		if m.Through > n.synced.meta.Applied.Index {
			n.t.Fatalf("%s trims its log beyond its synced state", n.cfg.Name)
		}
		if keep := m.Through - n.base.GetIndex(); m.Through > n.base.GetIndex() && m.Through <= n.last() {
			n.base, n.entries = &messages.EntryID{Index: m.Through, Term: n.entries[keep-1].Term}, n.entries[keep:]
		}
	case *messages.Apply:
		n.later(n.applyTakes, func() { n.apply(m) })
	case *messages.Install:
		installed := state{meta: m.Meta, writes: slices.Clip(n.staged[m.Meta])}
		n.later(tick, func() {
			n.state, n.synced = installed, installed
			n.tell(rules.Election, &messages.Applied{Meta: m.Meta})
		})
	case *messages.SyncState:
		n.synced = state{n.state.meta, slices.Clip(n.state.writes)}
		through := n.synced.meta.Applied.Index
		n.later(tick, func() { n.tell(rules.Election, &messages.StateSynced{Through: through}) })
	}
}

func (n *node) writeLog(m *messages.LogWrite) {
	if m.RestartAfter != nil {
		n.base, n.entries = m.RestartAfter, nil
	}
	if len(m.Entries) > 0 {
		kept := m.Entries[0].Index - n.base.GetIndex() - 1
		if kept < uint64(len(n.entries)) {
			n.entries = slices.Clip(n.entries[:kept])
		}
		n.entries = append(n.entries, m.Entries...)
	}
	n.hard = m.Hard
	synced := &messages.LogSynced{DiskLow: n.low}
	if n.maxEntries > 0 && uint64(len(n.entries)) > n.maxEntries {
		synced.Excess = n.last() - n.maxEntries
	}
	n.tell(rules.Election, synced)
}

func (n *node) apply(m *messages.Apply) {
	meta := proto.CloneOf(n.state.meta)
	applied := &messages.Applied{Meta: meta}
	for _, e := range m.Entries {
		if e.Index != meta.Applied.Index+1 {
			n.t.Fatalf("%s applies entry %d after %d", n.cfg.Name, e.Index, meta.Applied.Index)
		}
		meta.Applied = &messages.EntryID{Index: e.Index, Term: e.Term}
		proposal := proposalOf(e)
		result := &messages.ProposalResult{Term: e.Term, Index: e.Index, Id: proposal.Id}
		for _, batch := range proposal.Batches {
			meta.Writes += uint64(len(batch.Writes))
			n.state.writes = append(n.state.writes, batch.Lane)
			result.Results, result.Codes = append(result.Results, new(messages.BatchResult)), append(result.Codes, messages.Code_OK)
		}
		if proposal.Id != 0 {
			applied.Results = append(applied.Results, result)
		}
	}
	meta.Membership = cmp.Or(m.Membership, meta.Membership)
	n.state.meta = meta
	n.tell(rules.Election, applied)
}

func (n *node) sendSnapshot(m *messages.SendSnapshot) {
	to, snapshot := n.node(m.To.Address), n.state
	n.later(max(5*tick, to.seedTakes), func() {
		outcome := messages.SnapshotProgress_FAILED
		if to.up() && to.cfg.ID == m.To.Id && election.Listed(to.roster, to.cfg.ID) != nil && !n.cuts[[2]*node{n, to}] {
			outcome = messages.SnapshotProgress_DELIVERED
			to.later(0, func() {
				to.staged[snapshot.meta] = snapshot.writes
				to.tell(rules.Election, &messages.SnapshotStaged{Stage: 1, Meta: snapshot.meta, Offer: &messages.SnapshotOffer{From: n.cfg.ID, Term: m.Term}})
			})
		}
		n.tell(rules.Election, &messages.SnapshotProgress{Id: m.Id, Stage: outcome})
	})
}
