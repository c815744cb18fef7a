package cluster_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// smallFeed keeps less than five of fill's values.
func smallFeed(m *member) { m.config.Storage.FeedBytes = 1 << 20 }

// forgetful collects a tombstone as soon as every linked site has it.
func forgetful(m *member) { m.config.Links.TombstoneAge = time.Millisecond }

// newSite starts a named site on this network.
func (n *network) newSite(t *testing.T, name, names string, options ...option) *site {
	t.Helper()
	s := n.planSite(t, name, names, append([]option{func(m *member) { m.config.Site.Name = name }}, options...)...)
	s.startAll()
	return s
}

// newLinkedPair returns two sites with such nodes, which share every tree.
func newLinkedPair(t *testing.T, names string, options ...option) (east, west *site) {
	t.Helper()
	n := newNetwork()
	east, west = n.newSite(t, "east", names, options...), n.newSite(t, "west", names, options...)
	linkBoth(east, west)
	return east, west
}

// lone is the first node, which in a site of one is the only one.
func (s *site) lone() *member { return s.members[0] }

func (s *site) linkTo(other *site, trees ...string) kv.Link {
	link := kv.Link{Site: other.domain, Trees: trees}
	for _, m := range other.members {
		link.Addresses = append(link.Addresses, m.config.Network.Advertise)
	}
	return link
}

func (s *site) addLink(link kv.Link) {
	s.t.Helper()
	must(s.t, s.awaitPrimary().node().AddLink(s.ctx(), link))
}

func linkBoth(a, b *site) {
	a.t.Helper()
	a.addLink(a.linkTo(b, "*"))
	b.addLink(b.linkTo(a, "*"))
}

// between visits both directions of every route between two sites.
func between(a, b *site, visit func(*link)) {
	for _, ours := range a.members {
		for _, theirs := range b.members {
			visit(a.network.link(ours, theirs))
			visit(a.network.link(theirs, ours))
		}
	}
}

func part(a, b *site)   { between(a, b, func(l *link) { l.cut.Store(true) }) }
func rejoin(a, b *site) { between(a, b, func(l *link) { l.cut.Store(false) }) }

// shipping is the primary's row for a tree's way to another site.
func (s *site) shipping(to *site, tree string) kv.LinkStatus {
	_, status := s.primary()
	for _, row := range status.Links {
		if row.Site == to.domain && row.Tree == tree {
			if row.State != kv.LinkStreaming && row.LagWrites != nil && *row.LagWrites == 0 {
				s.t.Errorf("a tree that is %s shows a lag of 0", row.State)
			}
			return row
		}
	}
	return kv.LinkStatus{}
}

func (s *site) awaitShipping(to *site, tree string, state kv.LinkState, words string) {
	s.t.Helper()
	s.await(fmt.Sprintf("tree %s to %s being %s with %q", tree, to.domain, state, words), func() bool {
		row := s.shipping(to, tree)
		return row.State == state && strings.Contains(row.Reason, words)
	})
}

func (s *site) linkMetric(name string, to *site) float64 {
	s.t.Helper()
	return s.awaitPrimary().metric(fmt.Sprintf(`heliograph_%s{peer=%q,tree="t"}`, name, to.domain))
}

// flush returns once another site has all that this one has.
func (s *site) flush(to *site) {
	s.t.Helper()
	must(s.t, s.awaitPrimary().node().WaitLink(s.ctx(), to.domain))
}

// holdings is a site's trees as text: "tree/key", or "tree/key/member", to value.
type holdings map[string]string

func collect[T any](t *testing.T, all iter.Seq2[T, error], note func(T)) {
	t.Helper()
	for found, err := range all {
		must(t, err)
		note(found)
	}
}

func (s *site) holdings() holdings {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	node, all := s.awaitPrimary().node(), holdings{}
	trees, err := node.Trees(ctx)
	must(s.t, err)
	for _, tree := range trees {
		switch prefix := tree.Name + "/"; tree.Mode {
		case kv.ModeLWW:
			collect(s.t, node.Tree(tree.Name).Scan(ctx), func(e kv.Entry) { all[prefix+e.Key] = string(e.Value) })
		case kv.ModeCounter:
			collect(s.t, node.Counters(tree.Name).Scan(ctx), func(c kv.Counter) { all[prefix+c.Key] = fmt.Sprint(c.Value) })
		case kv.ModeSet:
			collect(s.t, node.Sets(tree.Name).Scan(ctx), func(m kv.SetMember) { all[prefix+m.Key+"/"+m.Member] = "" })
		case kv.ModeRegister:
			collect(s.t, node.Registers(tree.Name).Scan(ctx), func(r kv.Register) { all[prefix+r.Key] = fmt.Sprintf("%s", r.Values) })
		}
	}
	return all
}

// awaitHoldings waits until every one of the sites holds exactly that.
func awaitHoldings(want holdings, sites ...*site) {
	t := sites[0].t
	t.Helper()
	for _, s := range sites {
		for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
			got := s.holdings()
			if maps.Equal(got, want) {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s differs from what is wanted: %s", s.domain, got.difference(want))
			}
		}
	}
}

func (h holdings) difference(want holdings) string {
	all := maps.Clone(h)
	maps.Copy(all, want)
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		got, has := h[key]
		if wanted, wants := want[key]; got != wanted || has != wants {
			lines = append(lines, fmt.Sprintf("%s is %.40q (%v), not %.40q (%v)", key, got, has, wanted, wants))
		}
	}
	return strings.Join(lines[:min(len(lines), 10)], "; ")
}

// succeeds fails the test unless a call does, as in s.succeeds(tree.Put(...)).
func (s *site) succeeds(_ kv.Result, err error) {
	s.t.Helper()
	must(s.t, err)
}

func (m *member) delete(key string) {
	m.site.t.Helper()
	m.site.succeeds(m.tree().Delete(m.site.ctx(), key))
}

func (m *member) count(amount int64) {
	m.site.t.Helper()
	_, err := m.node().Counters("counters").Add(m.site.ctx(), "n", amount)
	must(m.site.t, err)
}
