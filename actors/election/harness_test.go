package election_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	heartbeat = 100 * time.Millisecond
	timeout   = 500 * time.Millisecond
	// tick is the step of simulated time, and the usual delay of a link or a disk.
	tick = time.Millisecond
)

// site runs the real lifecycle and machines of several nodes, links aside, on
// simulated time, disks and networks. A node whose name begins with "w" is a witness.
type site struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	nodes  []*node
	events []event

	cuts   map[[2]*node]bool
	delays map[[2]*node]time.Duration
	// lossPercent of messages vanish, and the rest take up to jitter longer.
	lossPercent int
	jitter      time.Duration
	// lazy machines are often stepped several times between flushes.
	lazy bool
	// tap sees each message as it is sent.
	tap func(from, to *node, m *messages.PeerMessage)

	primaries map[uint64]*node
	calls     uint64
	replies   map[uint64]*messages.Reply
	acked     []uint64
	// wiped disks still count for the replies that were on their way.
	wiped []disk
}

type event struct {
	at  time.Time
	run func()
}

type node struct {
	*site
	cfg election.Config
	// boot counts starts, so that a crash cancels what was under way.
	boot int
	// life is nil while the node is down.
	life     *actors.Life
	frozen   []func()
	isFrozen bool
	halt     *messages.Halt
	// exit is why the node did not begin another life.
	exit error
	disk
}

func newSite(t *testing.T, names ...string) *site {
	t.Helper()
	return newSeededSite(t, 1, func(*election.Config) {}, names...)
}

func newSeededSite(t *testing.T, seed uint64, configure func(*election.Config), names ...string) *site {
	t.Helper()
	s := &site{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0),
		cuts: map[[2]*node]bool{}, delays: map[[2]*node]time.Duration{},
		primaries: map[uint64]*node{}, replies: map[uint64]*messages.Reply{},
	}
	founders := map[string]string{}
	for _, name := range names {
		founders[name] = name
	}
	for _, name := range names {
		n := s.add(name)
		n.cfg.Founders, n.cfg.Join = founders, nil
		configure(&n.cfg)
	}
	for _, n := range s.nodes {
		n.start()
	}
	s.await("a primary with all its followers", func() bool {
		return !slices.ContainsFunc(s.nodes, func(n *node) bool { return !n.report().Ready })
	})
	s.run(heartbeat)
	return s
}

// add makes an empty node that will join the site when it starts.
func (s *site) add(name string) *node {
	n := &node{site: s, cfg: election.Config{
		ID: s.random.Uint64N(1<<62) + 1, Name: name, Address: name, Witness: strings.HasPrefix(name, "w"), MinCopies: 1, MaxLevel: messages.MaxLevel, LogBytes: 1 << 30,
		Timing: election.Timing{Heartbeat: heartbeat, Timeout: timeout, Election: time.Second, StandbyAfter: 30 * time.Second, CatchUpWrites: 1000},
	}}
	for _, other := range s.nodes {
		n.cfg.Join = append(n.cfg.Join, other.cfg.Address)
	}
	s.nodes = append(s.nodes, n)
	return n
}

// node returns the node at an address, which is usually its name.
func (s *site) node(address string) *node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.cfg.Address == address })]
}

func (n *node) up() bool { return n.life != nil }

func (n *node) start() { n.beginLife(nil) }

func (n *node) beginLife(ended error) {
	n.boot++
	if n.format == 0 {
		n.format = n.cfg.MaxLevel
	}
	settings := actors.Settings{Rules: n.cfg, Site: "test", WantsVote: true, PendingBytes: 1 << 20}
	n.life, n.exit = settings.BeginLife(directory{n}, ended, n.random.Uint64(), func() time.Time { return n.now })
}

// powerOff stops the node without a word, and loses what it had not synced.
func (n *node) powerOff() {
	n.boot++
	n.life, n.frozen, n.isFrozen, n.stalled = nil, nil, false, nil
}

// kill is powerOff, and the node's peers see their connections reset.
func (n *node) kill() {
	n.powerOff()
	for _, other := range n.nodes {
		if other != n && !n.cuts[[2]*node{n, other}] {
			other.later(n.delay(n, other)+tick, func() {
				if !n.up() {
					other.tell(rules.Election, &messages.PeerNews{Kind: messages.PeerNews_REFUSED, Peer: &messages.Peer{Address: n.cfg.Address}})
				}
			})
		}
	}
}

// wipe replaces a stopped node's disk.
func (n *node) wipe() {
	n.wiped = append(n.wiped, n.disk)
	n.disk, n.cfg.ID = disk{}, n.random.Uint64N(1<<62)+1
}

func (n *node) freeze() { n.isFrozen = true }

func (n *node) thaw() {
	waiting := n.frozen
	n.isFrozen, n.frozen = false, nil
	for _, run := range waiting {
		n.later(0, run)
	}
}

// later runs something on the node after a delay, unless the node stops first.
func (n *node) later(delay time.Duration, run func()) {
	boot := n.boot
	n.events = append(n.events, event{n.now.Add(delay), func() {
		if n.boot != boot || !n.up() {
			return
		}
		if n.isFrozen {
			n.frozen = append(n.frozen, run)
		} else {
			run()
		}
	}})
}

func (n *node) tell(to rules.Target, m proto.Message) {
	n.life.Machines[to].Step(n.now, m)
	if _, query := m.(*messages.StatusQuery); n.lazy && !query && n.random.IntN(2) == 0 {
		n.later(0, func() { n.flush(to) })
		return
	}
	n.flush(to)
}

func (n *node) flush(target rules.Target) {
	for _, effect := range n.life.Machines[target].Flush(n.now) {
		switch m := effect.Message; effect.To {
		case rules.Election, rules.Role:
			n.later(0, func() { n.tell(effect.To, m) })
		case rules.LogWriter, rules.Applier:
			n.work(effect.To, m)
		case rules.Host:
			n.host(m)
		case rules.Peer:
			n.send(effect.Address, m.(*messages.PeerMessage))
		case rules.Links, rules.Child:
		case rules.Monitor:
			n.checkReport(m.(*messages.Report))
		}
	}
}

func (n *node) checkReport(r *messages.Report) {
	if r.Role != messages.Role_ROLE_PRIMARY {
		return
	}
	if other := n.primaries[r.Term]; len(r.Members) == 1 && other != nil && other.roster.GetSiteId() != n.roster.SiteId {
		return // It has founded a site of its own.
	}
	if other := n.primaries[r.Term]; (other != nil && other != n) || n.cfg.Witness {
		n.t.Fatalf("%s is primary in term %d, and is a witness or not the first", n.cfg.Name, r.Term)
	}
	n.primaries[r.Term] = n
}

func (s *site) delay(from, to *node) time.Duration { return max(tick, s.delays[[2]*node{from, to}]) }

func (n *node) send(address string, m *messages.PeerMessage) {
	to := n.node(address)
	if n.tap != nil {
		n.tap(n, to, m)
	}
	if raft := m.GetRaft(); to.cfg.Witness && slices.ContainsFunc(raft.GetEntries(), func(e *messages.Entry) bool {
		return len(e.Data) > 0 && !e.ChangesMembership
	}) {
		n.t.Fatalf("%s sent a payload to witness %s", n.cfg.Name, address)
	}
	if n.cuts[[2]*node{n, to}] || n.random.IntN(100) < n.lossPercent {
		return
	}
	m = proto.CloneOf(m)
	to.later(n.delay(n, to)+time.Duration(n.random.Int64N(int64(n.jitter)+1)), func() { to.tell(actors.TargetOfPeer(m), m) })
}

func (n *node) host(message proto.Message) {
	switch m := message.(type) {
	case *messages.Reply:
		n.replies[m.Id] = m
		if m.Result != nil {
			n.acknowledged(m)
		}
	case *messages.Report:
		n.latest = m
	case *messages.Membership:
		_ = actors.KeepRoster(directory{n}, m) // This directory cannot fail.
	case *messages.Stamp:
		n.later(max(tick, n.stampTakes), func() {
			_ = actors.KeepStamp(directory{n}, m)
			n.tell(rules.Election, m)
		})
	case *messages.SendSnapshot:
		n.sendSnapshot(m)
	case *messages.Halt:
		n.halt = m
		n.later(0, func() {
			n.powerOff()
			n.beginLife(actors.Halted{Halt: m})
		})
	}
}

// acknowledged checks that the copies that a reply claims are on disks.
func (s *site) acknowledged(reply *messages.Reply) {
	s.acked = append(s.acked, reply.Id)
	var copies uint32
	for _, n := range s.nodes {
		if n.holds(reply.Id) {
			copies++
		}
	}
	for i := 0; i < len(s.wiped) && copies < reply.Copies; i++ {
		if s.wiped[i].holds(reply.Id) {
			copies++
		}
	}
	if reply.Copies == 0 || copies < reply.Copies {
		s.t.Fatalf("write %d was acknowledged with %d copies, and has %d", reply.Id, reply.Copies, copies)
	}
}

func (s *site) step() {
	s.now = s.now.Add(tick)
	for _, n := range s.nodes {
		for _, target := range []rules.Target{rules.Election, rules.Role} {
			if n.up() && !n.isFrozen {
				if deadline := n.life.Machines[target].Deadline(); !deadline.IsZero() && !deadline.After(s.now) {
					n.flush(target)
				}
			}
		}
	}
	// Events keep their order, and those that they add for now run too.
	for i := 0; i < len(s.events); i++ {
		if e := s.events[i]; !e.at.After(s.now) {
			s.events[i].run = nil
			e.run()
		}
	}
	s.events = slices.DeleteFunc(s.events, func(e event) bool { return e.run == nil })
}

func (s *site) run(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.step()
	}
}

// await returns how much simulated time a condition took to hold.
func (s *site) await(what string, holds func() bool) time.Duration {
	s.t.Helper()
	start := s.now
	for !holds() {
		if s.step(); s.now.Sub(start) > time.Minute {
			s.t.Fatalf("no sign of %s:\n%s", what, s)
		}
	}
	return s.now.Sub(start)
}

func (s *site) String() string {
	var b strings.Builder
	for _, n := range s.nodes {
		r := n.report()
		fmt.Fprintf(&b, "  %s: up=%v %v term=%d last=%d %v %q %q halt=%q\n", n.cfg.Name, n.up(), r.Role, r.Term, n.last(), r.Health, r.Reason, r.Warnings, n.halt.GetReason())
	}
	return b.String()
}

func (n *node) report() *messages.Report {
	n.latest = new(messages.Report)
	if n.up() && !n.isFrozen {
		n.tell(rules.Election, &messages.StatusQuery{Id: 1})
	}
	return n.latest
}

// primary returns the serving primary with the highest term, or nil.
func (s *site) primary() *node {
	var best *node
	var term uint64
	for _, n := range s.nodes {
		if r := n.report(); r.Primary == n.cfg.Name && r.Role == messages.Role_ROLE_PRIMARY && r.Term > term {
			best, term = n, r.Term
		}
	}
	return best
}

func (s *site) health() messages.Health {
	if p := s.primary(); p != nil {
		return p.report().Health
	}
	return messages.Health_HEALTH_UNAVAILABLE
}

func (s *site) awaitHealth(health messages.Health) {
	s.t.Helper()
	s.await(health.String(), func() bool { return s.health() == health })
}

func (s *site) isolate(n *node) {
	for _, other := range s.nodes {
		s.cut(n, other)
	}
}

func (s *site) cut(a, b *node) { s.cuts[[2]*node{a, b}], s.cuts[[2]*node{b, a}] = true, true }

func (s *site) heal() { clear(s.cuts) }

// ask starts a call, and returns the id of its reply.
func (n *node) ask(target rules.Target, call *messages.Call) uint64 {
	n.calls++
	call.Id = n.calls
	if batch := call.GetBatch(); batch != nil {
		batch.Lane = call.Id
	}
	n.later(0, func() { n.tell(target, call) })
	return call.Id
}

func (n *node) startWrites(count int) uint64 {
	batch := &messages.Batch{Writes: make([]*messages.Write, count)}
	for i := range batch.Writes {
		batch.Writes[i] = &messages.Write{Tree: "t", Ops: []*messages.Op{{Key: []byte("k")}}}
	}
	return n.ask(rules.Role, &messages.Call{Request: &messages.Call_Batch{Batch: batch}})
}

func (n *node) startRead() uint64 {
	return n.ask(rules.Election, &messages.Call{Request: &messages.Call_Barrier{Barrier: new(messages.Barrier)}})
}

func (s *site) reply(id uint64) *messages.Reply {
	s.t.Helper()
	s.await("a reply", func() bool { return s.replies[id] != nil })
	return s.replies[id]
}

// write makes a write that must be acknowledged with so many copies.
func (n *node) write(copies uint32) {
	n.t.Helper()
	if reply := n.reply(n.startWrites(1)); reply.Code != messages.Code_OK || reply.Copies != copies {
		n.t.Fatalf("a write through %s got %v, and should have %d copies:\n%s", n.cfg.Name, reply, copies, n.site)
	}
}

func (n *node) startChange(action messages.MemberChange_Action, name string) uint64 {
	return n.ask(rules.Role, &messages.Call{Request: &messages.Call_MemberChange{MemberChange: &messages.MemberChange{Action: action, Name: name}}})
}

func (n *node) change(action messages.MemberChange_Action, name string) *messages.Reply {
	n.t.Helper()
	return n.reply(n.startChange(action, name))
}

// load starts a write on the primary at each step for a while.
func (s *site) load(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.step() {
		if p := s.primary(); p != nil {
			p.startWrites(1)
		}
	}
}

// checkNothingLost waits for a primary, which must have every acknowledged write.
func (s *site) checkNothingLost() {
	s.t.Helper()
	s.await("a primary", func() bool { return s.primary() != nil })
	p := s.primary()
	for _, id := range s.acked {
		if !slices.Contains(p.state.writes, id) {
			s.t.Fatalf("%s lacks acknowledged write %d:\n%s", p.cfg.Name, id, s)
		}
	}
}

func (n *node) member(name string) *messages.MemberReport {
	for _, row := range n.report().Members {
		if row.Member.Name == name {
			return row
		}
	}
	return nil
}
