package sim

import (
	"bytes"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// ledger is what has happened in a site, seen from outside. Every step of every
// actor is checked against it.
type ledger struct {
	primaries  map[uint64]*life
	latestTerm uint64
	votes      map[ballot]uint64
	// committed has each entry as a data node first applied it, through frontier.
	committed map[uint64]*messages.Entry
	frontier  uint64
	movedAt   time.Duration
	rosters   []*messages.Membership
	// acknowledged is the last entry that a primary has answered for.
	acknowledged entryID
	claimed      map[entryID]int
	// applications has the time that each batch was given.
	applications map[batchID]uint64
	sightings    sightings
	// liveSessions has the time of each tree's present session, and shownSessions all that readers could have seen.
	liveSessions  map[string]uint64
	shownSessions map[session]bool
	leaseBook
	past pastBook
}

type ballot struct{ voter, term uint64 }

type batchID struct{ lane, sequence uint64 }

func newLedger() ledger {
	return ledger{
		primaries: map[uint64]*life{}, votes: map[ballot]uint64{}, committed: map[uint64]*messages.Entry{},
		applications: map[batchID]uint64{}, sightings: sightings{}, claimed: map[entryID]int{},
		liveSessions: map[string]uint64{}, shownSessions: map[session]bool{}, leaseBook: newLeaseBook(),
	}
}

// roster returns the latest that any node has applied, or nil.
func (l *ledger) roster() *messages.Membership {
	if len(l.rosters) == 0 {
		return nil
	}
	return l.rosters[len(l.rosters)-1]
}

func (s *site) founded(roster *messages.Membership) {
	if s.rosters == nil {
		s.rosters = append(s.rosters, roster)
	} else if !proto.Equal(roster, s.rosters[0]) {
		s.fail("site %s is founded a second time, or by another record", s.name)
	}
}

// observe checks what an actor is about to do.
func (n *node) observe(a *actor, effects []rules.Effect) {
	var progress *messages.Progress
	for _, effect := range effects {
		switch m := effect.Message.(type) {
		case *messages.Report:
			n.checkReport(m)
		case *messages.Announcement:
			if effect.To == rules.Host && m.Serving && !n.serving() {
				n.checkNewPrimary(m)
			}
		case *messages.Progress:
			progress = m
		case *messages.Reply:
			if a.target == rules.Role {
				n.checkAcknowledgement(m)
			}
		case *messages.PeerMessage:
			n.checkAcknowledgement(m.GetReply())
			if raft := m.GetRaft(); raftpb.MessageType(raft.GetType()) == raftpb.MsgVoteResp && !raft.Reject {
				n.checkVote(raft.Term, m.To)
			}
		}
	}
	// Last, since the report that goes with it follows it.
	if progress != nil {
		n.checkProgress(progress)
	}
}

func (n *node) checkReport(now *messages.Report) {
	before := n.life.report
	n.life.report, n.latestTerm = now, max(n.latestTerm, now.Term)
	if now.Role != before.GetRole() || now.Term != before.GetTerm() || (now.Role == messages.Role_ROLE_PRIMARY && now.Reason != before.GetReason()) {
		n.tell(n.name, "is %v in term %d: %v %s", now.Role, now.Term, now.Health, now.Reason)
	}
	if now.Role != messages.Role_ROLE_PRIMARY {
		return
	}
	if first, ok := n.primaries[now.Term]; ok && first != n.life {
		n.fail("%s is the second primary of term %d", n.name, now.Term)
	} else if n.config.Witness {
		n.fail("witness %s is primary", n.name)
	} else if !ok {
		n.primaries[now.Term], n.electedAt[now.Term] = n.life, n.now
		n.checkVote(now.Term, n.disk.id())
	}
	if now.Health != before.GetHealth() {
		n.Counts[now.Health.String()]++
		if now.Health == messages.Health_HEALTH_PROTECTED {
			n.checkElectable()
			n.considerProbe()
		}
	}
	if last := n.acknowledged; now.Term > last.term && !n.disk.holds(last) {
		n.fail("%s is elected in term %d without acknowledged entry %v", n.name, now.Term, last)
	}
}

func (n *node) checkNewPrimary(news *messages.Announcement) {
	if last := n.acknowledged; news.Term >= last.term && n.disk.state.applied().index < last.index {
		n.fail("%s serves in term %d before it has applied acknowledged entry %v", n.name, news.Term, last)
	}
	n.Counts["primary elected"]++
	n.ambush()
}

func (n *node) checkVote(term, candidate uint64) {
	if earlier, ok := n.votes[ballot{n.disk.id(), term}]; ok && earlier != candidate {
		n.fail("%s votes twice in term %d", n.name, term)
	}
	n.votes[ballot{n.disk.id(), term}] = candidate
	if hard := n.disk.log.hard; hard.GetTerm() < term || (hard.Term == term && hard.Vote != candidate) {
		n.fail("%s casts a vote in term %d that is not on its disk", n.name, term)
	}
	n.ambush()
}

// copies counts wiped disks too: a reply can outlive a disk.
func (s *site) copies(id entryID) (copies int) {
	for _, d := range s.disks {
		if !d.label.Witness && d.holds(id) {
			copies++
		}
	}
	return copies
}

// promised is the copies that an entry is owed. Around a change of membership it
// may have been committed under either roster.
func (s *site) promised(id entryID) int {
	after, _ := slices.BinarySearchFunc(s.rosters, id.index, func(r *messages.Membership, index uint64) int { return int(r.Index) - int(index) })
	voters := rules.MaxVoters
	for _, roster := range s.rosters[max(0, after-2):] {
		voters = min(voters, election.Voters(roster))
	}
	return voters/2 + 1
}

// checkProgress sees the results that the role actor is about to acknowledge.
func (n *node) checkProgress(progress *messages.Progress) {
	health := n.life.report.Health
	for _, result := range progress.Results {
		id := entryID{result.Index, result.Term}
		for _, batch := range result.Results {
			n.life.entryOf[batch] = id
		}
		if copies := n.copies(id); copies < n.promised(id) && health != messages.Health_HEALTH_EXPOSED && health != messages.Health_HEALTH_UNAVAILABLE {
			n.fail("entry %v has %d of %d copies, while %s reads %v", id, copies, n.promised(id), n.name, health)
		}
	}
}

func (n *node) checkAcknowledgement(reply *messages.Reply) {
	id, own := n.life.entryOf[reply.GetResult()]
	if !own {
		return
	}
	delete(n.life.entryOf, reply.Result)
	if copies := n.copies(id); copies < int(reply.Copies) || reply.Copies < n.config.MinCopies {
		n.fail("%s acknowledges entry %v with %d copies; it has %d and needs %d", n.name, id, reply.Copies, copies, n.config.MinCopies)
	}
	if n.claimed[id] = int(reply.Copies); id.index > n.acknowledged.index {
		n.acknowledged = id
	}
	if n.chance(10) {
		n.ambush()
	}
}

// checkDropped sees the entries that a node's log has lost.
func (n *node) checkDropped(entries []*messages.Entry) {
	for _, e := range entries {
		if id := (entryID{e.Index, e.Term}); n.copies(id) < n.claimed[id] {
			n.fail("%s drops entry %v, which was acknowledged with %d copies and now has %d", n.name, id, n.claimed[id], n.copies(id))
		}
	}
}

func (n *node) checkApplied(entries []*messages.Entry, results []*messages.ProposalResult) {
	state, frontier := &n.disk.state, n.frontier
	if roster := state.Meta().Membership; roster.GetIndex() > n.roster().Index {
		n.checkRaise(roster)
		n.rosters = append(n.rosters, roster)
		n.Counts["membership changed"]++
		n.tell(n.name, "applies the roster of entry %d: %v", roster.Index, namesIn(roster))
		n.ambush()
	}
	if n.config.Witness {
		return
	}
	for _, e := range entries {
		if first := n.committed[e.Index]; first == nil {
			n.committed[e.Index], n.frontier, n.movedAt = e, e.Index, n.now
		} else if first.Term != e.Term || !bytes.Equal(first.Data, e.Data) {
			n.fail("%s applies entry %d of term %d, where another node applied a different one of term %d", n.name, e.Index, e.Term, first.Term)
		}
	}
	for _, result := range results {
		if result.Index > frontier {
			n.enter(result)
		}
	}
	if slices.Contains(state.Changed().Trees, pastTree) || (n.past.lost && n.frontier > frontier) {
		n.checkPast(n.frontier > frontier)
	}
	if n.frontier > frontier {
		changed := state.Changed().Trees
		if state.Changed().Links {
			n.checkWriters()
		}
		if n.checkShared(changed); len(changed) > 0 && len(n.links) > 0 {
			n.checkConflicts()
		}
		if n.checkLeases(); slices.Contains(changed, stockTree) || slices.Contains(changed, ordersTree) {
			n.checkShop()
		}
		if slices.Contains(changed, locksTree) {
			n.checkLock()
		}
	}
}

// enter records what an entry did, the first time that it is applied.
func (n *node) enter(result *messages.ProposalResult) {
	var proposal messages.Proposal
	check(proposal.UnmarshalVT(n.committed[result.Index].Data))
	n.enterTerm(result.Term)
	for i, batch := range proposal.Batches {
		outcome, id := result.Results[i], batchID{batch.Lane, batch.Sequence}
		switch first, again := n.applications[id]; {
		case batch.LinkStep != nil:
			n.enterStep(batch.LinkStep, outcome)
		case result.Codes[i] != messages.Code_OK:
		case !again:
			n.applications[id] = outcome.FirstTime
			n.truth.enter(batch.Writes[0], outcome)
			n.noteMoment(moment{time: outcome.FirstTime, writer: outcome.Writer})
			n.enterPast(batch.Writes[0], outcome)
			n.enterOneWay(batch.Writes[0], outcome)
			n.enterLeases(id, batch.Writes[0], outcome)
		case first != outcome.FirstTime:
			n.fail("%s applies batch %d of lane %d a second time, in entry %d", n.name, id.sequence, id.lane, result.Index)
		default:
			n.Counts["retry recognised"]++
		}
	}
}

func namesIn(roster *messages.Membership) (names []string) {
	for _, m := range roster.Members {
		if names = append(names, m.Name); !m.Voter {
			names[len(names)-1] += "(no vote)"
		}
	}
	return names
}
