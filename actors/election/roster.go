package election

import (
	"slices"
	"strings"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/heliograph-kv/heliograph/messages"
)

// Listed returns the roster's member with that id, or nil.
func Listed(roster *messages.Membership, id uint64) *messages.Member {
	for _, m := range roster.GetMembers() {
		if m.Id == id {
			return m
		}
	}
	return nil
}

func countMembers(roster *messages.Membership, counts func(*messages.Member) bool) int {
	n := 0
	for _, m := range roster.GetMembers() {
		if counts(m) {
			n++
		}
	}
	return n
}

func isDataVoter(m *messages.Member) bool { return m.Voter && !m.Witness }

func isVotingWitness(m *messages.Member) bool { return m.Voter && m.Witness }

// Voters counts a roster's voters.
func Voters(roster *messages.Membership) int {
	return countMembers(roster, (*messages.Member).GetVoter)
}

func majority(roster *messages.Membership) int { return Voters(roster)/2 + 1 }

// followerRole is the role of a member that is not the primary.
func followerRole(m *messages.Member) messages.Role {
	switch {
	case isVotingWitness(m):
		return messages.Role_ROLE_WITNESS
	case m.Witness:
		return messages.Role_ROLE_STANDBY
	case m.Voter:
		return messages.Role_ROLE_MIRROR
	default:
		return messages.Role_ROLE_REPLICA
	}
}

func confState(roster *messages.Membership) *raftpb.ConfState {
	state := &raftpb.ConfState{AutoLeave: new(false)}
	for _, m := range roster.GetMembers() {
		if m.Voter {
			state.Voters = append(state.Voters, m.Id)
		} else {
			state.Learners = append(state.Learners, m.Id)
		}
	}
	return state
}

// listNames joins names for a sentence: "a", "a and b", "a, b and c".
func listNames(names []string) string {
	names = slices.Sorted(slices.Values(names))
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
