package sim

import (
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// moment is a write to a shared tree. The key is empty for a whole batch, or a site's own write.
type moment struct {
	tree, key    string
	time, writer uint64
}

// noteMoment records when a site first had a write, in the world's order.
func (s *site) noteMoment(m moment) {
	if s.had[m] == 0 {
		s.had[m] = s.next()
	}
}

// checkConflicts holds a site to having listed no ordinary overwrite.
func (n *node) checkConflicts() {
	if n.upheaved {
		return
	}
	for _, c := range must(n.disk.state.Lookup(&messages.LookupRequest{Conflicts: &messages.ConflictQuery{Limit: 8}})).Conflicts {
		if c.Id <= n.lastConflict {
			return
		}
		defer func() { n.lastConflict = max(n.lastConflict, c.Id) }()
		n.Counts[map[bool]string{true: "conflict found by its winner", false: "conflict found by its loser"}[c.Won.Site == n.site.name]]++
		if slices.Contains(oneWayTrees, c.Tree) {
			n.fail("%s lists a conflict in a one-way tree: %v", n.name, c)
		}
		for _, winner := range n.sites {
			wrote := winner.had[moment{time: c.Won.Time, writer: c.Won.Writer}]
			for _, key := range []string{"", string(c.Key)} {
				if arrived := winner.had[moment{c.Tree, key, c.Lost.Time, c.Lost.Writer}]; arrived != 0 && arrived < wrote {
					n.fail("%s lists a conflict, but %s had the one write before it made the other: %v", n.name, winner.name, c)
				}
			}
		}
	}
}
