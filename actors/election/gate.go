package election

import (
	"github.com/heliograph-kv/heliograph/messages"
)

// gate decides when the witness may hear of an entry.
//
// A witness that heard of nothing could elect a mirror that missed writes. One
// that heard of everything at once could get ahead of the mirror, and would then
// refuse it the vote that it exists to give. So while the data nodes are a
// majority by themselves the gate is shut, and the witness gets only what they
// have committed. Otherwise it is open: the witness gets each entry that the
// primary has synced, counts toward its commit, and from then on votes against
// any mirror that lacks it.
type gate struct {
	open bool
	// limit is the last entry released, and released says when each limit was.
	limit    uint64
	released timeline
	// exposedThrough is the last entry that went through the open gate.
	exposedThrough uint64
}

// inSyncCopies counts the voting data nodes that keep up, this one included.
func (c *Core) inSyncCopies() int {
	copies := 1
	for _, p := range c.peers {
		if isDataVoter(p.Member) && p.inSync {
			copies++
		}
	}
	return copies
}

func (c *Core) judgeGate() {
	// A lame duck steps down as soon as it commits. If that had taken the witness
	// ahead of the data nodes that remain, none of them could ever be elected.
	c.primary.gate.open = c.inSyncCopies() < majority(c.agreed) && countMembers(c.agreed, isVotingWitness) > 0 && !c.primary.lameDuck
}

func (c *Core) releaseToWitnesses(beat bool) {
	pri, g := c.primary, &c.primary.gate
	limit := c.disk.hard.commit
	if g.open {
		// Never before this disk has it: if only the witness had an entry when
		// the primary crashed, it would vote for nobody.
		limit = max(limit, pri.match)
		g.exposedThrough = limit
	}
	// A shut gate costs the write path nothing: once a heartbeat is enough,
	// unless the site's health or raft's window is waiting on the witness.
	due := g.open || beat || g.limit < pri.barrier()
	for _, p := range c.peers {
		due = due || (p.Witness && p.held.crowded())
	}
	if due && limit > g.limit {
		g.limit = limit
		g.released.add(limit, 0)
		g.released.reach(limit, c.now)
	}
	for _, p := range c.peers {
		if m := p.held.take(g.limit); m != nil {
			m.Commit = c.disk.hard.commit
			c.transmit(p, m)
		}
	}
}

// heldAppend is raft's appends to one witness, stripped and merged into one.
type heldAppend struct {
	message *messages.Raft
	// What raft counts as in flight, since the last release.
	appends, bytes int
}

// add takes an append. Its entries must be the caller's own copies.
func (h *heldAppend) add(m *messages.Raft) {
	h.appends += min(1, len(m.Entries))
	h.bytes += payloadBytes(m.Entries)
	for _, e := range m.Entries {
		if !e.ChangesMembership {
			e.Data = nil
		}
	}
	if held := h.message; held != nil && m.Index == held.Index+uint64(len(held.Entries)) {
		held.Entries = append(held.Entries, m.Entries...)
		return
	}
	// Raft has gone back to send again, which makes what was held redundant.
	h.message = m
}

func (h *heldAppend) crowded() bool {
	return h.appends >= maxInflightAppends/2 || h.bytes >= maxInflightBytes/2
}

// take returns the part that tells of nothing beyond limit, or nil.
func (h *heldAppend) take(limit uint64) *messages.Raft {
	held := h.message
	switch {
	case held == nil:
		return nil
	case held.Index+uint64(len(held.Entries)) <= limit:
		*h = heldAppend{}
		return held
	case held.Index >= limit:
		return nil
	}
	n := limit - held.Index
	*h = heldAppend{message: &messages.Raft{
		Type: held.Type, Term: held.Term,
		Index: limit, LogTerm: held.Entries[n-1].Term, Entries: held.Entries[n:],
	}}
	held.Entries = held.Entries[:n:n]
	return held
}
