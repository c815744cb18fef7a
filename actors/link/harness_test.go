package link

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// pair is two linked primaries on simulated time. Effects are carried out one at
// a time, in the order that they were made.
type pair struct {
	t          *testing.T
	now        time.Time
	east, west *site
	agenda     []func()
}

// site is a manager and its children, with a plain state in place of the store.
type site struct {
	*pair
	// Source is nil, and stands for the methods that these tests never reach.
	Source
	name        string
	incarnation uint64
	other       *site
	globs       []string
	dormant     bool
	trees       map[string]*tree

	manager  *Manager
	children map[string]rules.Machine
	// ends has, for each open connection, its number at the other site.
	ends map[uint64]uint64

	// delay, if set, picks effects to keep in delayed. outcome is what the log says of each step.
	delay   func(rules.Effect) bool
	delayed []rules.Effect
	outcome messages.Code
	// panics, if set, says whether a child is to panic in place of taking a message.
	panics func(child string, m proto.Message) bool

	managerSteps int
	notes        []*messages.LinkNote
	// starts has the times at which each child was given a machine.
	starts map[string][]time.Time
	// sent is all that went to the other site.
	sent []*messages.LinkMessage
}

type tree struct {
	mode messages.Mode
	feed [][]byte
	// cursor is in the other site's feed, from which so many records have been applied.
	cursor  *messages.Cursor
	applied int
}

// plainChecks refuses only a tree with a space in its name.
type plainChecks struct{ Checks }

const maxReceivers = 20_000

func (plainChecks) MaxTrees() int { return maxReceivers }

func (plainChecks) ValidateTree(name string) error {
	if strings.Contains(name, " ") {
		return errors.New("a space")
	}
	return nil
}
func (plainChecks) ValidateCursor(*messages.Cursor) error { return nil }
func (plainChecks) ValidateRecord(*messages.Record) error { return nil }

// newPair links two sites, of which west takes the trees that match a glob.
func newPair(t *testing.T, westTakes string) *pair {
	p := &pair{t: t, now: time.Unix(1000, 0)}
	p.east, p.west = p.newSite("east", 1, "*"), p.newSite("west", 2, westTakes)
	p.east.other, p.west.other = p.west, p.east
	p.east.tell(&messages.Announcement{Serving: true, Term: 1})
	p.west.tell(&messages.Announcement{Serving: true, Term: 1})
	p.runFor(time.Second)
	return p
}

func (p *pair) newSite(name string, incarnation uint64, glob string) *site {
	s := &site{
		pair: p, name: name, incarnation: incarnation, globs: []string{glob}, trees: map[string]*tree{},
		children: map[string]rules.Machine{}, ends: map[uint64]uint64{}, starts: map[string][]time.Time{},
	}
	s.manager = NewManager(Config{Site: name, Source: s, Checks: plainChecks{}, Codec: must(codec.New(codec.Options{}))})
	return s
}

// settle does all that can be done with no time passing.
func (p *pair) settle() {
	for len(p.agenda) > 0 {
		next := p.agenda[0]
		p.agenda = p.agenda[1:]
		next()
	}
}

// deadline is the earliest of any machine's.
func (p *pair) deadline() (deadline time.Time) {
	for _, s := range []*site{p.east, p.west} {
		deadline = rules.Earliest(deadline, s.manager.Deadline())
		for _, child := range s.children {
			deadline = rules.Earliest(deadline, child.Deadline())
		}
	}
	return deadline
}

func (p *pair) runFor(d time.Duration) {
	end := p.now.Add(d)
	for p.settle(); p.now.Before(end); p.settle() {
		p.now = rules.Earliest(p.deadline(), end)
		for _, s := range []*site{p.east, p.west} {
			s.flush(s.manager)
			for _, name := range slices.Sorted(maps.Keys(s.children)) {
				s.flush(s.children[name])
			}
		}
	}
}

func (s *site) flush(machine rules.Machine) {
	for _, effect := range machine.Flush(s.now) {
		if effect.To == rules.Links {
			s.tell(effect.Message)
		} else {
			s.post(effect)
		}
	}
}

func (s *site) tell(m proto.Message) { s.manager.Route(m, s.post) }

func (s *site) post(effect rules.Effect) {
	if s.delay != nil && s.delay(effect) {
		s.delayed = append(s.delayed, effect)
	} else {
		s.agenda = append(s.agenda, func() { s.perform(effect) })
	}
}

// resume ends the delay, and carries out what it kept.
func (s *site) resume() {
	delayed := s.delayed
	s.delay, s.delayed = nil, nil
	for _, effect := range delayed {
		s.post(effect)
	}
	s.settle()
}

func isStep(effect rules.Effect) bool { return effect.To == rules.Role }

func (s *site) perform(effect rules.Effect) {
	switch effect.To {
	case rules.Links:
		s.managerSteps++
		s.manager.Step(s.now, effect.Message)
		s.flush(s.manager)
	case rules.Child:
		s.tendChild(effect)
	case rules.Role:
		s.commit(effect.Message.(*messages.Call))
	case rules.Monitor:
		s.notes = append(s.notes, effect.Message.(*messages.LinkNote))
	case rules.Host:
		s.host(effect.Message)
	}
}

func (s *site) tendChild(effect rules.Effect) {
	name := effect.Address
	switch child := s.children[name]; {
	case effect.Spawn != nil:
		s.children[name], s.starts[name] = effect.Spawn, append(s.starts[name], s.now)
		s.flush(effect.Spawn)
	case effect.Message == nil:
		delete(s.children, name)
	case child == nil:
	case s.panics != nil && s.panics(name, effect.Message):
		delete(s.children, name)
		s.tell(&messages.ChildFailed{Name: name, Reason: "boom", Stack: "the stack"})
	default:
		child.Step(s.now, effect.Message)
		s.flush(child)
	}
}

func (s *site) commit(call *messages.Call) {
	step, reply := call.GetBatch().LinkStep, &messages.Reply{Id: call.Id, Code: s.outcome}
	if d := step.GetDelivery(); d != nil {
		if t := s.tree(step.Tree); codec.CheckShipment(&messages.Shipment{Before: d.Before, After: d.After}, t.cursor) != nil {
			reply.Code = messages.Code_WRONG_CURSOR
		} else {
			t.cursor, t.applied = d.After, t.applied+len(d.Records)
		}
	}
	if call.ForLinks {
		s.tell(reply)
	} else {
		s.post(rules.Effect{To: rules.Child, Address: call.ForChild, Message: reply})
	}
}

func (s *site) host(message proto.Message) {
	switch m := message.(type) {
	case *messages.DialLink:
		s.ends[m.Connection], s.other.ends[FirstInbound+m.Connection] = FirstInbound+m.Connection, m.Connection
	case *messages.LinkTraffic:
		if end, open := s.ends[m.Connection]; open {
			s.sent = append(s.sent, m.Message)
			s.other.tell(&messages.LinkTraffic{Connection: end, Message: m.Message})
		}
	case *messages.HangUp:
		if end, open := s.ends[m.Connection]; open {
			delete(s.ends, m.Connection)
			delete(s.other.ends, end)
			s.tell(&messages.LinkClosed{Connection: m.Connection})
			s.other.tell(&messages.LinkClosed{Connection: end})
		}
	}
}

func (s *site) tree(name string) *tree {
	if s.trees[name] == nil {
		s.trees[name] = &tree{cursor: &messages.Cursor{Incarnation: s.other.incarnation}}
	}
	return s.trees[name]
}

// write adds records to a tree's feed, as the applier would.
func (s *site) write(name string, records, valueBytes int) {
	record := &messages.Record{Key: []byte("k"), Value: make([]byte, valueBytes), Time: 1, Origin: s.incarnation}
	t := s.tree(name)
	t.feed = append(t.feed, slices.Repeat([][]byte{must(codec.AppendRecord(nil, record))}, records)...)
	s.tell(&messages.Changed{Trees: []string{name}})
}

// startTrees returns the names of some new trees, which are streaming and idle.
func (s *site) startTrees(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("t", i))
		s.write(names[i], 1, 1)
	}
	s.runFor(time.Second)
	s.sent = nil
	return names
}

// shipments returns the tree of each shipment that has been sent, in order.
func (s *site) shipments() (trees []string) {
	for _, m := range s.sent {
		if m.GetShipment() != nil {
			trees = append(trees, m.Tree)
		}
	}
	return trees
}

func (s *site) row(name string) *messages.Shipping {
	rows := s.manager.report().Trees
	return rows[slices.IndexFunc(rows, func(row *messages.Shipping) bool { return row.Tree == name })]
}

func (s *site) logged(text string) (times int) {
	for _, note := range s.notes {
		if strings.Contains(note.Text+note.Reason, text) {
			times++
		}
	}
	return times
}

// checkShipped fails unless the other site has applied each record once, and the status says so.
func (s *site) checkShipped(names ...string) {
	s.t.Helper()
	for _, name := range names {
		row, written := s.row(name), len(s.tree(name).feed)
		if applied := s.other.tree(name).applied; applied != written || row.State != messages.LinkState_LINK_STREAMING || row.Acknowledged != uint64(written) {
			s.t.Fatalf("%d of %d records were applied, and the status is %v", applied, written, row)
		}
	}
}

func (*site) Meta() *messages.StateMeta { return new(messages.StateMeta) }

func (*site) DictionaryFor(string) (*codec.Dictionary, bool) { return nil, false }

func (*site) TreeNames() (map[string]bool, error) { return nil, nil }

func (s *site) Links() ([]*messages.LinkSettings, error) {
	return []*messages.LinkSettings{{Site: s.other.name, Addresses: []string{s.other.name}, Trees: s.globs, Dormant: s.dormant}}, nil
}

func (s *site) TreeState(name, _ string, _ bool) (*messages.TreeState, error) {
	t := s.tree(name)
	pairing := &messages.Pairing{OwnIncarnation: s.incarnation, PeerIncarnation: s.other.incarnation, Cursor: t.cursor}
	return &messages.TreeState{Incarnation: s.incarnation, Mode: t.mode, Head: uint64(len(t.feed)), HeadTime: 1, Pairing: pairing}, nil
}

func (s *site) ReadFeed(name string, after uint64, _ int) (*messages.FeedPage, error) {
	feed := s.tree(name).feed
	row := &messages.FeedRow{First: after + 1, Stamp: 1, Runs: []*messages.FeedRun{{Origin: s.incarnation, Records: feed[after:]}}}
	return &messages.FeedPage{Head: uint64(len(feed)), Rows: []*messages.FeedRow{row}}, nil
}
