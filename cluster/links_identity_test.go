package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func named(site string) option { return func(m *member) { m.config.Site.Name = site } }

func (m *member) warns(words string) bool {
	return slices.ContainsFunc(m.status().Warnings, func(warning string) bool { return strings.Contains(warning, words) })
}

func TestASiteCannotPassForOneWhoseSecretIsBound(t *testing.T) {
	t.Parallel()
	shared, wests, file := cluster.NewSecret(), cluster.NewSecret(), filepath.Join(t.TempDir(), "secrets")
	must(t, os.WriteFile(file, []byte(shared+"\n"+wests+" site=west\n"), 0o600))
	holding := func(secret string) option {
		return func(m *member) { m.config.Security.LinkSecrets = [][]byte{[]byte(secret)} }
	}
	n := newNetwork()
	east := n.newSite(t, "east", "a", func(m *member) { m.config.Security.LinkSecretFile = file })
	north, impostor := n.newSite(t, "north", "a", holding(shared)), n.newSite(t, "impostor", "a", holding(shared), named("west"))
	east.lone().put("east", "v")
	impostor.lone().put("forged", "v")
	linkBoth(east, north)
	toImpostor := east.linkTo(impostor, "*")
	toImpostor.Site = "west"
	east.addLink(toImpostor)
	impostor.addLink(impostor.linkTo(east, "*"))
	impostor.awaitShipping(east, "t", kv.LinkBlocked, "wrong link secret")
	east.awaitShipping(&site{domain: "west"}, "t", kv.LinkBlocked, "wrong link secret")
	awaitHoldings(holdings{"t/forged": "v"}, impostor)

	west := n.newSite(t, "west", "a", func(m *member) {
		m.config.Security.BoundLinkSecrets = map[string][][]byte{"east": {[]byte(wests)}}
	})
	west.lone().put("west", "v")
	linkBoth(east, west)
	awaitHoldings(holdings{"t/east": "v", "t/west": "v"}, east, west, north)
}

func TestASecondProcessUnderOneNameIsRefusedAndAllThreeSaySo(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a")
	west.lone().put("k", "1")
	west.flush(east)
	rival := east.network.newSite(t, "rival", "a", named("west"))
	rival.lone().put("forged", "v")
	rival.addLink(rival.linkTo(east, "*"))
	downs := strings.Count(west.log.String(), "link down")

	rival.awaitShipping(east, "t", kv.LinkBlocked, "another process is already linked to east as site west")
	east.await("both to warn", func() bool {
		return east.lone().warns("two processes claim to be site west") && west.lone().warns("another process calls east as site west")
	})
	west.lone().put("k", "2")
	awaitHoldings(holdings{"t/k": "2"}, east)
	if strings.Count(west.log.String(), "link down") != downs || strings.Count(east.log.String(), "two processes claim to be one site") != 1 {
		t.Error("the link was broken, or the log does not say once what is wrong")
	}

	west.lone().kill()
	rival.await("the rival to get in", func() bool { return !strings.Contains(rival.shipping(east, "t").Reason, "another process") })
	west.lone().start()
	rival.awaitShipping(east, "t", kv.LinkBlocked, "another process is already linked")
}
