package clustertest

import (
	"context"
	"slices"

	"github.com/heliograph-kv/heliograph/cluster/internal/memnet"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// NewLinkedSites starts a site for each name, and links every pair for all trees.
// The options apply to each site. For any other shape, see [NewSites].
func NewLinkedSites(t TB, names []string, options ...Option) []*Site {
	t.Helper()
	sites := NewSites(t, names, options...)
	for i, site := range sites {
		for _, other := range sites[:i] {
			site.LinkTo(other)
		}
	}
	return sites
}

// NewSites starts a site for each name, all on one network and with no links.
// The options apply to each site.
func NewSites(t TB, names []string, options ...Option) []*Site {
	t.Helper()
	network := memnet.New()
	sites := make([]*Site, len(names))
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.Fatalf("clustertest: two sites are named %q", name)
		}
		sites[i] = startSite(t, network, name, options)
	}
	for _, site := range sites {
		site.waitSettled()
	}
	return sites
}

// LinkTo has each of two sites add a link to the other, for the trees that match
// the globs, or for all if none is given. It does not wait for data to flow:
// [kv.Client.WaitLink] does.
func (s *Site) LinkTo(other *Site, trees ...string) {
	s.t.Helper()
	if !s.outside.IsNeighbour(other.outside) {
		s.t.Fatalf("clustertest: link %s to %s: %s", s.name, other.name, notNeighbours)
	}
	s.addLink(other.Link(trees...))
	other.addLink(s.Link(trees...))
}

const notNeighbours = "they must be two sites from one call of NewSites or NewLinkedSites"

// Link returns what another site gives to AddLink to name this one, for the trees
// that match the globs, or for all if none is given.
func (s *Site) Link(trees ...string) kv.Link {
	link := kv.Link{Site: s.name, Trees: slices.Clone(trees)}
	if len(trees) == 0 {
		link.Trees = []string{"*"}
	}
	for _, n := range s.nodes {
		link.Addresses = append(link.Addresses, n.peerAddress())
	}
	return link
}

func (s *Site) addLink(link kv.Link) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.Primary().Embedded().AddLink(ctx, link); err != nil {
		s.t.Fatalf("clustertest: site %s: %v", s.name, err)
	}
}

// CutFrom parts two sites, in silence and both ways, until either one's
// [Site.Heal]. Each goes on serving its own clients.
func (s *Site) CutFrom(other *Site) {
	s.t.Helper()
	if !s.outside.IsNeighbour(other.outside) {
		s.t.Fatalf("clustertest: cut %s from %s: %s", s.name, other.name, notNeighbours)
	}
	s.outside.PartZones(other.outside)
}
