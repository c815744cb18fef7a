package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

var (
	grantRate = report.Figure{Title: "Grants/s"}
	overtaken = report.Figure{Title: "Most head start lost to a later arrival, ms", Decimals: 1}
	unserved  = report.Figure{Title: "Never served"}
)

func locks(ctx context.Context, b *bench) error {
	many := b.scaled(2000)
	rows, err := b.compare(ctx,
		onSite("2 waiters", contending(2, 1)),
		onSite(fmt.Sprint(many, " waiters of one client"), contending(many, 1)),
		onSite(fmt.Sprint(many, " waiters of ", max(1, many/10), " clients"), contending(many, max(1, many/10))),
	)
	if err != nil {
		return err
	}
	b.table(rows, grantRate, overtaken, unserved)
	b.checks(ratio(grantRate, rows[1], rows[0], report.AtLeast(0.5)), ratio(grantRate, rows[2], rows[0], report.AtLeast(0.5)))
	return nil
}

// turns records the grants of one lock, once every waiter has had one. Until then they arrive in a crowd.
type turns struct {
	mu                   sync.Mutex
	served               map[int]bool
	began, latestArrival time.Time
	grants               int
	overtaken            time.Duration
}

func (t *turns) note(waiter, waiters int, arrived time.Time) (measuredFor time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.served[waiter] = true; len(t.served) < waiters {
		return 0
	}
	if t.began.IsZero() {
		t.began = time.Now()
	}
	t.grants, t.overtaken = t.grants+1, max(t.overtaken, t.latestArrival.Sub(arrived))
	if arrived.After(t.latestArrival) {
		t.latestArrival = arrived
	}
	return time.Since(t.began)
}

func contending(waiters, clients int) siteUse {
	return func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		trees := make([]*kv.Tree, clients)
		for i := range trees {
			client, err := site.Dial(ctx)
			if err != nil {
				return nil, err
			}
			defer client.Close()
			trees[i] = client.Tree("locks")
		}
		waiting, stop := context.WithTimeout(ctx, time.Minute+r.Duration)
		defer stop()
		t, figures := turns{served: map[int]bool{}}, report.Round{}
		err := workload.Each(ctx, waiters, waiters, func(ctx context.Context, waiter int) error {
			for {
				arrived := time.Now()
				lock, err := trees[waiter%clients].Lock(waiting, "lock", 10*time.Second)
				if waiting.Err() != nil {
					return nil //nolint:nilerr // That is how the round ends.
				} else if err != nil {
					return err
				}
				if measured := t.note(waiter, waiters, arrived); measured > r.Duration {
					figures[grantRate] = float64(t.grants) / measured.Seconds()
					stop()
				}
				if err := lock.Unlock(ctx); err != nil {
					return err
				}
			}
		})
		figures[overtaken], figures[unserved] = t.overtaken.Seconds()*1000, float64(waiters-len(t.served))
		return figures, err
	}
}
