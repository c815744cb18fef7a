package link

import (
	"log/slog"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// transmission sends a message over a connection.
func transmission(connection uint64, m *messages.LinkMessage) rules.Effect {
	return rules.Effect{To: rules.Host, Message: &messages.LinkTraffic{Connection: connection, Message: m}}
}

// note writes a line to the log.
func note(level slog.Level, text, site, tree, reason string) rules.Effect {
	return rules.Effect{To: rules.Monitor, Message: &messages.LinkNote{Level: int32(level), Text: text, Site: site, Tree: tree, Reason: reason}}
}

// verdict answers a message that no receiver will see. A nil refusal accepts it.
func verdict(wire *codec.Codec, to *messages.LinkMessage, refusal error) *messages.LinkMessage {
	return &messages.LinkMessage{
		Tree: to.Tree, Attempt: to.Attempt, Sequence: to.Sequence,
		Body: &messages.LinkMessage_Ack{Ack: wire.Acknowledge(nil, refusal)},
	}
}
