package sim

import (
	"errors"
	"math"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// release is what a node runs. Release 1 is played by today's rules held at level
// 1, which like it cannot open a directory of a later format.
type release int

const (
	current release = iota
	heldAtLevel1
	release1
)

func (r release) maxLevel() uint32 {
	if r == current {
		return messages.MaxLevel
	}
	return messages.FirstLevel
}

func (s *site) anyRelease() release {
	// Founders that would hold the site below its backup's format are refused.
	if !s.upgrades || s.calm || s.backup.format > messages.FirstLevel {
		return current
	}
	return pick(s.world, current, current, current, heldAtLevel1, release1)
}

// level is the highest that any of the site's nodes has applied.
func (l *ledger) level() uint32 { return messages.Level(l.roster().GetLevel()) }

// changeRelease restarts a node on another release. An upgrade of one is often an
// upgrade of all, or else a site would seldom get as far as a raise.
func (n *node) changeRelease() {
	if n.chance(30) {
		n.upgradeAll()
		return
	}
	n.release = n.anyRelease()
	n.crash(n.chance(50))
}

func (s *site) upgradeAll() {
	for _, n := range s.nodes {
		if n.release = current; n.config.MaxLevel < messages.MaxLevel {
			n.crash(true)
		}
	}
}

// chooseRelease does what comes before the lifecycle as a process starts.
func (n *node) chooseRelease() {
	label := n.disk.label
	switch {
	case label.FormatVersion <= n.release.maxLevel():
		if n.release == release1 && n.config.MaxLevel > messages.FirstLevel && label.Membership != nil {
			n.Counts["went back to release 1"]++
		}
	case n.release == release1:
		n.tell(n.name, "is refused by release 1, and is started with --max-level 1")
		n.release = heldAtLevel1
		fallthrough
	default:
		// An empty directory would take a new id, which is no safer than a wipe.
		if label.Membership == nil {
			n.release = current
		}
	}
	n.config.MaxLevel = n.release.maxLevel()
}

// stamp may end in a crash and another release, which is where a raise is most delicate.
func (n *node) stamp(m *messages.Stamp) {
	n.later(n.between(0, pick(n.world, ms, 20*ms)), func() {
		if m.Format < n.disk.label.FormatVersion {
			n.Counts["stamp taken back"]++
		}
		n.tell(n.name, "stamps format %d", m.Format)
		check(actors.KeepStamp(directory{n}, m))
		n.post(rules.Election, m)
		if victim := n.anyNode(); !n.calm && !n.probing && n.chance(25) {
			victim.release = victim.anyRelease()
			victim.crashSoon()
		}
	})
}

// checkLevels sees the entries that a log is about to hold.
func (n *node) checkLevels(entries []*messages.Entry) {
	if !n.upgrades {
		return
	}
	for _, e := range entries {
		var level uint32
		if e.ChangesMembership {
			var change raftpb.ConfChangeV2
			var roster messages.Membership
			check(errors.Join(proto.Unmarshal(e.Data, &change), roster.UnmarshalVT(change.Context)))
			level = roster.Level
		} else {
			var proposal messages.Proposal
			check(proposal.UnmarshalVTUnsafe(e.Data))
			level = proposal.Level
			if slices.ContainsFunc(proposal.Batches, func(b *messages.Batch) bool { return b.Level() > messages.Level(level) }) {
				n.fail("entry %d is of level %d, and holds a batch of a higher one", e.Index, messages.Level(level))
			}
		}
		if format := n.disk.label.FormatVersion; level > format {
			n.fail("%s stores entry %d, of level %d, under the stamp of format %d", n.name, e.Index, level, format)
		}
	}
}

// checkStamp holds a directory's stamp against all that is in it.
func (n *node) checkStamp() {
	n.checkLevels(n.disk.log.entries)
	if level, format := n.disk.state.base.meta.GetMembership().GetLevel(), n.disk.label.FormatVersion; level > format {
		n.fail("%s has a state of level %d under the stamp of format %d", n.name, level, format)
	}
}

// checkRaise sees a roster as it is first applied.
func (s *site) checkRaise(roster *messages.Membership) {
	level := messages.Level(roster.Level)
	if level < s.level() {
		s.fail("%s falls to level %d", s.name, level)
	} else if level == s.level() {
		return
	}
	s.Counts["level raised"]++
	for _, d := range s.disks {
		if member := election.Listed(roster, d.id()); member != nil && d.label.FormatVersion < level {
			s.fail("%s rises to level %d, while %s could still run release 1", s.name, level, member.Name)
		}
	}
}

// tryLevel2 sends an op that release 1 does not know. Level 2 does not either, so it
// changes nothing, but it may enter the log only at that level.
func (c *client) tryLevel2() {
	unknown := &messages.Write{Tree: localValues, Ops: ops(op(math.MaxInt8, secret, ""))}
	batch := &messages.Batch{Lane: c.next(), Sequence: 1, After: math.MaxUint64, Writes: []*messages.Write{unknown}}
	c.anyDataNode().call(&messages.Call{Request: &messages.Call_Batch{Batch: batch}}, c.patience(), func(reply *messages.Reply) {
		switch reply.Code {
		case messages.Code_NEEDS_UPGRADE:
			c.Counts["level 2 refused"]++
		case messages.Code_OK:
			c.Counts["level 2 taken"]++
		}
		c.rest()
	})
}
