package clustertest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// jobTTL is how long the job stands still after its instance has died.
const jobTTL = 2 * time.Second

// runAlone runs job whenever this instance has the lock, until ctx ends or the
// node stops. The job must return promptly once its own context ends.
func runAlone(ctx context.Context, locks *kv.Tree, job func(context.Context)) error {
	for {
		lock, err := locks.Lock(ctx, "job", jobTTL)
		switch {
		case err == nil:
			held, stop := context.WithCancel(ctx)
			go func() { <-lock.Done(); stop() }()
			job(held)
			_ = lock.Unlock(ctx) // If this fails, the lock expires.
		case ctx.Err() != nil, errors.Is(err, kv.ErrClosed):
			return err
		case !errors.Is(err, kv.ErrUnavailable) && !errors.Is(err, kv.ErrUnknownOutcome):
			return err
		}
	}
}

// Three instances of a service each embed a node, and one at a time runs a job.
func Example_singletonJob() {
	err := clustertest.Run(func(t clustertest.TB) {
		site := clustertest.NewSite(t)
		var instances sync.WaitGroup
		defer instances.Wait()
		ctx, stop := context.WithCancel(context.Background())
		defer stop()

		started := make(chan *clustertest.Node, 1)
		for _, node := range site.Nodes() {
			instances.Go(func() {
				_ = runAlone(ctx, node.Embedded().Tree("locks"), func(ctx context.Context) { // It ends with ctx.
					fmt.Println("the job starts")
					started <- node
					<-ctx.Done()
					fmt.Println("the job stops")
				})
			})
		}

		first := <-started
		first.CutOff()
		fmt.Println("on another instance:", <-started != first)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// the job starts
	// the job stops
	// the job starts
	// on another instance: true
	// the job stops
}
