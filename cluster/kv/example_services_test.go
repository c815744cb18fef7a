package kv_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// A sale takes an item from the stock, stores the order and indexes it, or does none of those.
//
// Linked sites each hold the bound for themselves, so together they can sell more than there is,
// and one may see an order before its index. Sell each item at one site.
func Example_stockAndOrders() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	sell := func(order, customer, item string) error {
		var txn kv.Txn
		txn.Counters("stock").Add(item, -1, kv.AtLeast(0))
		txn.Tree("orders").Put(order, []byte(item), kv.IfAbsent())
		txn.Sets("orders-by-customer").Add(customer, order)
		_, err := node.Commit(ctx, &txn)
		return err
	}

	fmt.Println(node.Counters("stock").Add(ctx, "apples", 1))
	fmt.Println(sell("o-1", "ada", "apples"))
	fmt.Println(sell("o-2", "ada", "apples"))
	for order, err := range node.Sets("orders-by-customer").Members(ctx, "ada") {
		fmt.Println(order, err)
	}
	// Output:
	// 1 <nil>
	// <nil>
	// commit: condition failed for key "apples" in tree "stock"
	// o-1 <nil>
}

// An instance's keys stay for as long as it renews one lease, and then go together.
//
// A linked site sees the keys come and go. While the link is cut, they stay there.
func Example_registry() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	// register returns when ctx ends, or with ErrNoSuchLease if the instance must register again.
	register := func(ctx context.Context, name, address string) error {
		lease, err := node.Leases().Grant(ctx, time.Second)
		if err != nil {
			return err
		}
		var batch kv.Batch
		batch.Put(name+"/address", []byte(address), kv.WithLease(lease))
		batch.Put(name+"/zone", []byte("a"), kv.WithLease(lease))
		if _, err := node.Tree("services").Apply(ctx, &batch); err != nil {
			return err
		}
		return node.Leases().Keep(ctx, lease)
	}

	running, die := context.WithCancel(ctx)
	defer die()
	for change, err := range node.Tree("services").Watch(ctx, kv.WithInitial()) {
		switch {
		case err != nil || change.Kind == kv.ChangeDelete && change.EndOfBatch:
			fmt.Println("web-1 has gone", err)
			return
		case change.Kind == kv.ChangeSynced:
			go func() { _ = register(running, "web-1", "10.0.0.7:80") }()
		case change.Kind == kv.ChangePut:
			fmt.Println(change.Entry.Key, string(change.Entry.Value))
			die()
		}
	}
	// Output:
	// web-1/address 10.0.0.7:80
	// web-1/zone a
	// web-1 has gone <nil>
}

// A caller gets so many requests in each window, which begins with its first. Nothing needs sweeping.
//
// Linked sites count each other's requests once those have arrived, so the limit may be passed
// by what is on its way. Only its own site ends a share, so while a link is cut the other site's
// last share stays. Keep the tree out of any link unless the limit must be shared.
func Example_rateLimit() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	allow := func(caller string) (bool, error) {
		var txn kv.Txn
		txn.Counters("requests").Add(caller, 1, kv.AtMost(2), kv.TTL(time.Hour))
		_, err := node.Commit(ctx, &txn)
		if errors.Is(err, kv.ErrConditionFailed) {
			return false, nil
		}
		return err == nil, err
	}

	for range 3 {
		fmt.Println(allow("ada"))
	}
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

// Each request moves its session's expiry.
//
// A logout at any linked site beats a touch at another, so the session never comes back. While a
// link is cut, a session that is used at one site may expire at the other, and then ends at both.
func Example_slidingSessions() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	const idle = 30 * time.Minute
	sessions := node.Tree("sessions")
	use := func(id string) (user string, err error) {
		if _, err := sessions.Touch(ctx, id, idle); err != nil {
			return "", err
		}
		entry, err := sessions.Get(ctx, id)
		return string(entry.Value), err
	}

	_, loginErr := sessions.Put(ctx, "s-1", []byte("ada"), kv.TTL(idle))
	fmt.Println(use("s-1"))
	_, logoutErr := sessions.Delete(ctx, "s-1")
	_, err := use("s-1")
	fmt.Println(errors.Is(err, kv.ErrConditionFailed), loginErr, logoutErr)
	// Output:
	// ada <nil>
	// true <nil> <nil>
}

// A worker hides a job with a claim that expires. If it dies, the job is seen again.
//
// Linked sites could each claim one job, so keep these trees out of any link, or work at one site.
func Example_jobQueue() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	// take returns an empty job if none is to be had.
	take := func(hiddenFor time.Duration) (job string, claim kv.Version, err error) {
		for entry, err := range node.Tree("jobs").Scan(ctx) {
			if err != nil {
				return "", claim, err
			}
			var txn kv.Txn
			txn.Tree("jobs").Check(entry.Key, kv.IfPresent())
			txn.Tree("claims").Put(entry.Key, nil, kv.IfAbsent(), kv.TTL(hiddenFor))
			if result, err := node.Commit(ctx, &txn); !errors.Is(err, kv.ErrConditionFailed) {
				return entry.Key, result.Version, err
			}
		}
		return "", claim, nil
	}
	// finish fails if the claim has expired, since another worker may have the job.
	finish := func(job string, claim kv.Version) error {
		var txn kv.Txn
		txn.Tree("claims").Delete(job, kv.IfVersion(claim))
		txn.Tree("jobs").Delete(job)
		_, err := node.Commit(ctx, &txn)
		return err
	}

	_, err := node.Tree("jobs").Put(ctx, "0001", []byte("resize ada.jpg"))
	_, slowClaim, slowErr := take(10 * time.Millisecond)
	job, claim := "", kv.Version{}
	for job == "" && errors.Join(err, slowErr) == nil {
		job, claim, err = take(time.Hour)
	}
	fmt.Println(finish(job, slowClaim))
	fmt.Println(job, finish(job, claim))
	// Output:
	// commit: condition failed for key "0001" in tree "claims"
	// 0001 <nil>
}
