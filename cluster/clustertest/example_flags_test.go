package clustertest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// cacheFlags publishes a copy of all the flags at the start, and after each write.
// A service would keep the latest in an atomic.Pointer. Failovers need no code.
func cacheFlags(ctx context.Context, tree *kv.Tree, publish func(map[string]string)) error {
	flags, synced := map[string]string{}, false
	for change, err := range tree.Watch(ctx, kv.WithInitial()) {
		if errors.Is(err, kv.ErrTrimmed) {
			return cacheFlags(ctx, tree, publish) // It fell too far behind: start afresh.
		} else if err != nil {
			return err
		}
		switch change.Kind {
		case kv.ChangePut:
			flags[change.Entry.Key] = string(change.Entry.Value)
		case kv.ChangeDelete, kv.ChangeExpire:
			delete(flags, change.Entry.Key)
		}
		if change.Kind == kv.ChangeSynced || synced && change.EndOfBatch {
			synced = true
			publish(maps.Clone(flags))
		}
	}
	return nil
}

// Feature flags, cached in memory and kept fresh by a watch.
func Example_flagCache() {
	ctx := context.Background()
	err := clustertest.Run(func(t clustertest.TB) {
		site := clustertest.NewSite(t)
		tree := site.Client().Tree("flags")
		set := func(flag, value string) {
			if _, err := tree.Put(ctx, flag, []byte(value)); err != nil {
				t.Fatalf("set %s: %v", flag, err)
			}
		}
		set("search", "on")

		cached := make(chan map[string]string)
		go func() {
			defer close(cached)
			_ = cacheFlags(ctx, tree, func(flags map[string]string) { cached <- flags }) // It ends with the client.
		}()
		fmt.Println(<-cached)

		site.Primary().CutOff()
		set("checkout", "beta")
		fmt.Println(<-cached)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// map[search:on]
	// map[checkout:beta search:on]
}
