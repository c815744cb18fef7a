package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/role"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// node is a machine at an address. It does for its actors what the engine does.
type node struct {
	*site
	name      string
	config    election.Config
	wantsVote bool
	disk      *disk
	// life is nil while the node is down, and refuses then says that its kernel is up.
	life    *life
	refuses bool

	skew                      time.Duration
	frozenUntil, stalledUntil time.Duration
	slowLog, slowState        time.Duration
}

// life is one run of a node's process.
type life struct {
	actors   [rules.Host]*actor
	children map[string]*actor
	calls    map[uint64]func(*messages.Reply)
	news     *messages.Announcement
	report   *messages.Report
	retiring bool

	// snapshots has those that are being sent.
	snapshots map[uint64]bool
	ends      map[uint64]*pipeEnd
	accepted  uint64
	// entryOf says which entry each result that waits to be acknowledged is from.
	entryOf map[*messages.BatchResult]entryID
}

func (n *node) String() string { return n.name }

func (n *node) clock() time.Time { return reading(n.now, n.skew) }

func (n *node) up() bool { return n.life != nil }

func (n *node) serving() bool { return n.up() && n.life.news.GetServing() }

func (n *node) post(to rules.Target, m proto.Message) {
	if n.up() {
		n.life.actors[to].post(m)
	}
}

// later runs something unless the node's present life ends first.
func (n *node) later(delay time.Duration, run func()) {
	l := n.life
	n.after(delay, func() {
		if n.life == l && !n.abandoned {
			run()
		}
	})
}

func (n *node) start() {
	if n.up() {
		return
	}
	n.tell(n.name, "starts")
	d, config := n.disk, n.config
	config.ID, config.Boot = d.id, n.random.Uint64()|1
	n.life = &life{
		children: map[string]*actor{}, calls: map[uint64]func(*messages.Reply){}, snapshots: map[uint64]bool{},
		ends: map[uint64]*pipeEnd{}, entryOf: map[*messages.BatchResult]entryID{},
	}
	spawn := func(target rules.Target, name string, machine rules.Machine) {
		n.life.actors[target] = &actor{node: n, name: name, target: target, machine: machine}
	}
	links := link.Config{
		SiteID: d.roster.GetSiteId(), Self: d.id, Listens: true,
		Codec: n.codec, Compression: codec.DefaultCompression, Encoder: n.encoder, ClockBound: clockBound, Checks: model.PeerChecks{},
	}
	if d.roster == nil || d.damaged {
		applicant := election.Applicant{Site: n.site.name, WantsVote: n.wantsVote, Former: d.roster}
		if d.damaged {
			applicant.Damage = "the directory is damaged"
		}
		spawn(rules.Election, "lobby", election.NewLobby(n.clock(), config, applicant))
	} else {
		spawn(rules.Election, "election", must(election.NewCore(n.clock(), config, d.recover(), &d.log)))
		spawn(rules.LogWriter, "log", actors.NewLogWriter(&d.log))
		spawn(rules.Applier, "applier", actors.NewApplier(&d.state))
		links.Site, links.Source = n.site.name, source{&d.state}
	}
	spawn(rules.Links, "links", link.NewManager(links))
	spawn(rules.Role, "role", role.New(role.Config{
		SiteID: links.SiteID, Self: &messages.Peer{Id: d.id, Address: config.Address}, Name: n.name,
		MinCopies: config.MinCopies, MaxPendingBytes: 1 << 20, Patience: 2 * config.Election,
		FeedBytes: n.feedBytes, TombstoneAge: n.tombstoneAge,
	}))
	n.life.actors[rules.Election].wake()
}

// stop ends the node's life at once. If its kernel stays up, its peers are told.
func (n *node) stop(kernelStays bool) {
	l := n.life
	if l == nil {
		return
	}
	n.life, n.refuses, n.frozenUntil, n.stalledUntil = nil, kernelStays, 0, 0
	for _, a := range slices.AppendSeq(l.actors[:], maps.Values(l.children)) {
		if a != nil {
			a.stopped = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.calls)) {
		l.answer(&messages.Reply{Id: id, Code: messages.Code_UNKNOWN_OUTCOME, Reason: "the node stopped"})
	}
	for _, connection := range slices.Sorted(maps.Keys(l.ends)) {
		l.ends[connection].vanish(kernelStays)
	}
	for _, other := range n.nodes {
		n.refuse(other)
	}
}

func (n *node) perform(effect rules.Effect) {
	switch effect.To {
	case rules.Peer:
		n.send(effect.Address, effect.Message.(*messages.PeerMessage))
	case rules.Host:
		n.handle(effect.Message)
	case rules.Child:
		n.tendChild(effect)
	case rules.Monitor:
		if note, ok := effect.Message.(*messages.LinkNote); ok {
			n.Counts[note.Text]++
			n.tell(n.name, "%s: %s %s %s", note.Text, note.Site, note.Tree, note.Reason)
		}
	default:
		n.post(effect.To, effect.Message)
	}
}

func (n *node) tendChild(effect rules.Effect) {
	children, name := n.life.children, effect.Address
	if effect.Message != nil {
		children[name].post(effect.Message)
		return
	}
	if old := children[name]; old != nil {
		old.stopped = true
		delete(children, name)
	}
	if effect.Spawn != nil {
		children[name] = &actor{node: n, name: name, target: rules.Child, machine: effect.Spawn}
		children[name].wake()
	}
}

func (n *node) handle(message proto.Message) {
	switch m := message.(type) {
	case *messages.Reply:
		n.life.answer(m)
	case *messages.Announcement:
		n.life.news = m
	case *messages.Membership:
		n.later(n.between(0, 5*ms), func() { n.disk.label(m) })
	case *messages.SendSnapshot:
		n.sendSnapshot(m)
	case *messages.CancelSnapshot:
		delete(n.life.snapshots, m.Id)
	case *messages.DialLink:
		n.dial(m)
	case *messages.LinkTraffic:
		n.life.ends[m.Connection].send(m.Message)
	case *messages.HangUp:
		n.life.ends[m.Connection].hangUp()
	case *messages.Retired:
		n.later(0, func() { n.crash(true) })
	case *messages.Halt:
		n.later(n.between(0, 5*ms), func() { n.halt(m) })
	}
}

func (n *node) halt(m *messages.Halt) {
	n.stop(false)
	switch {
	case m.Kind == messages.Halt_ADMITTED:
		n.disk.enrol(m.Roster)
		n.start()
	case n.disk.damaged:
		// It has set the directory aside, or has asked to be started again.
		if m.Kind == messages.Halt_REPAIR {
			n.wipe()
		}
		n.start()
	case m.Kind == messages.Halt_STOP && strings.Contains(m.Reason, "was removed") && election.Listed(n.roster(), n.disk.id) == nil:
		// The operator does as the reason says.
		n.tell(n.name, "has been removed, and will join anew")
		n.wipe()
		n.later(n.between(0, 2*time.Second), n.start)
	default:
		n.fail("%s stops for no cause: %s", n.name, m.Reason)
	}
}

// wipe gives a stopped node a new disk.
func (n *node) wipe() {
	n.disk.state.close()
	n.disk = newDisk(n)
	// The manual asks for this once a site has more members than founders.
	if n.reshapes {
		n.joinThroughOthers()
	}
}

func (n *node) joinThroughOthers() {
	n.config.Founders, n.config.Join = nil, nil
	for i := range maxNodes {
		if address := n.addressOf(i); address != n.config.Address {
			n.config.Join = append(n.config.Join, address)
		}
	}
}

// call passes the reply to done, or an unknown outcome once patience has run out.
func (n *node) call(call *messages.Call, patience time.Duration, done func(*messages.Reply)) {
	l, to := n.life, rules.Role
	if l == nil {
		n.after(ms, func() { done(&messages.Reply{Code: messages.Code_NOT_SERVING}) })
		return
	}
	if call.GetBarrier() != nil {
		to = rules.Election
	}
	call.Id = n.next()
	l.calls[call.Id] = func(reply *messages.Reply) { n.after(n.between(0, ms), func() { done(reply) }) }
	n.post(to, call)
	n.after(patience, func() {
		l.answer(&messages.Reply{Id: call.Id, Code: messages.Code_UNKNOWN_OUTCOME, Reason: "no answer"})
	})
}

func (l *life) answer(reply *messages.Reply) {
	if done := l.calls[reply.Id]; done != nil {
		delete(l.calls, reply.Id)
		done(reply)
	}
}
