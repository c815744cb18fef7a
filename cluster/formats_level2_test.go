package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const fixtureOrders = 300

// neverAgeing keeps the past and the conflicts of a fixture, however old that is.
func neverAgeing(m *member) {
	m.config.Storage.HistoryAge, m.config.Storage.CheckEvery, m.config.Links.TombstoneAge = -1, -1, kv.MaxTTL
}

// fixtureKey is a passphrase, so that no file of secret keys is committed.
func fixtureKey[Key any](t *testing.T, from func(string) (Key, error)) Key {
	key, err := from("fixture")
	must(t, err)
	if recipient, ok := any(key).(*age.ScryptRecipient); ok {
		recipient.SetWorkFactor(1)
	}
	return key
}

func linkForFixture(t *testing.T) (east, west *site) {
	n, training := newNetwork(), func(m *member) { m.config.Links.TrainDictionaries = true }
	east, west = n.newSite(t, "east", "a", smallLog, neverAgeing, training), n.newSite(t, "west", "a", smallLog)
	twoWay := []string{"t", "counters", "sets", "registers", "orders", "contested"}
	out, back := east.linkTo(west, twoWay...), west.linkTo(east, twoWay...)
	out.Send, out.Receive, back.Send, back.Receive = []string{"sent", "turned"}, []string{"received"}, []string{"received"}, []string{"sent", "turned"}
	east.addLink(out)
	west.addLink(back)
	return east, west
}

func writeLevel2(east, west *site) {
	t, ctx, e, w := east.t, east.ctx(), east.lone().node(), west.lone().node()
	lease, err := e.Leases().Grant(ctx, kv.MaxTTL)
	must(t, err)
	_, err = e.Locks("locks").Acquire(ctx, "lock", lease, "holder", 0)
	must(t, err)
	var txn kv.Txn
	txn.Tree("sent").Put("leased", nil, kv.WithLease(lease))
	txn.Tree("sent").Put("touched", nil, kv.TTL(time.Hour))
	txn.Tree("turned").Put("k", nil)
	txn.Tree("dropped").Put("k", nil)
	txn.Counters("shares").Add("n", 5, kv.TTL(kv.MaxTTL))
	_, err = e.Commit(ctx, &txn)
	must(t, errors.Join(err, e.DropTree(ctx, "dropped")))
	east.succeeds(e.Tree("sent").Touch(ctx, "touched", kv.MaxTTL))
	west.succeeds(w.Tree("received").Put(ctx, "k", nil))

	// These are revisions 2 to 6.
	history := e.History("history")
	east.succeeds(history.Put(ctx, "k", []byte("compacted")))
	east.succeeds(history.Put(ctx, "k", []byte("past")))
	east.succeeds(history.Put(ctx, "deleted", nil))
	east.succeeds(history.Delete(ctx, "deleted"))
	east.succeeds(history.Put(ctx, "k", []byte("present"), kv.WithLease(lease)))
	must(t, history.Compact(ctx, 3))

	for i := range fixtureOrders {
		east.succeeds(e.Tree("orders").Put(ctx, fmt.Sprint(i), []byte(order(i))))
	}
	east.await("a trained dictionary", func() bool {
		east.succeeds(e.Tree("orders").Put(ctx, "0", []byte(order(0))))
		return east.shipping(west, "orders").Dictionary != 0
	})
	east.succeeds(e.Tree("contested").Put(ctx, "k", nil))
	east.flush(west)
	west.flush(east)
	must(t, e.ReverseLink(ctx, "west", "turned"))
	part(east, west)
	east.succeeds(e.Tree("contested").Put(ctx, "k", []byte("lost")))
	west.succeeds(w.Tree("contested").Put(ctx, "k", []byte("won")))
	rejoin(east, west)
	west.flush(east)
	east.lone().verify()
}

// addWaiter puts one in the lock's queue, until end is called.
func addWaiter(m *member) (end func()) {
	ctx, stop := context.WithCancel(m.site.ctx())
	var waiting sync.WaitGroup
	waiting.Go(func() { _, _ = m.node().Tree("locks").Lock(ctx, "lock", time.Hour) }) // It never gets the lock.
	m.site.await("a waiter", func() bool { return strings.Contains(m.request("GET", "/v1/leases").Body.String(), `"waiters":1`) })
	return func() { stop(); waiting.Wait() }
}

// wantLevel2 allows for what a restore leaves out.
func wantLevel2(east *site, isDirectory bool) {
	t, ctx, node := east.t, east.ctx(), east.lone().node()
	want, got := fixtureHoldings(), east.holdings()
	maps.Copy(want, holdings{"sent/leased": "", "sent/touched": "", "turned/k": "", "received/k": "", "shares/n": "5", "contested/k": "won", "locks/lock": got["locks/lock"]})
	for i := range fixtureOrders {
		want[fmt.Sprint("orders/", i)] = order(i)
	}
	if !maps.Equal(got, want) {
		t.Fatal(got.difference(want))
	}
	holder, holderErr := node.Locks("locks").Holder(ctx, "lock")
	lease, leaseErr := node.Leases().Get(ctx, holder.Lease)
	present, presentErr := node.History("history").Get(ctx, "k")
	must(t, errors.Join(holderErr, leaseErr, presentErr))
	if holder.Name != "holder" || lease.Keys != 3 || string(present.Value) != "present" || present.Lease != holder.Lease {
		t.Errorf("%+v has %+v, and the history tree %+v", holder, lease, present)
	}
	if _, err := node.Tree("received").Put(ctx, "k", nil); !errors.Is(err, kv.ErrReadOnly) {
		t.Errorf("a write to a tree that is received: %v", err)
	}
	if !isDirectory {
		return
	}

	past, pastErr := node.History("history").Get(ctx, "k", kv.AtRevision(3))
	revisions, revisionsErr := node.History("history").Revisions(ctx)
	conflicts, conflictsErr := node.Conflicts(ctx, kv.ConflictQuery{})
	must(t, errors.Join(pastErr, revisionsErr, conflictsErr))
	if string(past.Value) != "past" || revisions != (kv.Revisions{First: 3, Latest: 6}) || len(conflicts) != 1 || string(conflicts[0].LostValue) != "lost" {
		t.Errorf("the past is %+v within %+v, and the conflicts are %+v", past, revisions, conflicts)
	}
	if _, err := node.Tree("turned").Put(ctx, "k", nil); !errors.Is(err, kv.ErrReadOnly) {
		t.Errorf("a write to a tree that was reversed: %v", err)
	}
	if status := east.lone().status(); status.LastBackup == nil || status.Check == nil || !status.Check.Passed() {
		t.Errorf("the last backup and check are %v and %+v", status.LastBackup, status.Check)
	}
	if check, _ := east.lone().verify(); !check.Passed() {
		t.Errorf("a new check finds %+v", check)
	}
}

func TestAWitnessOfFormat2Opens(t *testing.T) {
	t.Parallel()
	w := planSite(t, "a b w").member("w")
	must(t, os.CopyFS(w.config.Dir, os.DirFS("testdata/formats/2/witness")))
	w.start().site.await("the witness to know its site", func() bool {
		status := w.status()
		return status.Role == kv.RoleWitness && status.Level == 2 && len(status.Members) == 3
	})
}
