package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

const maxNodes = 5

var siteNames = []string{"east", "west", "north"}

// site is a site from its founding until it is restored or emptied.
type site struct {
	*world
	index int
	name  string
	nodes []*node
	// disks has wiped ones too.
	disks     []*disk
	clients   []*client
	backup    backup
	abandoned bool

	weather
	ledger
	history history
	// probing holds off other faults, and orders counts those that an operator awaits.
	probing bool
	orders  int
	// linkedTo has the sites that it is known to have added a link to.
	linkedTo [3]bool
	shipping *messages.LinkReport
	// receives has the one-way trees that it may not write.
	receives     map[string]bool
	had          map[moment]uint64
	lastConflict uint64
}

func (w *world) foundSite(index int, shape string, backup backup) *site {
	s := &site{world: w, index: index, name: siteNames[index], backup: backup, ledger: newLedger(), receives: map[string]bool{}, had: map[moment]uint64{}}
	s.past = newPastBook(backup)
	founders := map[string]string{}
	for _, kind := range shape {
		n := s.addNode(kind)
		founders[n.name], n.config.Founders = n.config.Address, founders
		if strings.Count(shape, "d") > 1 {
			n.config.MinCopies = w.minCopies
		}
		n.later(w.between(0, 50*ms), n.start)
	}
	if backup.directory != nil {
		s.nodes[0].rollBackTo(backup.directory)
	}
	for range reader + 1 {
		s.addClient()
	}
	s.after(w.between(0, time.Second), s.disturb)
	if len(w.links) > 0 {
		s.after(0, s.watchLinks)
	}
	for _, pair := range w.links {
		if i := slices.Index(pair[:], index); i >= 0 {
			s.after(w.between(0, pick(w, 0, 0, time.Second)), func() { s.addLink(pair[1-i]) })
		}
	}
	return s
}

func (s *site) addressOf(i int) string { return fmt.Sprintf("%s-%c:1", s.name, 'a'+i) }

func (s *site) addNode(kind rune) *node {
	address := s.addressOf(len(s.nodes))
	n := &node{site: s, name: strings.TrimSuffix(address, ":1"), release: s.anyRelease()}
	n.settings = actors.Settings{
		Rules: election.Config{
			Name: n.name, Address: address, Witness: kind == 'w', Priority: pick[int32](s.world, 0, 0, 0, 1),
			MinCopies: 1, MaxLevel: n.release.maxLevel(), LogBytes: int64(s.logEntries) * entryBytes, Timing: timing,
		},
		Links: link.Config{Codec: s.codec, Compression: codec.DefaultCompression, Encoder: s.encoder, ClockBound: clockBound, Checks: model.PeerChecks{}},
		Site:  s.name, WantsVote: kind != 'r', PendingBytes: 1 << 20, FeedBytes: int64(s.feedBytes), TombstoneAge: s.tombstoneAge, HistoryAge: s.historyAge,
	}
	n.config = &n.settings.Rules
	n.disk = newDisk(n)
	s.nodes, s.addresses[address] = append(s.nodes, n), n
	return n
}

func (s *site) anyNode() *node { return pick(s.world, s.nodes...) }

func (s *site) anyDataNode() *node {
	for {
		if n := s.anyNode(); !n.config.Witness {
			return n
		}
	}
}

// primary returns the node that serves in the latest term, or nil.
func (s *site) primary() *node {
	var latest *node
	for _, n := range s.nodes {
		if n.serving() && (latest == nil || n.life.news.Term > latest.life.news.Term) {
			latest = n
		}
	}
	return latest
}

// nodeOf returns the node that has a member's disk, or nil if that was wiped or damaged.
func (s *site) nodeOf(m *messages.Member) *node {
	if n := s.addresses[m.Address]; n.disk.id() == m.Id && !n.disk.damaged {
		return n
	}
	return nil
}

// whole reports whether every member still has its disk.
func (s *site) whole() bool {
	return !slices.ContainsFunc(s.roster().GetMembers(), func(m *messages.Member) bool { return s.nodeOf(m) == nil })
}

func (s *site) abandon() {
	s.abandoned = true
	for _, n := range s.nodes {
		n.stop(false)
		n.disk.state.close()
	}
}

// describe ends a trace with how each node stands.
func (s *site) describe() {
	for _, n := range s.nodes {
		var report *messages.Report
		if n.up() {
			report = n.life.report
		}
		s.tell(n.name, "at the end: up %v, %v in term %d, log to %v, applied %d, %v %q", n.up(),
			report.GetRole(), report.GetTerm(), n.disk.last(), n.disk.state.applied().index, report.GetHealth(), report.GetReason())
	}
}
