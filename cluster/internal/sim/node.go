package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// node is a machine at an address. It does for its actors what the engine does.
type node struct {
	*site
	name     string
	settings actors.Settings
	// config is the settings' own.
	config *election.Config
	disk   *disk
	// life is nil while the node is down, and refuses then says that its kernel is up.
	life    *life
	refuses bool

	// release is what the node runs from its next start.
	release release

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

// start runs the node's process.
func (n *node) start() {
	if !n.up() {
		n.chooseRelease()
		n.beginLife(nil)
	}
}

// beginLife is the product's own lifecycle. ended is why the last life did, if there was one.
func (n *node) beginLife(ended error) {
	n.tell(n.name, "starts")
	n.life = &life{
		children: map[string]*actor{}, calls: map[uint64]func(*messages.Reply){}, snapshots: map[uint64]bool{},
		ends: map[uint64]*pipeEnd{}, entryOf: map[*messages.BatchResult]entryID{},
	}
	n.settings.FoundFrom = actors.Backup{Checksum: n.backup.checksum(), Format: n.backup.format}
	assembled, err := n.settings.BeginLife(directory{n}, ended, n.random.Uint64(), n.clock)
	if err != nil {
		n.life = nil
		n.exited(err)
		return
	}
	for target, machine := range assembled.Machines {
		// The checks read the reports in place of the monitor.
		if target := rules.Target(target); target != rules.Monitor {
			n.life.actors[target] = &actor{node: n, name: actorNames[target], target: target, machine: machine}
		}
	}
	n.life.actors[rules.Election].wake()
}

var actorNames = [rules.Host]string{rules.Election: "election", rules.Role: "role", rules.LogWriter: "log", rules.Applier: "applier", rules.Links: "links"}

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
		n.later(n.between(0, 5*ms), func() { check(actors.KeepRoster(directory{n}, m)) })
	case *messages.Stamp:
		n.stamp(m)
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
		n.later(n.between(0, 5*ms), func() {
			n.stop(false)
			n.beginLife(actors.Halted{Halt: m})
		})
	}
}

// exited does what the error of a node that has stopped by itself asks of an operator.
func (n *node) exited(err error) {
	n.tell(n.name, "exits: %v", err)
	switch reason := err.Error(); {
	case n.disk.damaged:
		n.later(n.between(0, 100*ms), n.start)
	case strings.Contains(reason, "was removed") && election.Listed(n.roster(), n.disk.id()) == nil:
		n.wipe()
		n.later(n.between(0, 2*time.Second), n.start)
	case strings.Contains(reason, "--max-level") && n.config.MaxLevel < n.level():
		n.Counts["outdated node stopped"]++
		n.release = current
		n.later(n.between(0, 100*ms), n.start)
	default:
		n.fail("%s stops for no cause: %s", n.name, reason)
	}
}

func (n *node) tellNews(news *messages.PeerNews) {
	for _, to := range actors.TargetsOfNews(news) {
		n.post(to, news)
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
	l := n.life
	if l == nil {
		n.after(ms, func() { done(&messages.Reply{Code: messages.Code_NOT_SERVING}) })
		return
	}
	call.Id = n.next()
	l.calls[call.Id] = func(reply *messages.Reply) { n.after(n.between(0, ms), func() { done(reply) }) }
	n.post(actors.TargetOfCall(call), call)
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
