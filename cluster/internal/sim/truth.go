package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

// truth is what the shared trees must come to, worked out from the writes of all
// sites with none of the product's merging.
type truth struct {
	// latest is each key's last write, in lww and register trees.
	latest  map[place]version
	sums    map[place]int64
	members map[place]bool
	// scanned has the twins' values that a seed has shipped one by one.
	scanned map[string]bool
	// goneEarly has the values that some site deleted or replaced before every link was added.
	goneEarly map[string]bool
}

type place struct{ tree, key, member string }

type version struct {
	time, writer uint64
	// value is "" for a delete, and for a put that will have expired.
	value string
}

func newTruth() truth {
	return truth{
		latest: map[place]version{}, sums: map[place]int64{}, members: map[place]bool{},
		scanned: map[string]bool{}, goneEarly: map[string]bool{},
	}
}

func isLoose(key []byte) bool { return strings.HasPrefix(string(key), looseKey) }

func (t *truth) enter(write *messages.Write, result *messages.BatchResult) {
	for _, op := range write.Ops {
		tree, mode := write.TreeOf(op)
		at := place{tree: tree, key: string(op.Key)}
		switch {
		case isLoose(op.Key), isRefused(result), tree == pastTree:
		case mode == counter:
			t.sums[at] += op.Amount
		case mode == set:
			at.member = string(op.Value)
			t.members[at] = op.Kind == messages.Op_INSERT
		default:
			now, before := version{result.FirstTime, result.Writer, string(op.Value)}, t.latest[at]
			if op.Ttl != 0 {
				now.value = ""
			}
			if cmp.Or(cmp.Compare(now.time, before.time), cmp.Compare(now.writer, before.writer)) >= 0 {
				t.latest[at] = now
			}
		}
	}
}

// adopt takes a tree's rows as if they had just been written.
func (t *truth) adopt(tree tree, rows []*messages.KeyValue) {
	for _, row := range rows {
		op := &messages.Op{Key: row.Key, Value: row.Value, Amount: row.Count, Ttl: row.Deadline}
		switch tree.mode {
		case set:
			op.Kind = messages.Op_INSERT
		case register:
			op.Value = row.Values[len(row.Values)-1]
		}
		t.enter(&messages.Write{Tree: tree.name, Mode: tree.mode, Ops: ops(op)}, &messages.BatchResult{FirstTime: row.Time, Writer: row.Writer})
		t.scanned[string(row.Value)] = true
	}
}

// differsFrom says how a tree's rows are wrong, or "".
func (t *truth) differsFrom(tree tree, rows []*messages.KeyValue) string {
	var want, got []string
	for at, last := range t.latest {
		if at.tree == tree.name && last.value != "" {
			want = append(want, fmt.Sprintf("%s=%.20s", at.key, last.value))
		}
	}
	for at, sum := range t.sums {
		if at.tree == tree.name {
			want = append(want, fmt.Sprintf("%s=%d", at.key, sum))
		}
	}
	for at, present := range t.members {
		if at.tree == tree.name && present {
			want = append(want, at.key+"="+at.member)
		}
	}
	for _, row := range rows {
		switch {
		case isLoose(row.Key):
		case tree.mode == counter:
			got = append(got, fmt.Sprintf("%s=%d", row.Key, row.Count))
		case tree.mode == register:
			got = append(got, fmt.Sprintf("%s=%s", row.Key, row.Values[len(row.Values)-1]))
		default:
			got = append(got, fmt.Sprintf("%s=%.20s", row.Key, row.Value))
		}
	}
	slices.Sort(want)
	if slices.Sort(got); slices.Equal(want, got) {
		return ""
	}
	return fmt.Sprintf("%s has %v, and should have %v", tree.name, got, want)
}

func (n *node) enterStep(step *messages.LinkStep, outcome *messages.BatchResult) {
	d := step.GetDelivery()
	if d == nil || len(outcome.Exceptions) > 0 {
		return
	}
	n.tell(n.name, "takes %d records of %s from %s: position %d, seeding %v, mark %d",
		len(d.Records), step.Tree, step.Site, d.After.Position, d.After.ScanKey != nil, d.Mark.GetCursor().GetPosition())
	if d.BeginsSeed && d.Before != nil {
		n.Counts["tree seeded again"]++
	}
	var r messages.Record
	for _, encoded := range d.Records {
		check(codec.DecodeRecord(encoded, &r))
		if key := string(r.Key); (key == leftTwin || key == rightTwin) && !r.Prepared && d.After.ScanKey != nil {
			n.truth.scanned[string(r.Value)] = true
		}
		if !r.Prepared {
			n.noteMoment(moment{step.Tree, string(r.Key), r.Time, r.Origin})
		}
		switch r.Kind {
		case messages.Record_PUT:
			delete(n.shownSessions, session{step.Tree, r.Time})
		case messages.Record_TOUCH:
			n.Counts["touch shipped"]++
		}
		if len(r.ValueHash) > 0 {
			n.Counts["value elided"]++
		}
	}
	if r.Prepared {
		n.Counts["batch split"]++
	}
	if n.chance(20) {
		n.ambush()
	}
}

// sightings is what a site's readers could have seen of each shared tree.
type sightings map[string]sighting

type sighting struct {
	rows []*messages.KeyValue
	// present has every value seen so far, and whether it is there now.
	present map[string]bool
}

// checkShared looks at the trees that a site has just changed.
func (n *node) checkShared(changed []string) {
	for _, t := range n.shared {
		if n.upheavals || !slices.Contains(changed, t.name) {
			continue
		}
		before, now := n.sightings[t.name], sighting{n.disk.state.rows(t.name), map[string]bool{}}
		// A link that is yet to be added holds back no tombstone.
		if n.allLinked() {
			for value := range before.present {
				now.present[value] = false
			}
		}
		for _, row := range now.rows {
			if t.mode == counter && !isLoose(row.Key) && row.Count > n.truth.sums[place{tree: t.name, key: string(row.Key)}] {
				n.fail("%s counts %d under %s, which is more than was added", n.name, row.Count, row.Key)
			}
			for _, value := range uniqueValues(t.mode, row) {
				if was, seen := before.present[value]; seen && !was && !n.truth.goneEarly[value] {
					n.fail("%s has come back in %s at %s, after it was deleted or replaced", value, t.name, n.site.name)
				}
				now.present[value] = true
			}
		}
		// The late link may bring such a value back to this site, which then ships it to the others.
		for value := range before.present {
			if _, kept := now.present[value]; !kept {
				n.truth.goneEarly[value] = true
			}
		}
		n.sightings[t.name] = now
		n.checkTwins(now.rows)
		n.checkSession(t, now.rows)
	}
}

func uniqueValues(mode messages.Mode, row *messages.KeyValue) (values []string) {
	switch {
	case row.Deadline != 0:
		// Its writer ends it by its own clock, and until then may ship it in a seed.
	case mode == register:
		for _, value := range row.Values {
			values = append(values, fmt.Sprintf("%s=%s", row.Key, value))
		}
	case mode == lww:
		values = append(values, fmt.Sprintf("%s=%.20s of time %d", row.Key, row.Value, row.Time))
	case mode == set && !isLoose(row.Key):
		values = append(values, fmt.Sprintf("%s=%s", row.Key, row.Value))
	}
	return values
}

// checkTwins looks at two keys that are only ever written together.
func (n *node) checkTwins(rows []*messages.KeyValue) {
	var older, newer *messages.KeyValue
	for _, row := range rows {
		if key := string(row.Key); key == leftTwin || key == rightTwin {
			if older = row; row.Time > newer.GetTime() {
				older, newer = newer, row
			}
		}
	}
	if value := string(newer.GetValue()); value != string(older.GetValue()) && !n.truth.scanned[value] {
		n.fail("%s shows a part of the batch that wrote %s", n.name, value)
	}
}
