package transport

import "github.com/heliograph-kv/heliograph/messages"

// Kind says what a connection carries. The numbers are part of the protocol.
type Kind uint32

const (
	kindControl Kind = 1
	kindBulk    Kind = 2
	// KindSnapshot is a stream that carries a snapshot.
	KindSnapshot Kind = 3
	// KindGossip is a stream on which two nodes compare their lists of members.
	KindGossip Kind = 4
	// KindLink is a stream between two sites. It alone proves a link secret.
	KindLink Kind = 5
)

func (k Kind) isCircuit() bool { return k == kindControl || k == kindBulk }
func (k Kind) isStream() bool  { return k == KindSnapshot || k == KindGossip || k == KindLink }

// raftAppend is the number of raft's MsgApp.
const raftAppend = 3

func circuitKind(m *messages.PeerMessage) Kind {
	if m.GetRaft().GetType() == raftAppend || m.GetCall() != nil || m.GetReply() != nil {
		return kindBulk
	}
	return kindControl
}
