package link

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxWaitingBytes is well above any shipper's window. A peer that passes it is cut off.
const maxWaitingBytes = 4 * windowBytes

// intake admits what another site sends on a connection, and bounds how much of it waits.
type intake struct {
	cfg        *Config
	connection uint64
	link       *messages.LinkSettings

	inlets       map[string]*inlet
	waitingBytes int
	cutOff       bool
}

// inlet is the way to one tree's receiver.
type inlet struct {
	receiver string
	state    inletState
	// early is what came while the receiver was starting, and failure why it is down.
	early   []*messages.LinkTraffic
	failure error
	// waitingBytes is what the receiver has yet to finish with, early included.
	waitingBytes int
}

type inletState int

const (
	receiverStarting inletState = iota
	receiverRunning
	receiverDown
)

func (in *intake) receive(traffic *messages.LinkTraffic, deliver func(rules.Effect)) {
	if in.cutOff {
		return
	}
	to, refusal := in.inletFor(traffic.Message.Tree, deliver)
	if refusal != nil {
		deliver(transmission(in.connection, verdict(in.cfg.Codec, traffic.Message, refusal)))
		return
	}
	in.count(to, traffic.Message.SizeVT())
	switch {
	case in.waitingBytes > maxWaitingBytes:
		in.cutOff = true
		deliver(rules.Effect{To: rules.Host, Message: &messages.HangUp{Connection: in.connection}})
	case to.state == receiverStarting:
		to.early = append(to.early, traffic)
	default:
		deliver(rules.Effect{To: rules.Child, Address: to.receiver, Message: traffic})
	}
}

// inletFor has the manager start a receiver for a tree that is new.
func (in *intake) inletFor(tree string, deliver func(rules.Effect)) (*inlet, error) {
	if known := in.inlets[tree]; known != nil {
		return known, known.failure
	}
	// The filter holds whatever the other site was told to ship.
	if in.cfg.Checks.ValidateTree(tree) != nil || !in.link.Covers(tree) || len(in.inlets) >= in.cfg.Checks.MaxTrees() {
		return nil, fmt.Errorf("the link at %s does not take this tree: add it there too", in.cfg.Site)
	}
	tree = strings.Clone(tree) // It points into the message.
	in.inlets[tree] = &inlet{receiver: childName(in.connection, tree)}
	deliver(rules.Effect{To: rules.Links, Message: &messages.ReceiverNeeded{Connection: in.connection, Tree: tree}})
	return in.inlets[tree], nil
}

func (in *intake) count(at *inlet, bytes int) {
	at.waitingBytes += bytes
	in.waitingBytes += bytes
}

func (in *intake) reported(report *messages.ReceiverReport, deliver func(rules.Effect)) {
	from := in.inlets[report.Tree]
	if from == nil {
		return // The peer was hung up on, and has said hello again before the connection ended.
	}
	in.count(from, -int(report.FinishedBytes))
	for _, traffic := range from.early {
		deliver(rules.Effect{To: rules.Child, Address: from.receiver, Message: traffic})
	}
	from.state, from.early, from.failure = receiverRunning, nil, nil
}

// failed ends the shipper's attempt, whose messages are lost. Its hellos are
// refused for the same reason until a new receiver reports.
func (in *intake) failed(tree, reason string, deliver func(rules.Effect)) {
	at := in.inlets[tree]
	in.count(at, -at.waitingBytes)
	at.state, at.early, at.failure = receiverDown, nil, errors.New(reason)
	deliver(transmission(in.connection, verdict(in.cfg.Codec, &messages.LinkMessage{Tree: tree}, at.failure)))
}
