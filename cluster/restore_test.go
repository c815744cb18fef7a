package cluster_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func agree(cluster.Replacement) error { return nil }

func (m *member) saveBackup() string {
	var backup bytes.Buffer
	must(m.site.t, m.node().Backup(m.site.ctx(), &backup))
	return saveBackup(m.site.t, backup.Bytes())
}

func TestATreeOfEachModeIsRestoredAndLinkedSitesFollow(t *testing.T) {
	t.Parallel()
	east, west := newLinkedPair(t, "a", smallLog)
	node, ctx := east.lone().node(), east.ctx()
	write := func(key string, number int64) {
		var txn kv.Txn
		text := fmt.Sprint(number)
		txn.Tree("lww").Put(key, []byte(text))
		txn.Counters("counter").Add(key, number)
		txn.Sets("set").Add(key, text)
		txn.Registers("register").Put(key, []byte(text))
		_, err := node.Commit(ctx, &txn)
		must(t, err)
		east.succeeds(node.History("history").Put(ctx, key, []byte(text)))
	}
	write("changed", 1)
	write("same", 2)
	write("zero\x00", 0)
	want, backup := east.holdings(), east.lone().saveBackup()
	write("added", 3)
	write("changed", 4)
	write("~added", 5)
	east.flush(west)

	restore := cluster.TreeRestore{From: backup, Tree: "lww"}
	if _, err := node.RestoreTree(ctx, restore); !errors.Is(err, kv.ErrRefused) {
		t.Fatalf("a tree was replaced with no consent: %v", err)
	}
	restore.Replace = agree
	for _, restore.Tree = range []string{"lww", "counter", "set", "register", "history"} {
		counts := cluster.RestoredTree{Written: 1, Deleted: 2, Unchanged: 2}
		if restore.Tree == "set" {
			counts = cluster.RestoredTree{Deleted: 3, Unchanged: 3}
		}
		if done, err := node.RestoreTree(ctx, restore); err != nil || done != counts {
			t.Errorf("%s: %+v, %v", restore.Tree, done, err)
		}
	}
	awaitHoldings(want, east, west)
	var history []string
	collect(t, node.History("history").Scan(ctx), func(e kv.Entry) { history = append(history, e.Key+"="+string(e.Value)) })
	if got := strings.Join(history, " "); got != "changed=1 same=2 zero\x00=0" {
		t.Errorf("the history tree has %q", got)
	}

	must(t, node.DropTree(ctx, "counter"))
	_, err := cluster.RestoreTree(ctx, east.dial(), cluster.TreeRestore{From: backup, Tree: "counter"})
	must(t, err)
	awaitHoldings(want, east, west)
	for words, bad := range map[string]cluster.TreeRestore{
		`no tree "absent"`: {Tree: "absent"}, "is set now": {Tree: "lww", As: "set"}, "of one moment": {Tree: "lww", Ago: time.Hour}, "A-Za-z": {Tree: "lww", As: "a/b"},
	} {
		bad.From, bad.Replace = backup, agree
		_, err := node.RestoreTree(ctx, bad)
		wantWords(t, err, words)
	}
	awaitHoldings(want, east)
}

func TestARestoreKeepsDeadlinesAndLeavesLeasesAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "a", smallLog)
	m, ctx := s.lone(), s.ctx()
	lease, err := m.node().Leases().Grant(ctx, time.Hour)
	must(t, err)
	s.succeeds(m.tree().Put(ctx, "lasting", nil, kv.TTL(time.Hour)))
	s.succeeds(m.tree().Put(ctx, "leased then", nil, kv.WithLease(lease)))
	m.put("lock", "old")
	// A backup that is too slow for the key is taken again.
	var backup string
	for ttl, has := 100*time.Millisecond, false; !has; ttl *= 2 {
		s.succeeds(m.tree().Put(ctx, "brief", nil, kv.TTL(ttl)))
		backup = m.saveBackup()
		_, has = m.contents()["brief"]
	}
	s.await("an expiry", func() bool { return len(m.contents()) == 3 })
	before := m.contents()["lasting"]
	_, err = m.tree().DeleteRange(ctx, kv.Prefix("l"))
	must(t, err)
	s.succeeds(m.tree().Put(ctx, "leased now", nil, kv.WithLease(lease)))
	s.succeeds(m.tree().Put(ctx, "lock", []byte("live"), kv.WithLease(lease)))

	done, err := m.node().RestoreTree(ctx, cluster.TreeRestore{From: backup, Tree: "t", Replace: agree})
	if err != nil || done != (cluster.RestoredTree{Written: 1, Expired: 1, Leased: 2}) {
		t.Fatalf("%+v, %v", done, err)
	}
	awaitHoldings(holdings{"t/lasting": "", "t/leased now": "", "t/lock": "live"}, s)
	if after := m.contents()["lasting"]; after.Expires.Sub(before.Expires).Abs() > patience {
		t.Errorf("the key expired at %v, and now does at %v", before.Expires, after.Expires)
	}
}

func TestATreeOfManyPagesIsRestoredOverAnother(t *testing.T) {
	t.Parallel()
	m := newSite(t, "a").lone()
	m.fill(40)
	want, backup := m.contents(), m.saveBackup()
	m.put("fill38", "changed")
	m.put("fill38+", "added")
	m.delete("fill9")
	done, err := m.node().RestoreTree(m.site.ctx(), cluster.TreeRestore{From: backup, Tree: "t", Replace: agree})
	if err != nil || done != (cluster.RestoredTree{Written: 2, Deleted: 1, Unchanged: 38}) {
		t.Fatalf("%+v, %v", done, err)
	}
	if !maps.EqualFunc(m.contents(), want, func(a, b kv.Entry) bool { return bytes.Equal(a.Value, b.Value) }) {
		t.Error("the tree is not the backup's")
	}
}

func TestARehearsalDialsNobody(t *testing.T) {
	t.Parallel()
	const waits = "waits for west to call"
	for name, level := range map[string]int{"level 1": 1, "level 2": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			atLevel := func(m *member) { m.config.Site.MaxLevel = level }
			east, west := newLinkedPair(t, "a", smallLog, atLevel)
			east.lone().put("key", "v")
			east.flush(west)
			backup := east.lone().saveBackup()
			rehearsal := east.network.planSite(t, "scratch", "a", smallLog, atLevel, func(m *member) { m.config.Site.Name, m.config.Site.RestoreFrom = "east", backup })
			copied := rehearsal.lone()
			copied.config.Security = east.lone().config.Security
			copied.start()
			rehearsal.awaitShipping(west, "t", kv.LinkBlocked, waits)
			copied.close()
			copied.start()
			rehearsal.awaitShipping(west, "t", kv.LinkBlocked, waits)
			if log := rehearsal.log.String(); strings.Contains(log, "link down") || strings.Contains(log, "link up") {
				t.Fatalf("it has dialled:\n%s", log)
			}

			east.lone().kill()
			rehearsal.addLink(rehearsal.linkTo(west, "*"))
			rehearsal.awaitShipping(west, "t", kv.LinkBlocked, "east has returned with old data")

			copied.close()
			must(t, cluster.Recover(copied.config.Dir, func(cluster.Recovery) error { return nil }))
			copied.start()
			rehearsal.awaitShipping(west, "t", kv.LinkBlocked, waits)
			// Once west has called, the link stays awake.
			west.addLink(kv.Link{Site: "east", Trees: []string{"*"}, Addresses: []string{copied.config.Network.Advertise}})
			rehearsal.awaitShipping(west, "t", kv.LinkBlocked, "east has returned with old data")
			west.lone().kill()
			copied.close()
			copied.start()
			rehearsal.awaitShipping(west, "t", kv.LinkConnecting, "")
		})
	}
}
