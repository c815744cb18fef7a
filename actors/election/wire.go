package election

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// Raft's types stay in this package, so that the formats on the wire and on
// disk are ours. Conversions share payloads, which nobody changes.

func fromRaftEntries(entries []*raftpb.Entry) []*messages.Entry {
	converted := make([]*messages.Entry, len(entries))
	for i, e := range entries {
		converted[i] = &messages.Entry{
			Index: e.GetIndex(), Term: e.GetTerm(), Data: e.Data,
			ChangesMembership: e.GetType() == raftpb.EntryConfChangeV2,
		}
	}
	return converted
}

func toRaftEntries(entries []*messages.Entry) []*raftpb.Entry {
	converted := make([]*raftpb.Entry, len(entries))
	for i, e := range entries {
		converted[i] = &raftpb.Entry{Index: new(e.Index), Term: new(e.Term), Data: e.Data}
		if e.ChangesMembership {
			converted[i].Type = raftpb.EntryConfChangeV2.Enum()
		}
	}
	return converted
}

func fromRaft(m *raftpb.Message) *messages.Raft {
	return &messages.Raft{
		Type: int32(m.GetType()), Term: m.GetTerm(), LogTerm: m.GetLogTerm(), Index: m.GetIndex(),
		Entries: fromRaftEntries(m.Entries), Commit: m.GetCommit(),
		Reject: m.GetReject(), RejectHint: m.GetRejectHint(), Context: m.Context,
	}
}

func toRaft(from, to uint64, m *messages.Raft) *raftpb.Message {
	return &raftpb.Message{
		Type: (*raftpb.MessageType)(&m.Type), From: &from, To: &to,
		Term: &m.Term, LogTerm: &m.LogTerm, Index: &m.Index,
		Entries: toRaftEntries(m.Entries), Commit: &m.Commit,
		Reject: &m.Reject, RejectHint: &m.RejectHint, Context: m.Context,
	}
}

func toRaftSnapshot(at *messages.EntryID, roster *messages.Membership) *raftpb.Snapshot {
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(at.GetIndex()), Term: new(at.GetTerm()), ConfState: confState(roster),
	}}
}

// decodeChange reads an entry that changes the membership.
func decodeChange(e *messages.Entry) (*raftpb.ConfChangeV2, *messages.Membership) {
	change, roster := new(raftpb.ConfChangeV2), new(messages.Membership)
	err := proto.Unmarshal(e.Data, change)
	if err == nil {
		err = roster.UnmarshalVT(change.Context)
	}
	if err != nil {
		panic(fmt.Errorf("committed entry %d is no membership change: %w", e.Index, err))
	}
	roster.Index, roster.Term = e.Index, e.Term
	return change, roster
}

// quietRaft drops raft's own log, which speaks of ids and repeats what the
// monitor says with names. Its assertions still panic, which stops the node.
type quietRaft struct{}

func (quietRaft) Debug(...any)                   {}
func (quietRaft) Debugf(string, ...any)          {}
func (quietRaft) Info(...any)                    {}
func (quietRaft) Infof(string, ...any)           {}
func (quietRaft) Warning(...any)                 {}
func (quietRaft) Warningf(string, ...any)        {}
func (quietRaft) Error(...any)                   {}
func (quietRaft) Errorf(string, ...any)          {}
func (quietRaft) Fatal(v ...any)                 { panic(fmt.Sprint(v...)) }
func (quietRaft) Fatalf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
func (quietRaft) Panic(v ...any)                 { panic(fmt.Sprint(v...)) }
func (quietRaft) Panicf(format string, v ...any) { panic(fmt.Sprintf(format, v...)) }
