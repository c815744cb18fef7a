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

// Manager is the links actor's rules.Router. It does its work only on a primary;
// on any other node it points callers at one.
type Manager struct {
	cfg  Config
	out  rules.Outbox
	now  time.Time
	news *messages.Announcement
	// since is when the node last began or ceased to serve.
	since time.Time

	router   *router
	children supervisor
	// machines counts the shippers and receivers that have been made.
	machines uint64

	// links are by site, and inbound by connection.
	links   []*outbound
	inbound map[uint64]*inbound
	dials   uint64
	// incarnation is the one that the connections were made under.
	incarnation uint64

	// steps says what to do with the outcome of each step that is in the log.
	steps map[uint64]func(*messages.Reply)
	calls uint64
	// queries wait for the next flush.
	queries []*messages.Call
}

// NewManager returns the rules of a node that is not primary yet.
func NewManager(cfg Config) *Manager {
	m := &Manager{cfg: cfg, news: new(messages.Announcement), inbound: map[uint64]*inbound{}, steps: map[uint64]func(*messages.Reply){}}
	m.router, m.children = newRouter(&m.cfg), supervisor{out: &m.out, wards: map[uint64]map[string]*ward{}}
	return m
}

// Route implements rules.Router.
func (m *Manager) Route(message proto.Message, deliver func(rules.Effect)) {
	if !m.router.route(message, deliver) {
		deliver(rules.Effect{To: rules.Links, Message: message})
	}
}

// Step implements rules.Machine.
func (m *Manager) Step(now time.Time, message proto.Message) {
	m.now = now
	switch message := message.(type) {
	case *messages.Announcement:
		changed := message.Serving != m.news.Serving || message.Term != m.news.Term
		raised := messages.Level(message.Level) != messages.Level(m.news.Level)
		if m.news = message; raised && !changed {
			m.closeAll() // The hellos tell the other sites.
		} else if changed {
			m.since = now
			m.closeAll()
			m.setLinks(nil)
			m.loadLinks()
		}
	case *messages.Changed:
		m.changed(message)
	case *messages.Call:
		if message.ForChild != "" {
			m.renew(message)
		} else {
			m.call(message)
		}
	case *messages.Reply:
		if done := m.steps[message.Id]; done != nil {
			delete(m.steps, message.Id)
			done(message)
		}
	case *messages.LinkTraffic:
		m.receive(message)
	case *messages.LinkClosed:
		if link := m.dialled(message.Connection); link != nil {
			link.lost(message.Reason, message.Untrusted)
		} else {
			m.dropInbound(message.Connection)
		}
	case *messages.ReceiverNeeded:
		m.startReceiver(message.Connection, message.Tree)
	case *messages.ChildFailed:
		if w := m.children.failed(now, message); w != nil {
			m.router.failed(w.connection, w.tree, w.failure, m.out.Add)
		}
	}
}

// receive takes a message that came before its connection was welcomed, or after it was ended.
func (m *Manager) receive(traffic *messages.LinkTraffic) {
	switch link := m.dialled(traffic.Connection); {
	case m.router.route(traffic, m.out.Add):
		// The connection was welcomed while the message waited here.
	case link != nil && traffic.Message.HasRival:
		link.hearOfRival()
	case link != nil:
		link.answered(traffic.Message)
	case traffic.Connection >= FirstInbound:
		m.welcome(traffic.Connection, traffic.Message)
	}
}

// Flush implements rules.Machine.
func (m *Manager) Flush(now time.Time) []rules.Effect {
	m.now = now
	for _, link := range m.links {
		link.dialIfDue()
		link.releaseIfDue()
	}
	m.children.restartDue(now)
	m.answerQueries()
	return m.out.Take()
}

// Deadline implements rules.Machine.
func (m *Manager) Deadline() time.Time {
	deadline := m.children.deadline()
	for _, link := range m.links {
		deadline = rules.Earliest(deadline, rules.Earliest(link.dialAt, link.handover.checkAt))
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
		// A link that only wakes has dialled nothing, and what it told its caller still holds.
		if !slices.Contains(links, old) && !slices.ContainsFunc(links, old.wakesAs) {
			m.disconnect(old)
		}
	}
	// The router knows the links before the trees are listed, so a new tree is not missed.
	if m.setLinks(links); len(links) > 0 {
		m.addTrees(slices.Sorted(maps.Keys(must(m.cfg.Source.TreeNames()))))
	}
}

func (m *Manager) setLinks(links []*outbound) {
	m.links = links
	var windows []*window
	for _, link := range links {
		windows = append(windows, link.window)
	}
	m.router.setWindows(windows)
}

func (m *Manager) changed(changed *messages.Changed) {
	if changed.Links {
		m.loadLinks()
	}
	m.addTrees(changed.Trees)
}

// addTrees starts to ship those of some trees that are new to a link.
func (m *Manager) addTrees(trees []string) {
	for _, link := range m.links {
		for _, tree := range trees {
			if m.router.addTree(link.window, tree) && link.welcomed {
				link.startShipper(tree)
			}
		}
	}
}

// release stops the children of a connection that has ended, or is about to.
func (m *Manager) release(connection uint64) {
	m.router.close(connection)
	m.children.dismiss(connection)
}

func (m *Manager) levelField() uint32 { return messages.LevelField(messages.Level(m.news.Level)) }

// fence keeps any later primary from taking a step.
func (m *Manager) fence() *messages.Fence {
	return &messages.Fence{SiteId: m.cfg.SiteID, Term: m.news.Term}
}

// newChild gives each machine its own range of numbers, so that a reply to one that
// has panicked means nothing to its successor.
func (m *Manager) newChild(connection uint64, peer, tree string) child {
	m.machines++
	return child{
		Config: &m.cfg, connection: connection, name: childName(connection, tree), peer: peer, tree: tree,
		fence: m.fence(), calls: m.machines << 32,
	}
}

// submit sends a step to the log.
func (m *Manager) submit(step *messages.LinkStep, done func(*messages.Reply)) {
	m.calls++
	m.steps[m.calls] = done
	batch := &messages.Batch{LinkStep: step, Fence: m.fence()}
	m.out.Tell(rules.Role, &messages.Call{Id: m.calls, ForLinks: true, Request: &messages.Call_Batch{Batch: batch}})
}

// renew submits a shipper's renewal of the site's incarnation.
func (m *Manager) renew(call *messages.Call) {
	if connection, _ := parseChildName(call.ForChild); m.dialled(connection) == nil {
		return
	}
	step := call.GetBatch().LinkStep
	m.submit(step, func(outcome *messages.Reply) {
		// A primary that has been replaced, and has yet to learn of it, lacks such writes too.
		// Only the commit shows that the whole site does.
		if code, _ := outcomeOf(outcome); code == messages.Code_OK {
			m.out.Add(note(slog.LevelWarn, "renewing the site's incarnation", step.Site, step.Tree,
				"the other site has writes from this one that this one lacks, so its data was rolled back"))
		}
		m.out.Answer(m.cfg.SiteID, m.cfg.Self, call, outcome)
	})
}
