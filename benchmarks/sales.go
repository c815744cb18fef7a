package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/etcd"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const buyers = 32

var (
	salesRate = report.Figure{Title: "Sales/s"}
	unsold    = report.Figure{Title: "Stock less orders"}
)

func sales(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx,
		onSite("One item", selling(1)), onSite("An item for each", selling(buyers)),
		etcdClient.labelled("etcd, one item, compare and swap").doing(func(ctx context.Context, r *run, store system) (report.Round, error) {
			return sellFor(ctx, r.Duration, func(ctx context.Context, _ int, order string) error { return store.(*etcd.Cluster).Sell(ctx, order) })
		}),
		onSite("One item, sold out through kills", sellOut),
	)
	if err != nil {
		return err
	}
	b.say("%d buyers. A sale is a bounded add, and an order in another tree.", buyers)
	b.table(rows, salesRate, unsold)
	b.checks(
		ratio(salesRate, rows[0], rows[1], report.AtLeast(0.8)), ratio(salesRate, rows[0], rows[2], report.AtLeast(10)),
		report.Value(rows[3], unsold, report.AtMost(0)),
	)
	return nil
}

func sell(ctx context.Context, client *kv.Client, item, order string) error {
	var txn kv.Txn
	txn.Counters("stock").Add(item, -1, kv.AtLeast(0))
	txn.Tree("orders").Put(order, []byte(item), kv.IfAbsent())
	_, err := client.Commit(ctx, &txn)
	return err
}

func sellFor(ctx context.Context, duration time.Duration, sell func(ctx context.Context, buyer int, order string) error) (report.Round, error) {
	var sold atomic.Uint64
	began := time.Now()
	err := workload.Each(ctx, buyers, buyers, func(ctx context.Context, buyer int) (err error) {
		for err == nil && time.Since(began) < duration {
			err = sell(ctx, buyer, workload.Key(sold.Add(1)))
		}
		return err
	})
	return report.Round{salesRate: float64(sold.Load()) / time.Since(began).Seconds()}, err
}

func selling(items int) siteUse {
	return func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		for item := range items {
			if _, err := site.Client.Counters("stock").Add(ctx, fmt.Sprint(item), 1<<40); err != nil {
				return nil, err
			}
		}
		profiled := r.profile(ctx, site)
		figures, err := sellFor(ctx, r.Duration, func(ctx context.Context, buyer int, order string) error {
			return sell(ctx, site.Client, fmt.Sprint(buyer%items), order)
		})
		return figures, errors.Join(err, profiled())
	}
}

// sellOut kills the primary after each quarter of the stock. It fails if too much is sold.
func sellOut(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	stock := int64(4 * r.scaled(5000))
	if _, err := site.Client.Counters("stock").Add(ctx, "item", stock); err != nil {
		return nil, err
	}
	var sold atomic.Int64
	var killing sync.Mutex
	err := workload.Each(ctx, buyers, buyers, func(ctx context.Context, buyer int) error {
		for i := 0; ; i++ {
			if err := sell(ctx, site.Client, "item", fmt.Sprint(buyer, "/", i)); errors.Is(err, kv.ErrConditionFailed) {
				return nil
			} else if err != nil {
				return err
			}
			if n := sold.Add(1); n%(stock/4) == 0 && n < stock {
				killing.Lock()
				err := replacePrimary(ctx, site)
				if killing.Unlock(); err != nil {
					return err
				}
			}
		}
	})
	var orders int64
	for _, scanErr := range site.Client.Tree("orders").Scan(ctx) {
		orders, err = orders+1, errors.Join(err, scanErr)
	}
	if err == nil && (orders != sold.Load() || orders > stock) {
		err = fmt.Errorf("of %d items, %d sales were acknowledged and %d orders stored", stock, sold.Load(), orders)
	}
	return report.Round{unsold: float64(stock - orders)}, err
}

// replacePrimary kills it, and starts it again once it has a successor.
func replacePrimary(ctx context.Context, site *heliograph.Site) error {
	primary, err := site.AwaitHealthy(ctx)
	if err != nil {
		return err
	}
	primary.Kill()
	return errors.Join(site.AwaitSuccessor(ctx, primary), primary.Start())
}
