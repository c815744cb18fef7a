package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// pastTree is a history tree. Every link's globs cover it, and yet each site has its own.
const pastTree = sharedPrefix + "past"

var pastKeys = []string{secret + "a", secret + "a\x00", secret + "b", secret + "c"}

func (c *client) writePast() {
	var change func(depth int) []*messages.Op
	change = func(depth int) []*messages.Op {
		key := pick(c.world, pastKeys...)
		switch choice := c.random.IntN(10); {
		case choice < 2 && depth < 2:
			compare := &messages.Op{Kind: messages.Op_COMPARE, Key: []byte(key), History: &messages.HistoryOp{Relation: messages.HistoryOp_GREATER, Number: c.random.Int64N(2)}}
			thens, elses := append(change(depth+1), change(depth+1)...), change(depth+1)
			branch := &messages.Op{Kind: messages.Op_BRANCH, History: &messages.HistoryOp{Compares: 1, ThenOps: uint32(len(thens)), ElseOps: uint32(len(elses))}}
			return slices.Concat(ops(branch, compare), thens, elses)
		case choice < 4:
			return ops(&messages.Op{Kind: messages.Op_DELETE, Key: []byte(key), End: pick(c.world, nil, nil, model.NoBound)})
		}
		put := op(messages.Op_PUT, key, c.freshValue())
		put.Lease = pick(c.world, 0, c.lease)
		return ops(put)
	}
	write := &messages.Write{Tree: pastTree, Mode: messages.Mode_MODE_HISTORY, Ops: change(0)}
	if c.chance(10) {
		write.Ops = ops(&messages.Op{Kind: messages.Op_COMPACT, History: &messages.HistoryOp{Revision: c.past.latest - c.random.Int64N(3)}})
	} else if c.chance(2) {
		write = &messages.Write{Tree: pastTree, Ops: ops(&messages.Op{Kind: messages.Op_DROP_TREE})}
	}
	c.write(write, func(*messages.BatchResult) {})
}

// pastBook is what a site's history tree must have been at each revision, from the log's order alone.
type pastBook struct {
	latest int64
	states map[int64]map[string]pastEntry
	// changes has those of each revision that the book has seen made.
	changes map[int64][]string
	// lost is set while the book cannot follow. It then takes up the tree as it finds it.
	lost bool
	// given is the highest revision that the site gave out before it was restored, or 0.
	given int64
}

type pastEntry struct {
	value                     string
	revision, created, writes int64
	lease                     uint64
}

func entryIn(found *messages.KeyValue) pastEntry {
	return pastEntry{string(found.Value), int64(found.Time), found.Created, found.Writes, found.Lease}
}

// draft is a revision in the making.
type draft struct {
	revision int64
	keys     map[string]pastEntry
	changes  []string
	branches []bool
	deleted  []int64
}

func (b *pastBook) draft() *draft {
	return &draft{revision: b.latest + 1, keys: maps.Clone(b.states[b.latest])}
}

func (b *pastBook) keep(d *draft) {
	if len(d.changes) > 0 {
		b.latest, b.states[d.revision], b.changes[d.revision] = d.revision, d.keys, d.changes
	}
}

func (d *draft) deleteIf(goes func(key string) bool) (count int64) {
	for _, key := range slices.Sorted(maps.Keys(d.keys)) {
		if goes(key) {
			delete(d.keys, key)
			d.changes, count = append(d.changes, fmt.Sprint(key, pastEntry{revision: d.revision})), count+1
		}
	}
	return count
}

func (d *draft) do(list []*messages.Op, before map[string]pastEntry) {
	for ; len(list) > 0; list = list[1:] {
		switch op, key := list[0], string(list[0].Key); op.Kind {
		case messages.Op_BRANCH:
			thens, elses := list[2:][:op.History.ThenOps], list[2+op.History.ThenOps:][:op.History.ElseOps]
			holds := before[string(list[1].Key)].writes > list[1].History.Number
			if d.branches = append(d.branches, holds); holds {
				d.do(thens, before)
			} else {
				d.do(elses, before)
			}
			list = list[1+len(thens)+len(elses):]
		case messages.Op_DELETE:
			d.deleted = append(d.deleted, d.deleteIf(func(other string) bool { return other == key || (len(op.End) > 0 && other > key) }))
		default:
			old := d.keys[key]
			d.keys[key] = pastEntry{string(op.Value), d.revision, cmp.Or(old.created, d.revision), old.writes + 1, op.Lease}
			d.changes = append(d.changes, fmt.Sprint(key, d.keys[key]))
		}
	}
}

// enterPast follows a write that is applied for the first time.
func (n *node) enterPast(write *messages.Write, result *messages.BatchResult) {
	b := &n.past
	if write.Tree != pastTree || isRefused(result) || b.lost {
		return
	}
	outcome := result.Exceptions[0]
	switch write.Ops[0].Kind {
	case messages.Op_DROP_TREE:
		b.lost = true
		return
	case messages.Op_COMPACT:
		n.Counts["history compacted"]++
		return
	}
	// Leases that have ended since the last write have made revisions too.
	before := outcome.Revision
	if slices.ContainsFunc(outcome.Counts, func(count int64) bool { return count > 0 }) || len(model.Retrace(write.Ops, outcome.Branches)) > len(outcome.Counts) {
		before--
	}
	if n.followLeases(before); b.lost {
		return
	}
	d := b.draft()
	d.do(write.Ops, b.states[b.latest])
	if b.keep(d); outcome.Revision != b.latest || !slices.Equal(outcome.Branches, d.branches) || !slices.Equal(outcome.Counts, d.deleted) {
		n.fail("%s answers a write to its history with %v, and should have with revision %d, %v and %v", n.name, outcome, b.latest, d.branches, d.deleted)
	}
	n.Counts["revision made"] += min(1, len(d.changes))
}

// followLeases takes each revision through one for the end of a lease, which must take all its keys and no other.
func (n *node) followLeases(through int64) {
	for b := &n.past; b.latest < through && !b.lost; {
		page := n.changesOf(b.latest + 1)
		if b.lost = page.Gone; b.lost {
			return
		}
		d, lease := b.draft(), b.states[b.latest][string(page.Changes[0].Entry.Key)].lease
		if lease == 0 || must(n.disk.state.Lookup(&messages.LookupRequest{Lease: lease})).Lease != nil {
			n.fail("%s has made revision %d with no write, and no end of a lease", n.name, d.revision)
		}
		d.deleteIf(func(key string) bool { return d.keys[key].lease == lease })
		b.keep(d)
		n.Counts["revision made by a lease"]++
	}
}

func (n *node) changesOf(revision int64) *model.ChangePage {
	return must(n.disk.state.ReadChanges(model.ChangeQuery{
		Tree: pastTree, Keys: model.Spans{{}}, From: model.Moment{Revision: revision}, Before: model.Moment{Revision: revision + 1},
	}))
}

func (n *node) readPast(revision int64) map[string]pastEntry {
	keys := map[string]pastEntry{}
	for _, found := range must(n.disk.state.ReadHistory(&messages.HistoryQuery{Tree: pastTree, End: model.NoBound, Revision: revision, Reverse: n.chance(30), Begun: true})).Entries {
		keys[string(found.Key)] = entryIn(found)
	}
	return keys
}

// checkPast reads some of what a node keeps. With first set, no node has applied as much before.
func (n *node) checkPast(first bool) {
	b := &n.past
	if n.disk.state.Meta().MustLift() {
		return
	}
	has := must(n.disk.state.ReadHistory(&messages.HistoryQuery{Tree: pastTree})).Revisions
	if first {
		if has.Latest < b.latest || has.Latest <= b.given {
			n.fail("the revision at %s has gone back to %d, from %d", n.name, has.Latest, max(b.latest, b.given))
		}
		if n.followLeases(has.Latest); b.lost {
			b.latest, b.states[has.Latest], b.lost = has.Latest, n.readPast(has.Latest), false
			n.Counts["revision lifted"] += int(min(1, b.given))
			b.given = 0
		}
	}
	oldest := max(1, has.Kept)
	for _, revision := range []int64{oldest, oldest + n.random.Int64N(has.Latest-oldest+1), has.Latest} {
		if want, known := b.states[revision]; known && !maps.Equal(n.readPast(revision), want) {
			n.fail("%s reads revision %d as %v, which was %v", n.name, revision, n.readPast(revision), want)
		}
		var got []string
		for _, change := range n.changesOf(revision).Changes {
			got = append(got, fmt.Sprint(string(change.Entry.Key), entryIn(change.Entry)))
		}
		if want, known := b.changes[revision]; known && !slices.Equal(got, want) {
			n.fail("%s gives the changes of revision %d as %s, which were %s", n.name, revision, strings.Join(got, " "), strings.Join(want, " "))
		}
	}
	n.Counts["history trimmed"] += int(min(1, max(0, has.Trimmed-has.Opaque)))
}

// newPastBook returns that of a site which starts from a backup, if it has one.
func newPastBook(from backup) pastBook {
	return pastBook{
		latest: 1, states: map[int64]map[string]pastEntry{1: {}}, changes: map[int64][]string{},
		lost: from.hasPast, given: from.given,
	}
}
