package link

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// Manager is the links actor's rules. It does its work only on a primary; on any
// other node it points callers at one.
type Manager struct {
	cfg  Config
	out  rules.Outbox
	now  time.Time
	news *messages.Announcement

	// links are by site, and inbound by connection.
	links   []*outbound
	inbound map[uint64]*inbound
	dials   uint64
	// incarnation is the one that the connections were made under.
	incarnation uint64

	// steps says what to do with the outcome of each step that is in the log.
	steps map[uint64]func(*messages.Reply)
	calls uint64
}

// NewManager returns the rules of a node that is not primary yet.
func NewManager(cfg Config) *Manager {
	return &Manager{cfg: cfg, news: new(messages.Announcement), inbound: map[uint64]*inbound{}, steps: map[uint64]func(*messages.Reply){}}
}

// Step implements rules.Machine.
func (m *Manager) Step(now time.Time, message proto.Message) {
	m.now = now
	switch message := message.(type) {
	case *messages.Announcement:
		changed := message.Serving != m.news.Serving || message.Term != m.news.Term
		if m.news = message; changed {
			m.closeAll()
			m.links = nil
			m.loadLinks()
		}
	case *messages.Changed:
		m.changed(message)
	case *messages.Call:
		m.call(message)
	case *messages.Reply:
		if done := m.steps[message.Id]; done != nil {
			delete(m.steps, message.Id)
			done(message)
		}
	case *messages.LinkTraffic:
		if link := m.dialled(message.Connection); link != nil {
			link.receive(message.Message)
		} else if message.Connection >= FirstInbound {
			m.receive(message.Connection, message.Message)
		}
	case *messages.LinkClosed:
		if link := m.dialled(message.Connection); link != nil {
			link.lost(message.Reason, message.Untrusted)
		} else {
			m.dropInbound(message.Connection)
		}
	case *messages.TreeMail:
		m.fromChild(message)
	case *messages.ChildFailed:
		m.childFailed(message)
	}
}

// Flush implements rules.Machine.
func (m *Manager) Flush(now time.Time) []rules.Effect {
	m.now = now
	for _, link := range m.links {
		link.tend()
	}
	return m.out.Take()
}

// Deadline implements rules.Machine.
func (m *Manager) Deadline() (deadline time.Time) {
	for _, link := range m.links {
		deadline = rules.Earliest(deadline, rules.Earliest(link.dialAt, link.respawnAt))
	}
	return deadline
}

func (m *Manager) link(site string) *outbound {
	if i := slices.IndexFunc(m.links, func(link *outbound) bool { return link.Site == site }); i >= 0 {
		return m.links[i]
	}
	return nil
}

func (m *Manager) dialled(connection uint64) *outbound {
	if i := slices.IndexFunc(m.links, func(link *outbound) bool { return link.connection == connection }); i >= 0 {
		return m.links[i]
	}
	return nil
}

func (m *Manager) closeAll() {
	for _, link := range m.links {
		m.disconnect(link)
	}
}

// disconnect ends both of a link's connections. Both sites then say hello anew.
func (m *Manager) disconnect(link *outbound) {
	link.hangUp()
	link.dialAt = m.now
	m.hangUpOn(link.Site)
}

// loadLinks brings the links into line with the state. Those that have not changed go on.
func (m *Manager) loadLinks() {
	if !m.news.Serving {
		return
	}
	if incarnation := m.cfg.Source.Meta().Incarnation(); incarnation != m.incarnation {
		m.incarnation = incarnation
		m.closeAll()
	}
	var links []*outbound
	for _, settings := range must(m.cfg.Source.Links()) {
		link := m.link(settings.Site)
		if link == nil || !proto.Equal(link.LinkSettings, settings) {
			link = newOutbound(m, settings)
		}
		links = append(links, link)
	}
	for _, old := range m.links {
		if !slices.Contains(links, old) {
			m.disconnect(old)
		}
	}
	if m.links = links; len(links) > 0 {
		m.treesChanged(slices.Sorted(maps.Keys(must(m.cfg.Source.TreeNames()))))
	}
}

func (m *Manager) changed(changed *messages.Changed) {
	if changed.Links {
		m.loadLinks()
	}
	m.treesChanged(changed.Trees)
}

func (m *Manager) treesChanged(trees []string) {
	for _, link := range m.links {
		for _, tree := range trees {
			link.treeChanged(tree)
		}
	}
}

func (m *Manager) transmit(connection uint64, message *messages.LinkMessage) {
	m.out.Tell(rules.Host, &messages.LinkTraffic{Connection: connection, Message: message})
}

// submit sends a step to the log, fenced so that no later primary takes it.
func (m *Manager) submit(step *messages.LinkStep, done func(*messages.Reply)) {
	m.calls++
	m.steps[m.calls] = done
	batch := &messages.Batch{LinkStep: step, Fence: &messages.Fence{SiteId: m.cfg.SiteID, Term: m.news.Term}}
	m.out.Tell(rules.Role, &messages.Call{Id: m.calls, ForLinks: true, Request: &messages.Call_Batch{Batch: batch}})
}

func (m *Manager) fromChild(mail *messages.TreeMail) {
	link, in := m.dialled(mail.Connection), m.inbound[mail.Connection]
	if link == nil && in == nil {
		return // Its connection has ended, and it with it.
	}
	switch body := mail.Body.(type) {
	case *messages.TreeMail_Wire:
		if in != nil {
			in.answered(mail.Tree, int(mail.AnsweredBytes))
		}
		if body.Wire.Body != nil {
			m.transmit(mail.Connection, body.Wire)
		}
	case *messages.TreeMail_Step:
		m.submit(body.Step, func(outcome *messages.Reply) {
			// A primary that has been replaced, and has yet to learn of it, lacks such writes too.
			// Only the commit shows that the whole site does.
			if code, _ := outcomeOf(outcome); code == messages.Code_OK && body.Step.GetRenewal() != nil {
				link.note(slog.LevelWarn, "renewing the site's incarnation", mail.Tree, "the other site has writes from this one that this one lacks, so its data was rolled back")
			}
			m.out.TellChild(childName(mail.Connection, mail.Tree), &messages.TreeMail{Token: mail.Token, Body: &messages.TreeMail_Outcome{Outcome: outcome}})
		})
	case *messages.TreeMail_Report:
		link.reported(mail.Tree, body.Report)
	}
}

func (m *Manager) childFailed(failure *messages.ChildFailed) {
	connection, tree := parseChildName(failure.Name)
	if link := m.dialled(connection); link != nil {
		link.shipperFailed(tree, failure.Reason)
	} else if in := m.inbound[connection]; in != nil {
		m.receiverFailed(connection, in, tree, failure.Reason)
	}
}
