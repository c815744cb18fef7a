package election_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// disk is a node's directory, and its actors.Log and actors.State.
type disk struct {
	// decoded spares decoding the whole log for each acknowledged write.
	decoded map[*messages.Entry]*messages.Proposal

	format  uint32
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
	stampTakes time.Duration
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
	if d.decoded == nil {
		d.decoded = map[*messages.Entry]*messages.Proposal{}
	}
	for _, e := range slices.Backward(d.entries) {
		proposal := d.decoded[e]
		if proposal == nil {
			proposal = proposalOf(e)
			d.decoded[e] = proposal
		}
		if slices.ContainsFunc(proposal.Batches, func(b *messages.Batch) bool { return b.Lane == id }) {
			return true
		}
	}
	return slices.Contains(d.synced.writes, id)
}

// directory is an actors.Directory.
type directory struct{ *node }

func (d directory) Identity() *messages.Identity {
	return &messages.Identity{Id: d.cfg.ID, FormatVersion: d.format, Membership: d.roster}
}

func (d directory) Relabel(label *messages.Identity) error {
	d.format, d.roster = label.FormatVersion, label.Membership
	return nil
}

func (d directory) Fill(start actors.Enrolment) error {
	d.synced = state{meta: cmp.Or(start.Founding, &messages.StateMeta{Applied: new(messages.EntryID)})}
	d.synced.meta.Installed = d.synced.meta.Applied.Index
	return nil
}

func (d directory) Open() (*actors.Storage, error) {
	d.state, d.staged = d.synced, map[*messages.StateMeta][]uint64{}
	return &actors.Storage{Log: &d.disk, State: &d.disk, Close: func() error {
		d.t.Fatalf("%s cannot restart on its own directory", d.cfg.Name)
		return nil
	}}, nil
}

// SetAside leaves the node stopped, for the test to look at.
func (directory) SetAside(reason string) error { return errors.New(reason) }

func (n *node) stallDisk() { n.stalled = []func(){} }

func (n *node) resumeDisk() {
	for _, run := range n.stalled {
		n.later(0, run)
	}
	n.stalled = nil
}

// work gives the log writer or the applier a message once the disk gets round to it.
func (n *node) work(to rules.Target, message proto.Message) {
	run := func() {
		n.life.Machines[to].Step(n.now, message)
		n.flush(to)
	}
	switch message.(type) {
	case *messages.LogWrite:
		n.later(max(tick, n.syncTakes), func() {
			if n.stalled != nil {
				n.stalled = append(n.stalled, run)
			} else {
				run()
			}
		})
	case *messages.Apply:
		n.later(n.applyTakes, run)
	case *messages.TrimLog:
		run()
	default:
		n.later(tick, run)
	}
}

func (d *disk) Recovered() (hard *messages.HardState, base *messages.EntryID, termStarts []*messages.EntryID, last uint64) {
	for i, e := range d.entries {
		if i == 0 || e.Term != d.entries[i-1].Term {
			termStarts = append(termStarts, &messages.EntryID{Index: e.Index, Term: e.Term})
		}
	}
	return d.hard, d.base, termStarts, d.last()
}

func (d *disk) Append(restartAfter *messages.EntryID, entries []*messages.Entry, hard *messages.HardState) error {
	if restartAfter != nil {
		d.base, d.entries = restartAfter, nil
	}
	if len(entries) > 0 {
		kept := entries[0].Index - d.base.GetIndex() - 1
		if kept < uint64(len(d.entries)) {
			d.entries = slices.Clip(d.entries[:kept])
		}
		d.entries = append(d.entries, entries...)
	}
	d.hard = hard
	return nil
}

func (d *disk) Trim(through uint64) error {
	if through > d.Durable() {
		return errors.New("the log is trimmed beyond the synced state")
	}
	if keep := through - d.base.GetIndex(); through > d.base.GetIndex() && through <= d.last() {
		d.base, d.entries = &messages.EntryID{Index: through, Term: d.entries[keep-1].Term}, d.entries[keep:]
	}
	return nil
}

func (d *disk) Usage() (bytes int64, excess uint64) {
	if d.maxEntries > 0 && uint64(len(d.entries)) > d.maxEntries {
		return 0, d.last() - d.maxEntries
	}
	return 0, 0
}

func (d *disk) DiskLow() bool { return d.low }

func (d *disk) Meta() *messages.StateMeta { return d.state.meta }

func (d *disk) Apply(entries []*messages.Entry, membership *messages.Membership) (results []*messages.ProposalResult, _ error) {
	meta := proto.CloneOf(d.state.meta)
	for _, e := range entries {
		if e.Index != meta.Applied.Index+1 {
			return nil, fmt.Errorf("entry %d is applied after %d", e.Index, meta.Applied.Index)
		}
		meta.Applied = &messages.EntryID{Index: e.Index, Term: e.Term}
		proposal := proposalOf(e)
		result := &messages.ProposalResult{Term: e.Term, Index: e.Index, Id: proposal.Id}
		for _, batch := range proposal.Batches {
			meta.Writes += uint64(len(batch.Writes))
			d.state.writes = append(d.state.writes, batch.Lane)
			result.Results, result.Codes = append(result.Results, new(messages.BatchResult)), append(result.Codes, messages.Code_OK)
		}
		if proposal.Id != 0 {
			results = append(results, result)
		}
	}
	meta.Membership = cmp.Or(membership, meta.Membership)
	d.state.meta = meta
	return results, nil
}

func (*disk) ChangedForLinks() *messages.Changed { return nil }

func (d *disk) StartSync() error {
	d.synced = state{d.state.meta, slices.Clip(d.state.writes)}
	return nil
}

func (d *disk) Durable() uint64 { return d.synced.meta.Applied.Index }

func (d *disk) InstallStage(_ uint64, meta *messages.StateMeta) error {
	d.state = state{meta: proto.CloneOf(meta), writes: slices.Clip(d.staged[meta])}
	d.state.meta.Installed = meta.Applied.Index
	return d.StartSync()
}

func (*disk) DiscardStage(uint64) {}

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
