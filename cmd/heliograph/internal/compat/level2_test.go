//go:build unix

package compat

import (
	"errors"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestRelease1RefusesWhatIsNewAndStillHasLocksToWaitFor(t *testing.T) {
	begin(t)
	ctx, client := patiently(t), startSite(t, "east", release1).dial()
	var txn kv.Txn
	txn.Counters("n").Add("k", 1, kv.TTL(time.Hour))
	wantError(t, kv.ErrNeedsUpgrade)(client.Commit(ctx, &txn))
	wantError(t, kv.ErrNeedsUpgrade)(client.Leases().Grant(ctx, time.Hour))
	wantError(t, kv.ErrNeedsUpgrade)(client.Read(ctx, []kv.Ref{{Tree: "t", Key: "k"}}))

	// Its holder has gone, so it is free only after its TTL.
	_, err := client.Tree("locks").Put(ctx, "job", []byte("token"), kv.TTL(time.Second))
	check(t, err)
	wantError(t, nil)(client.Tree("locks").Lock(ctx, "job", time.Hour))
}

func TestALinkToRelease1CarriesTransactionsAndLeasesButNoTouch(t *testing.T) {
	begin(t)
	east, west := startSite(t, "east", current), startSite(t, "west", release1)
	east.awaitLevel2()
	link(east, west)
	ctx, near, far := patiently(t), east.dial(), west.dial()
	lease, err := near.Leases().Grant(ctx, time.Hour)
	check(t, err)
	var txn kv.Txn
	txn.Counters("n").Add("k", 1, kv.AtLeast(0))
	txn.Tree("t").Put("k", nil, kv.WithLease(lease))
	wantError(t, nil)(near.Commit(ctx, &txn))
	check(t, near.WaitLink(ctx, "west"))
	wantError(t, nil)(far.Tree("t").Get(ctx, "k"))
	wantError(t, kv.ErrNeedsUpgrade)(near.Tree("t").Touch(ctx, "k", time.Hour))

	check(t, errors.Join(near.Leases().Revoke(ctx, lease), near.WaitLink(ctx, "west")))
	wantError(t, kv.ErrNotFound)(far.Tree("t").Get(ctx, "k"))
}
