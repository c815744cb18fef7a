package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/messages"
)

// entryBytes is what any entry counts for against the log's bound.
const entryBytes = 128

type entryID struct{ index, term uint64 }

func idOf(id *messages.EntryID) entryID { return entryID{id.GetIndex(), id.GetTerm()} }

func (id entryID) message() *messages.EntryID {
	return &messages.EntryID{Index: id.index, Term: id.term}
}

func (id entryID) String() string { return fmt.Sprintf("%d (term %d)", id.index, id.term) }

// compare orders logs by their last entries, as a voter does.
func (id entryID) compare(other entryID) int {
	return cmp.Or(cmp.Compare(id.term, other.term), cmp.Compare(id.index, other.index))
}

// disk is a data directory.
type disk struct {
	id               uint64
	witness, damaged bool
	// roster is its label, and nil until it is a member's.
	roster *messages.Membership
	log    log
	state  state
}

func newDisk(n *node) *disk {
	d := &disk{id: n.random.Uint64N(1<<62) + 1, witness: n.config.Witness, log: log{node: n}, state: state{node: n}}
	n.disks = append(n.disks, d)
	return d
}

func (d *disk) label(roster *messages.Membership) {
	if election.Listed(roster, d.id) != nil && roster.Index > d.roster.GetIndex() {
		d.roster = roster
	}
}

func (d *disk) enrol(roster *messages.Membership) {
	d.roster = roster
	if founding := election.Founding(roster); founding != nil {
		d.state.found(founding)
	}
}

// recover returns what a starting node finds.
func (d *disk) recover() election.Stored {
	d.state.recover()
	l, applied := &d.log, d.state.applied()
	if !l.has(applied) {
		if applied != d.state.base.applied || applied.index <= l.base.index {
			l.node.fail("%s restarts with its state at entry %v, and a log of %v to %v", l.node.name, applied, l.base, l.last())
		}
		l.base, l.entries = applied, nil
	}
	stored := election.Stored{Roster: d.roster, Meta: d.state.Meta(), Hard: l.hard, Base: l.base.message(), Last: l.last().index}
	for i, e := range l.entries {
		if i == 0 || e.Term != l.entries[i-1].Term {
			stored.TermStarts = append(stored.TermStarts, &messages.EntryID{Index: e.Index, Term: e.Term})
		}
	}
	return stored
}

// holds reports whether a committed entry would be here after a power loss.
func (d *disk) holds(id entryID) bool { return d.log.has(id) || id.index <= d.state.Durable() }

// last is the last entry that a power loss would leave.
func (d *disk) last() entryID {
	if installed := d.state.base.applied; installed.index > d.log.base.index && !d.log.has(installed) {
		return installed
	}
	return d.log.last()
}

// log is an actors.Log. All that it has is synced: a write that a crash loses is
// one that was still in the log writer's mailbox.
type log struct {
	node    *node
	hard    *messages.HardState
	base    entryID
	entries []*messages.Entry
}

func (l *log) last() entryID { return l.idAt(l.base.index + uint64(len(l.entries))) }

func (l *log) idAt(index uint64) entryID {
	if index == l.base.index {
		return l.base
	}
	return entryID{index, l.entries[index-l.base.index-1].Term}
}

func (l *log) has(id entryID) bool {
	return id.index >= l.base.index && id.index <= l.last().index && l.idAt(id.index) == id
}

func (l *log) Append(restartAfter *messages.EntryID, entries []*messages.Entry, hard *messages.HardState) error {
	n := l.node
	if restartAfter != nil {
		dropped := l.entries
		l.base, l.entries = idOf(restartAfter), nil
		n.checkDropped(dropped)
	}
	if len(entries) > 0 {
		if first := entries[0].Index; first <= l.base.index || first > l.last().index+1 {
			return fmt.Errorf("entry %d does not fit a log of %v to %v", first, l.base, l.last())
		}
		kept := entries[0].Index - l.base.index - 1
		dropped := l.entries[kept:]
		if len(dropped) > 0 {
			n.Counts["log overwritten"]++
			l.entries = slices.Clone(l.entries[:kept])
		}
		l.entries = append(l.entries, entries...)
		n.checkDropped(dropped)
		if n.config.Witness {
			n.checkElectable()
		}
	}
	l.hard = hard
	return nil
}

func (l *log) Trim(through uint64) error {
	if durable := l.node.disk.state.Durable(); through > durable {
		l.node.fail("%s trims its log through entry %d, with its state synced through %d", l.node.name, through, durable)
	}
	if through > l.base.index && through <= l.last().index {
		l.base, l.entries = l.idAt(through), l.entries[through-l.base.index:]
	}
	return nil
}

func (l *log) Usage() (bytes int64, excess uint64) {
	if bound := l.node.logEntries; len(l.entries) > bound {
		excess = l.last().index - uint64(bound/2)
	}
	return int64(len(l.entries)) * entryBytes, excess
}

func (l *log) DiskLow() bool { return l.node.now < l.node.fullUntil }

func (l *log) Read(lo, hi, _ uint64) ([]*messages.Entry, error) {
	if lo <= l.base.index || hi > l.last().index+1 {
		return nil, fmt.Errorf("entries %d to %d are not in a log of %v to %v", lo, hi-1, l.base, l.last())
	}
	return l.entries[lo-l.base.index-1 : hi-l.base.index-1], nil
}
