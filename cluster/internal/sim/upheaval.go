package sim

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// What is here forfeits writes or tombstones, so until the aftermath sites need only agree.

// backup is what a site starts from. The zero value is an empty site.
type backup struct {
	// dump is for a restore. A copy of its only node's directory rolls a site back.
	dump      []byte
	directory *disk
	// format is the oldest that the dump could have been asked for in.
	format uint32
	// local is what it has under each of localKeys.
	local map[string]string
	// hasPast is set if it has a history tree, of which the lost site went on to give out this revision.
	hasPast bool
	given   int64
}

// checksum stands for the dump's, and is nil if there is none.
func (b *backup) checksum() []byte { return b.dump[max(0, len(b.dump)-sha256.Size):] }

func (n *node) takeBackup() backup {
	taken, d := backup{local: map[string]string{}, hasPast: n.disk.state.Meta().Histories != nil}, n.disk
	for _, key := range localKeys {
		taken.local[key] = d.state.localValue(key)
	}
	// A rollback can be seen only while the feed still has the peer's cursor.
	if len(n.nodes) > 1 || d.log.last() != d.state.applied() || n.feedBytes < ampleFeedBytes {
		taken.dump, taken.format = bytesOf(must(d.state.Backup())), messages.Level(d.state.Meta().Format)
		return taken
	}
	taken.directory = &disk{
		label: d.label,
		log:   log{hard: d.log.hard, base: d.log.base, entries: slices.Clone(d.log.entries)},
		state: volatileState{base: d.state.base, writes: slices.Clone(d.state.writes), synced: len(d.state.writes)},
	}
	return taken
}

func (n *node) rollBackTo(d *disk) {
	*n.disk = *d
	n.disk.log.node, n.disk.state.node = n, n
	n.frontier = d.state.applied().index
	n.founded(d.label.Membership)
}

// refound loses a whole site a little later, and starts it again: empty, or from
// a backup that is taken now.
func (s *site) refound() {
	var taken backup
	if p := s.primary(); p != nil && s.chance(75) {
		taken = p.takeBackup()
	}
	s.after(s.outage(), func() {
		if s.calm || !s.upheavals || s.probing || s.abandoned {
			return
		}
		s.tell(s.name, "   is lost; restored: %v, rolled back: %v", taken.dump != nil, taken.directory != nil)
		if s.checkHistory(); taken.hasPast && taken.dump != nil {
			taken.given = s.past.latest
		}
		s.abandon()
		s.sites[s.index] = s.foundSite(s.index, s.shapes[s.index], taken)
	})
}

// unlink removes a link for a while, which may be longer than the tombstone age.
func (s *site) unlink() {
	p, to := s.primary(), s.otherSite().index
	if p == nil || !s.linkedTo[to] {
		return
	}
	s.linkedTo[to] = false
	removal := &messages.LinkChange{Change: &messages.LinkChange_Remove{Remove: siteNames[to]}}
	p.call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: removal}}, time.Hour, func(*messages.Reply) {
		s.after(s.outage(), func() { s.addLink(to) })
	})
}

// resolve decides for one link that waits for an operator, if there is any.
func (s *site) resolve() {
	if s.primary() != nil {
		s.decide(&messages.Resolution{Site: s.otherSite().name, Discard: s.chance(40)})
	}
}

func (s *site) decide(decision *messages.Resolution) {
	change := &messages.LinkChange{Change: &messages.LinkChange_Resolve{Resolve: decision}}
	s.primary().call(&messages.Call{Request: &messages.Call_LinkChange{LinkChange: change}}, time.Second, func(reply *messages.Reply) {
		switch {
		case reply.Code == messages.Code_OK:
			s.strike(s.name, "conflict resolved", decision)
		case strings.Contains(reply.Reason, "discard one copy") && s.primary() != nil:
			// An operator would do as told. Left to chance, a rare run never discards the right copy.
			s.decide(&messages.Resolution{Site: decision.Site, Discard: true})
		}
	})
}

// beginAftermath takes what the sites have agreed on as the truth, and starts the
// ordinary faults again: whatever an upheaval left behind, every promise must hold
// from here. It declines if an empty tree has been left with two modes.
func (w *world) beginAftermath() bool {
	w.truth = newTruth()
	for i, t := range w.shared {
		modeAt := func(s *site) messages.Mode { return must(s.primary().disk.state.TreeState(t.name, "", false)).Mode }
		t.mode = modeAt(w.sites[0])
		if slices.ContainsFunc(w.sites, func(s *site) bool { return modeAt(s) != t.mode }) {
			return false
		}
		t.write = sharedTrees[slices.IndexFunc(sharedTrees, func(like tree) bool { return like.mode == t.mode })].write
		w.shared[i] = t
		rows := w.sites[0].primary().disk.state.rows(t.name)
		w.truth.adopt(t, rows)
		for _, s := range w.sites {
			s.sightings[t.name] = sighting{rows: rows}
		}
	}
	w.strike("all", "aftermath")
	w.upheavals, w.calm, w.quiet = false, false, false
	return true
}
