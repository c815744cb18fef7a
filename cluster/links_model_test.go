package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// model says what linked sites must come to hold. It needs to know nothing of who
// has seen what: the latest version of a key wins, every add counts, and a set's
// member or a register is written by one site only.
type model struct {
	holdings
	versions map[string]kv.Version
	total    int64
}

// note takes a write to a key of tree t; an empty value is a delete.
func (m *model) note(key, value string, result kv.Result) {
	if key = "t/" + key; result.Version.Compare(m.versions[key]) < 0 {
		return
	}
	m.versions[key], m.holdings[key] = result.Version, value
	if value == "" {
		delete(m.holdings, key)
	}
}

// write makes a random write at a site, and in the model.
func (m *model) write(s *site, random *rand.Rand) {
	node, ctx := s.lone().node(), s.ctx()
	key, value := fmt.Sprint("k", random.IntN(8)), fmt.Sprint(random.Uint32())
	own := s.domain + key
	switch random.IntN(7) {
	case 0:
		result, err := node.Tree("t").Put(ctx, key, []byte(value))
		must(s.t, err)
		m.note(key, value, result)
	case 1:
		result, err := node.Tree("t").Delete(ctx, key)
		must(s.t, err)
		m.note(key, "", result)
	case 2:
		var batch kv.Batch
		batch.Put(key, []byte(value))
		batch.Put(key+"'", []byte(value))
		result, err := node.Tree("t").Apply(ctx, &batch)
		must(s.t, err)
		m.note(key, value, result)
		m.note(key+"'", value, result)
	case 3:
		amount := random.Int64N(200) - 50
		s.lone().count(amount)
		m.total += amount
		m.holdings["counters/n"] = fmt.Sprint(m.total)
	case 4:
		s.succeeds(node.Sets("sets").Add(ctx, "s", own))
		m.holdings["sets/s/"+own] = ""
	case 5:
		s.succeeds(node.Sets("sets").Remove(ctx, "s", own))
		delete(m.holdings, "sets/s/"+own)
	default:
		s.succeeds(node.Registers("registers").Put(ctx, own, []byte(value)))
		m.holdings["registers/"+own] = "[" + value + "]"
	}
}

func TestTopologiesConvergeOnTheModel(t *testing.T) {
	t.Parallel()
	for name, edges := range map[string][][2]int{
		"pair":  {{0, 1}},
		"chain": {{0, 1}, {1, 2}, {2, 3}},
		"ring":  {{0, 1}, {1, 2}, {2, 3}, {3, 0}},
		"mesh":  {{0, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}, {2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			n, sites := newNetwork(), []*site(nil)
			for _, edge := range edges {
				for len(sites) <= max(edge[0], edge[1]) {
					sites = append(sites, n.newSite(t, fmt.Sprint("s", len(sites)), "a", inMemory))
				}
				linkBoth(sites[edge[0]], sites[edge[1]])
			}
			random, want := sites[0].random, &model{holdings: holdings{}, versions: map[string]kv.Version{}}
			for range max(4, rounds(12)) {
				for range 40 {
					want.write(sites[random.IntN(len(sites))], random)
				}
				edge := edges[random.IntN(len(edges))]
				switch a, b := sites[edge[0]], sites[edge[1]]; random.IntN(3) {
				case 0:
					part(a, b)
				case 1:
					rejoin(a, b)
				default:
					a.lone().kill()
					a.lone().start()
				}
			}
			for _, edge := range edges {
				rejoin(sites[edge[0]], sites[edge[1]])
			}
			awaitHoldings(want.holdings, sites...)
		})
	}
}
