package sim

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/rules"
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
	label   *messages.Identity
	damaged bool
	log     log
	state   volatileState
}

func newDisk(n *node) *disk {
	label := &messages.Identity{Id: n.random.Uint64N(1<<62) + 1, Witness: n.config.Witness, FormatVersion: n.config.MaxLevel}
	d := &disk{label: label, log: log{node: n}, state: volatileState{node: n}}
	n.disks = append(n.disks, d)
	return d
}

func (d *disk) id() uint64 { return d.label.Id }

// directory is a node's disk, whichever that is by now, as an actors.Directory.
type directory struct{ node *node }

func (d directory) Identity() *messages.Identity { return d.node.disk.label }

func (d directory) Relabel(label *messages.Identity) error {
	d.node.disk.label = label
	d.node.checkStamp()
	return nil
}

func (d directory) Fill(start actors.Enrolment) error {
	if start.Founding != nil {
		d.node.disk.state.found(start)
	}
	return nil
}

func (d directory) Open() (*actors.Storage, error) {
	disk := d.node.disk
	if disk.damaged {
		return nil, rules.ErrCorrupt
	}
	disk.state.recover()
	return &actors.Storage{Log: &disk.log, State: &disk.state, Source: source{&disk.state}, Close: d.refused}, nil
}

// refused follows the lifecycle's finding fault with a disk that was not damaged.
func (d directory) refused() error {
	n := d.node
	n.fail("%s cannot restart with its state at entry %v, and a log of %v to %v", n.name, n.disk.state.applied(), n.disk.log.base, n.disk.log.last())
	return nil
}

func (d directory) SetAside(reason string) error {
	n, former := d.node, d.node.disk.label.Membership
	if !n.disk.damaged {
		n.fail("%s sets a sound directory aside: %s", n.name, reason)
	}
	n.Counts["directory set aside"]++
	n.wipe()
	n.disk.label.Membership, n.disk.label.FormatVersion = former, messages.Level(former.Level)
	return nil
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

func (l *log) Recovered() (hard *messages.HardState, base *messages.EntryID, termStarts []*messages.EntryID, last uint64) {
	for i, e := range l.entries {
		if i == 0 || e.Term != l.entries[i-1].Term {
			termStarts = append(termStarts, &messages.EntryID{Index: e.Index, Term: e.Term})
		}
	}
	return l.hard, l.base.message(), termStarts, l.last().index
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
		n.checkLevels(entries)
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
