package kv_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// exampleNode starts a site of one in a temporary directory.
func exampleNode() (node *cluster.Node, stop func()) {
	dir, err := os.MkdirTemp("", "heliograph")
	if err != nil {
		log.Fatal(err)
	}
	node, err = cluster.Open(context.Background(), cluster.Config{Dir: dir, Network: cluster.NetworkConfig{API: "127.0.0.1:0"}})
	if err != nil {
		log.Fatal(err)
	}
	return node, func() {
		node.Close()
		os.RemoveAll(dir)
	}
}

func ExampleDial() {
	node, stop := exampleNode()
	defer stop()
	ctx := context.Background()

	client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{node.APIAddr()}})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	users := client.Tree("users")
	result, err := users.Put(ctx, "ada", []byte("hello"))
	fmt.Println(result.Copies, err)
	entry, err := users.Get(ctx, "ada")
	fmt.Println(string(entry.Value), entry.Version == result.Version, err)
	// Output:
	// 1 <nil>
	// hello true <nil>
}

// A read, then a write that depends on it, repeated if another writer came between.
func ExampleIfVersion() {
	node, stop := exampleNode()
	defer stop()
	ctx, notes := context.Background(), node.Tree("notes")

	appendTo := func(key, text string) error {
		for {
			entry, err := notes.Get(ctx, key)
			unchanged := kv.IfVersion(entry.Version)
			if errors.Is(err, kv.ErrNotFound) {
				unchanged = kv.IfAbsent()
			} else if err != nil {
				return err
			}
			_, err = notes.Put(ctx, key, append(entry.Value, text...), unchanged)
			if !errors.Is(err, kv.ErrConditionFailed) {
				return err
			}
		}
	}
	fmt.Println(appendTo("today", "sun"), appendTo("today", "light"))
	entry, err := notes.Get(ctx, "today")
	fmt.Println(string(entry.Value), err)
	// Output:
	// <nil> <nil>
	// sunlight <nil>
}

func ExampleTree_Apply() {
	node, stop := exampleNode()
	defer stop()
	ctx, users := context.Background(), node.Tree("users")

	for _, name := range []string{"ada", "grace"} {
		var batch kv.Batch
		batch.Put("name/"+name, []byte("a@example.com"))
		batch.Put("email/a@example.com", []byte(name), kv.IfAbsent())
		_, err := users.Apply(ctx, &batch)
		if failed, ok := errors.AsType[*kv.ConditionError](err); ok {
			fmt.Println(name, "is too late for", failed.Key)
		}
	}
	_, err := users.Get(ctx, "name/grace")
	fmt.Println(err)
	// Output:
	// grace is too late for email/a@example.com
	// key not found
}

func ExampleTree_Scan() {
	node, stop := exampleNode()
	defer stop()
	ctx, events := context.Background(), node.Tree("events")
	for _, key := range []string{"2025-12-31", "2026-01-01", "2026-01-02", "2026-01-03"} {
		if _, err := events.Put(ctx, key, nil); err != nil {
			fmt.Println(err)
		}
	}

	for entry, err := range events.Scan(ctx, kv.Prefix("2026-"), kv.Reverse(), kv.Limit(2)) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(entry.Key)
	}
	// Output:
	// 2026-01-03
	// 2026-01-02
}

func ExampleTree_Watch() {
	node, stop := exampleNode()
	defer stop()
	ctx, flags := context.Background(), node.Tree("flags")
	if _, err := flags.Put(ctx, "beta", []byte("on"), kv.TTL(time.Second)); err != nil {
		fmt.Println(err)
		return
	}

	for change, err := range flags.Watch(ctx, kv.WithInitial()) {
		if err != nil {
			fmt.Println(err)
			return
		}
		switch change.Kind {
		case kv.ChangePut:
			fmt.Printf("%s is %s\n", change.Entry.Key, change.Entry.Value)
		case kv.ChangeDelete, kv.ChangeExpire:
			fmt.Println(change.Entry.Key, "is gone")
			return
		}
	}
	// Output:
	// beta is on
	// beta is gone
}

func ExampleTree_Lock() {
	node, stop := exampleNode()
	defer stop()
	ctx, jobs := context.Background(), node.Tree("jobs")

	lock, err := jobs.Lock(ctx, "report/lock", 10*time.Second)
	if err != nil {
		fmt.Println(err)
		return
	}
	_, err = jobs.Put(ctx, "report/state", []byte("sent"), lock.Condition())
	fmt.Println(err, lock.Unlock(ctx))

	_, err = jobs.Put(ctx, "report/state", []byte("sent again"), lock.Condition())
	fmt.Println(errors.Is(err, kv.ErrConditionFailed))
	// Output:
	// <nil> <nil>
	// true
}

func ExampleCounters_Apply() {
	node, stop := exampleNode()
	defer stop()

	var move kv.CounterBatch
	move.Add("shelf", -3)
	move.Add("basket", 3)
	result, err := node.Counters("stock").Apply(context.Background(), &move)
	fmt.Println(result.Values, err)
	// Output: [-3 3] <nil>
}
