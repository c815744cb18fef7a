package election

import (
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/heliograph-kv/heliograph/messages"
)

// maxBlindAppendBytes is the most sent to a follower whose log's end is not
// known. Raft repeats such a probe at each heartbeat, which would flood a slow link.
const maxBlindAppendBytes = 64 << 10

// step gives raft a message. Its errors only say that the message was ignored,
// and every sender tries again.
func (c *Core) step(m *raftpb.Message) { _ = c.raft.Step(m) }

// drainRaft does all that raft wants done.
func (c *Core) drainRaft() {
	for c.raft.HasReady() {
		ready := c.raft.Ready()
		status := c.raft.BasicStatus()
		if c.primary != nil && (status.RaftState != raft.StateLeader || status.GetTerm() != c.term) {
			c.endReign()
		}
		if status.RaftState == raft.StateCandidate && (c.state != raft.StateCandidate || status.GetTerm() != c.term) {
			c.awaitVotes()
		}
		c.term, c.lead, c.state = status.GetTerm(), status.Lead, status.RaftState
		if c.primary == nil && c.state == raft.StateLeader {
			c.beginReign(ready.Entries[len(ready.Entries)-1].GetIndex())
		}
		for _, read := range ready.ReadStates {
			c.readConfirmed(read)
		}
		for _, m := range ready.Messages {
			switch {
			case m.GetTo() == raft.LocalAppendThread:
				c.queueLogWrite(m)
			case m.GetTo() == raft.LocalApplyThread:
				c.applier.queue = append(c.applier.queue, m)
			case m.GetType() == raftpb.MsgVote:
				// It waits for the new term's write, which follows in this Ready. Raft
				// would let others' votes elect a node before that; after a crash the
				// node could then win the same term again, with another log.
				c.disk.next.responses = append(c.disk.next.responses, m)
			default:
				c.sendRaft(m)
			}
		}
	}
}

// deliver hands over the responses that waited for the disk or the applier.
func (c *Core) deliver(responses []*raftpb.Message) {
	for _, m := range responses {
		if m.GetTo() == c.cfg.ID {
			c.step(m)
		} else {
			c.sendRaft(m)
		}
	}
}

func (c *Core) sendRaft(m *raftpb.Message) {
	to := c.peer(m.GetTo())
	if to == nil {
		return
	}
	wire := fromRaft(m)
	switch m.GetType() {
	case raftpb.MsgApp, raftpb.MsgSnap:
		// These carry data, so they go out only by the rules of the present reign.
		if c.primary == nil || wire.Term != c.term {
			return
		}
		if m.GetType() == raftpb.MsgSnap {
			c.seed(to)
			return
		}
		if to.Witness {
			to.held.add(wire)
			return
		}
		if payloadBytes(wire.Entries) > maxBlindAppendBytes && c.probing(to) {
			wire.Entries = nil
		}
	case raftpb.MsgVote:
		to.voteRequest = wire
	case raftpb.MsgHeartbeat:
		// Lets the follower check that it still has what it acknowledged.
		wire.LogTerm, _ = c.log.Term(wire.Commit)
	}
	c.transmit(to, wire)
}

func (c *Core) probing(p *peer) (probing bool) {
	c.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		probing = probing || (id == p.Id && progress.State == tracker.StateProbe)
	})
	return probing
}

func (c *Core) transmit(to *peer, m *messages.Raft) {
	c.send(to, &messages.PeerMessage{Body: &messages.PeerMessage_Raft{Raft: m}})
}

func payloadBytes(entries []*messages.Entry) int {
	bytes := 0
	for _, e := range entries {
		bytes += len(e.Data)
	}
	return bytes
}

func (c *Core) receiveRaft(from *peer, m *messages.Raft) {
	switch raftpb.MessageType(m.Type) {
	case raftpb.MsgAppResp, raftpb.MsgHeartbeatResp, raftpb.MsgPreVoteResp, raftpb.MsgReadIndexResp:
	case raftpb.MsgVoteResp:
		if m.Term >= from.voteRequest.GetTerm() {
			from.voteRequest = nil
		}
	case raftpb.MsgApp:
		if !c.mayStore() || c.disk.swamped() || (len(m.Entries) > 0 && c.applierSwamped()) {
			return
		}
	case raftpb.MsgHeartbeat:
		if c.rolledBack(m) {
			c.halt(messages.Halt_REPAIR, "the log lacks entry %d, which this node acknowledged to %s: the directory was rolled back or lost writes", m.Commit, from.Name)
			return
		}
	case raftpb.MsgPreVote, raftpb.MsgVote:
		c.weighCandidate(from, m)
		return
	case raftpb.MsgTimeoutNow:
		if !c.mayStand() {
			return
		}
	case raftpb.MsgReadIndex:
		// Raft lets a lone voter answer before it knows what is committed.
		if !c.serving() {
			return
		}
	case raftpb.MsgSnap:
		if c.cfg.Witness && m.Snapshot != nil && m.Membership != nil {
			c.offerSnapshot(from.Id, m.Term, &messages.Install{Meta: &messages.StateMeta{Applied: m.Snapshot, Membership: m.Membership}})
		}
		return
	default:
		return
	}
	c.step(toRaft(from.Id, c.cfg.ID, m))
}

// rolledBack reports whether a live primary's heartbeat counts on an entry that
// this log lacks. Raft would panic on it, or commit the wrong entry.
func (c *Core) rolledBack(heartbeat *messages.Raft) bool {
	c.drainRaft()
	if heartbeat.Term < c.term {
		return false
	}
	if heartbeat.Commit > c.log.last {
		return true
	}
	term, err := c.log.Term(heartbeat.Commit)
	return err == nil && heartbeat.LogTerm != 0 && term != heartbeat.LogTerm
}

// stepDown ends this node's reign within its term. Raft has no call for that,
// but it fails a second quorum check with no answers since the first.
func (c *Core) stepDown() {
	for range 2 {
		c.step(&raftpb.Message{Type: raftpb.MsgCheckQuorum.Enum(), From: new(raft.LocalAppendThread)})
	}
	c.drainRaft()
}
