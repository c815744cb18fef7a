package election

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// change is a primary's change of membership. There is one at a time, and each
// adds or takes away at most one vote, so any two majorities overlap with no
// joint configuration. Replacing a failed voter is two changes, and between them
// the site needs exactly the live nodes that it needed before.
type change struct {
	// at is the change's entry, until the change is sealed.
	at   uint64
	call *messages.Call
	// sealedAt is the empty entry that follows a change. A follower that has
	// synced it knows the change to be committed, even after a crash.
	sealedAt uint64
}

// FormatID is how a directory's id is shown, and how it may be given for a name.
func FormatID(id uint64) string { return fmt.Sprintf("%016x", id) }

func (c *Core) removed() string {
	return fmt.Sprintf("%s was removed from site %q, or replaced: to add it again, empty its directory and start it with --join", c.cfg.Name, c.roster.Site)
}

// losesVoteBefore reports whether an uncommitted entry before an index takes this
// node's vote. Raft lets no node stand that has a committed change to apply.
func (c *Core) losesVoteBefore(index uint64) bool {
	for next := c.disk.hard.commit + 1; next < min(index, c.log.last+1); {
		entries, err := c.log.Entries(next, min(index, c.log.last+1), maxAppendBytes)
		if err != nil {
			panic(err)
		}
		for _, e := range fromRaftEntries(entries) {
			if !e.ChangesMembership {
				continue
			}
			if _, roster := decodeChange(e); !Listed(roster, c.cfg.ID).GetVoter() {
				return true
			}
		}
		next += uint64(len(entries))
	}
	return false
}

// commitRoster takes a roster that another node has applied as proof that its
// entry is committed. The survivor of two voters could otherwise wait for ever
// for the vote of the one that has left.
func (c *Core) commitRoster() {
	if c.lead != raft.None || c.agreed == nil || c.roster.Index <= c.disk.hard.commit {
		return
	}
	if term, err := c.log.Term(c.roster.Index); err == nil && term == c.roster.Term {
		// Raft learns of commits only from a leader, so it is shown one, briefly.
		c.step(&raftpb.Message{Type: raftpb.MsgHeartbeat.Enum(), From: new(uint64(nobody)), To: &c.cfg.ID, Term: new(c.term), Commit: new(c.roster.Index)})
		_ = c.raft.ForgetLeader() // It cannot fail.
		c.drainRaft()
	}
}

// nobody is an id that no directory has.
const nobody = 1 << 63

func (c *Core) findMember(name string) (*messages.Member, *messages.Reply) {
	var found []*messages.Member
	var names []string
	for _, m := range c.agreed.Members {
		names = append(names, m.Name)
		if m.Name == name || FormatID(m.Id) == name {
			found = append(found, m)
		}
	}
	switch len(found) {
	case 0:
		return nil, refuse(messages.Code_NO_SUCH_MEMBER, "no member is named %q; the site has %s", name, listNames(names))
	case 1:
		return found[0], nil
	default:
		return nil, refuse(messages.Code_REFUSED, "several members are named %s: give an id in place of the name, such as %s or %s",
			name, FormatID(found[0].Id), FormatID(found[1].Id))
	}
}

func (c *Core) mayChange() bool {
	return c.serving() && c.primary.change.at == 0 && !c.primary.handover.final
}

// withMember returns the roster with the member of that id replaced, added or,
// if m is nil, left out.
func (c *Core) withMember(id uint64, m *messages.Member) *messages.Membership {
	next := proto.CloneOf(c.agreed)
	next.AsFounded = false
	switch i := slices.IndexFunc(next.Members, func(old *messages.Member) bool { return old.Id == id }); {
	case m == nil:
		next.Members = slices.Delete(next.Members, i, i+1)
	case i < 0:
		next.Members = append(next.Members, m)
	default:
		next.Members[i] = m
	}
	return next
}

func withVote(m *messages.Member, voter, wantsVote bool) *messages.Member {
	m = proto.CloneOf(m)
	m.Voter, m.WantsVote = voter, wantsVote
	return m
}

// objection says why the member of that id may not become m, or "" if it may.
func (c *Core) objection(id uint64, m *messages.Member) string {
	old, next := Listed(c.agreed, id), c.withMember(id, m)
	if old.GetVoter() == m.GetVoter() {
		return ""
	}
	keepsUp := func(m *messages.Member) bool { return m.Voter && (m.Id == c.cfg.ID || c.peer(m.Id).inSync) }
	inSync := countMembers(next, keepsUp)
	switch {
	case m.GetVoter() && c.namesake(m) != nil:
		return fmt.Sprintf("another member is named %s, and has not failed", m.Name)
	case Voters(next) > rules.MaxVoters:
		return fmt.Sprintf("a site has at most %d voters", rules.MaxVoters)
	case countMembers(next, isVotingWitness) > 1:
		return "at most one witness votes"
	case m.GetVoter() && m.Witness && countMembers(next, isDataVoter) < 2:
		return "a witness needs two voting data nodes to decide between"
	case m.GetVoter() && !keepsUp(m):
		return c.troubleWith(c.peer(id)).reason
	case countMembers(next, func(m *messages.Member) bool { return keepsUp(m) && !m.Witness }) == 0:
		return fmt.Sprintf("%s holds the last in-sync copy among the voters", old.Name)
	case inSync < majority(next):
		return fmt.Sprintf("the site would lose its majority: %d of its %d voters would be in sync", inSync, Voters(next))
	}
	return ""
}

// proposeChange makes the member of that id m, or removes it if m is nil.
func (c *Core) proposeChange(id uint64, m *messages.Member) bool {
	kind := raftpb.ConfChangeAddLearnerNode
	if m == nil {
		kind = raftpb.ConfChangeRemoveNode
	} else if m.Voter {
		kind = raftpb.ConfChangeAddNode
	}
	return c.proposeRoster(c.withMember(id, m), kind, id)
}

// proposeRoster starts a change, which raft knows as one of this kind to the member of that id.
func (c *Core) proposeRoster(next *messages.Membership, kind raftpb.ConfChangeType, id uint64) bool {
	roster, err := next.MarshalVT()
	if err == nil {
		err = c.raft.ProposeConfChange(&raftpb.ConfChangeV2{
			Changes: []*raftpb.ConfChangeSingle{{Type: &kind, NodeId: &id}}, Context: roster,
		})
	}
	if err != nil {
		return false
	}
	pri := c.primary
	c.drainRaft()
	pri.change.at = c.log.last
	return true
}

// changeMember starts an operator's change. It returns nil if the answer must
// wait for the commit.
func (c *Core) changeMember(call *messages.Call, request *messages.MemberChange) *messages.Reply {
	c.drainRaft()
	busy := refuse(messages.Code_NO_PRIMARY, "a handover or another change of membership is under way")
	if !c.mayChange() {
		return busy
	}
	old, refusal := c.findMember(request.Name)
	if refusal != nil {
		return refusal
	}
	var next *messages.Member
	switch request.Action {
	case messages.MemberChange_REMOVE:
	case messages.MemberChange_PROMOTE:
		next = withVote(old, true, true)
	case messages.MemberChange_DEMOTE:
		next = withVote(old, false, false)
	default:
		return refuse(messages.Code_INVALID, "%s runs a release that does not know this change", c.cfg.Name)
	}
	if proto.Equal(old, next) {
		return new(messages.Reply)
	}
	if objection := c.objection(old.Id, next); objection != "" {
		return refuse(messages.Code_REFUSED, "%s", objection)
	}
	if old.Id == c.cfg.ID {
		if best := c.bestMirror(true); best != nil {
			c.startHandover(best)
		}
		return refuse(messages.Code_NO_PRIMARY, "%s is handing over first", c.cfg.Name)
	}
	if !c.proposeChange(old.Id, next) {
		return busy
	}
	c.primary.change.call = call
	return nil
}

// tendMembership finishes the change under way, or else starts one that is due.
func (c *Core) tendMembership() {
	ch := &c.primary.change
	if ch.at == 0 {
		if c.mayChange() {
			c.reconcile()
		}
		if c.mayChange() {
			c.tendLevel()
		}
		return
	}
	if c.applied() < ch.at {
		return
	}
	if ch.call != nil {
		c.answer(ch.call, new(messages.Reply))
		ch.call = nil
	}
	if c.raft.Propose(nil) == nil {
		c.drainRaft()
		*ch = change{sealedAt: c.log.last}
	}
}
