package link

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// FirstInbound is the lowest number that the host may give to a connection that
// another site made. The manager numbers those that it dials from 1.
const FirstInbound = 1 << 63

const (
	// maxWaitingBytes is well above any shipper's window. A peer that passes it is cut off.
	maxWaitingBytes = 4 * windowBytes
	// maxReceivers is the most trees that a site has, dropped ones included.
	maxReceivers = 20_000
)

var validTree = regexp.MustCompile(`^[A-Za-z0-9._-]{1,128}$`)

// inbound is the other site's half of a link.
type inbound struct {
	site    string
	encoder codec.Encoder
	// waiting has, for each tree with a receiver, the bytes that it has yet to answer.
	waiting      map[string]int
	waitingBytes int
}

func (in *inbound) answered(tree string, bytes int) {
	if _, ok := in.waiting[tree]; ok {
		in.waiting[tree] -= bytes
		in.waitingBytes -= bytes
	}
}

func (m *Manager) refusal(to *messages.LinkMessage, reason error) *messages.LinkMessage {
	return &messages.LinkMessage{
		Tree: to.Tree, Attempt: to.Attempt, Sequence: to.Sequence,
		Body: &messages.LinkMessage_Ack{Ack: m.cfg.Codec.Acknowledge(nil, reason)},
	}
}

func (m *Manager) receive(connection uint64, message *messages.LinkMessage) {
	in := m.inbound[connection]
	if in == nil {
		m.welcome(connection, message)
		return
	}
	tree := message.Tree
	if _, running := in.waiting[tree]; !running {
		// The filter holds whatever the other site was told to ship.
		if !validTree.MatchString(tree) || !m.link(in.site).Covers(tree) || len(in.waiting) >= maxReceivers {
			m.transmit(connection, m.refusal(message, fmt.Errorf("the link at %s does not take this tree: add it there too", m.cfg.Site)))
			return
		}
		tree = strings.Clone(tree) // It points into the message.
		m.out.Spawn(childName(connection, tree), &Receiver{
			child: child{Config: &m.cfg, connection: connection, peer: in.site, tree: tree}, encoder: in.encoder, committing: map[uint64]commit{},
		})
	}
	bytes := message.SizeVT()
	in.waiting[tree] += bytes
	if in.waitingBytes += bytes; in.waitingBytes > maxWaitingBytes {
		m.hangUpOn(in.site)
		return
	}
	m.out.TellChild(childName(connection, tree), &messages.TreeMail{Body: &messages.TreeMail_Wire{Wire: message}})
}

// welcome answers the first message on a connection.
func (m *Manager) welcome(connection uint64, message *messages.LinkMessage) {
	hello, link := message.GetHello(), m.link(message.GetHello().GetFromSite())
	var own []codec.Encoder
	if m.cfg.Encoder != nil {
		own = append(own, m.cfg.Encoder)
	}
	encoder, refusal := codec.EncoderFor(hello.GetContentType(), own...)
	switch {
	case hello == nil:
		m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
		return
	case !m.news.Serving:
		refusal = errors.New("this node is not its site's primary")
	case hello.ToSite != m.cfg.Site:
		refusal = fmt.Errorf("it is site %q, not %q", m.cfg.Site, hello.ToSite)
	case link == nil:
		refusal = fmt.Errorf("site %s has no link to %q: run 'link add' there too", m.cfg.Site, hello.FromSite)
	}
	answer := m.refusal(message, refusal)
	answer.NotPrimary, answer.PrimaryAddress = !m.news.Serving, m.news.Primary.GetAddress()
	if m.transmit(connection, answer); refusal != nil {
		m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
		return
	}
	// Any earlier connection is from a primary that has been replaced.
	m.hangUpOn(link.Site)
	m.inbound[connection] = &inbound{site: link.Site, encoder: encoder, waiting: map[string]int{}}
	// The other site is evidently there, so the way back need not wait out its pause.
	if link.connection == 0 {
		link.dialAt, link.pauses = m.now, newBackoff()
	}
}

func (m *Manager) hangUpOn(site string) {
	for _, connection := range slices.Sorted(maps.Keys(m.inbound)) {
		if m.inbound[connection].site == site {
			m.out.Tell(rules.Host, &messages.HangUp{Connection: connection})
			m.dropInbound(connection)
		}
	}
}

func (m *Manager) dropInbound(connection uint64) {
	if in := m.inbound[connection]; in != nil {
		for _, tree := range slices.Sorted(maps.Keys(in.waiting)) {
			m.out.Dismiss(childName(connection, tree))
		}
		delete(m.inbound, connection)
	}
}

// receiverFailed has the shipper back off and say hello, which starts a new receiver.
func (m *Manager) receiverFailed(connection uint64, in *inbound, tree, reason string) {
	in.answered(tree, in.waiting[tree])
	delete(in.waiting, tree)
	m.transmit(connection, m.refusal(&messages.LinkMessage{Tree: tree}, fmt.Errorf("the receiver at %s failed: %s", m.cfg.Site, firstLine(reason))))
	m.out.Tell(rules.Monitor, &messages.LinkNote{
		Level: int32(slog.LevelError), Text: "a receiver failed, and will be started again", Site: in.site, Tree: tree, Reason: reason,
	})
}
