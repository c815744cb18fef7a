package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	leaseTTL     = 5 * time.Second
	keysPerLease = 10
	deadHolder   = "dead"
)

var (
	renewalRate  = report.Figure{Title: "Renewals/s"}
	strayChanges = report.Figure{Title: "Changes that a watch saw to live holders' keys"}
	deadLateness = report.Figure{Title: "A dead holder's keys are late by, s", Decimals: 2}
)

func leases(ctx context.Context, b *bench) error {
	count := b.scaled(10_000)
	rows, err := b.compare(ctx,
		onSite("No failover", renewing(count, func(ctx context.Context, _ *heliograph.Site) error { return ctx.Err() })),
		onSite("The primary is killed", renewing(count, replacePrimary)),
	)
	if err != nil {
		return err
	}
	b.say("%d leases of %v, each with %d keys, are renewed each second.", count, leaseTTL, keysPerLease)
	b.table(rows, renewalRate, strayChanges, deadLateness)
	b.checks(report.Value(rows[0], strayChanges, report.AtMost(0)), report.Value(rows[1], strayChanges, report.AtMost(0)),
		report.Value(rows[0], deadLateness, report.AtMost(1)))
	return nil
}

func register(ctx context.Context, client *kv.Client, name string) (kv.LeaseID, error) {
	lease, err := client.Leases().Grant(ctx, leaseTTL)
	if err != nil {
		return lease, err
	}
	var batch kv.Batch
	for i := range keysPerLease {
		batch.Put(fmt.Sprint(name, "/", i), []byte("10.0.0.7:8080"), kv.WithLease(lease))
	}
	_, err = client.Tree("registry").Apply(ctx, &batch)
	return lease, err
}

// renewing fails if any live holder's lease ends.
func renewing(count int, fault func(context.Context, *heliograph.Site) error) siteUse {
	return func(ctx context.Context, r *run, site *heliograph.Site) (figures report.Round, _ error) {
		var registered, renewals atomic.Int64
		running, stop := context.WithTimeout(ctx, 2*time.Minute+r.Duration)
		defer stop()
		hold := func(ctx context.Context, holder int) error {
			// They start over some seconds, and renew evenly within each.
			_ = workload.Sleep(ctx, time.Duration(holder)*time.Second/2500) // The next call fails too.
			lease, err := register(ctx, site.Client, fmt.Sprint(holder))
			registered.Add(1)
			for next := time.Now(); err == nil; renewals.Add(1) {
				next = next.Add(time.Second)
				if err = workload.Sleep(ctx, time.Until(next)); err == nil {
					_, err = site.Client.Leases().Renew(ctx, lease)
				}
			}
			return err
		}
		err := workload.Each(running, count+1, count+1, func(ctx context.Context, i int) (err error) {
			if i < count {
				if err = hold(ctx, i); errors.Is(running.Err(), context.Canceled) {
					return nil
				}
				return err
			}
			for err == nil && registered.Load() < int64(count) {
				err = workload.Sleep(ctx, 10*time.Millisecond)
			}
			began, before := time.Now(), renewals.Load()
			if figures, err = watchRegistry(ctx, r, site, fault); err == nil {
				figures[renewalRate] = float64(renewals.Load()-before) / time.Since(began).Seconds()
				stop()
			}
			return err
		})
		return figures, err
	}
}

// watchRegistry adds a holder that never renews, causes the fault, and watches for at least the duration.
func watchRegistry(ctx context.Context, r *run, site *heliograph.Site, fault func(context.Context, *heliograph.Site) error) (report.Round, error) {
	var began time.Time
	figures, gone := report.Round{strayChanges: 0}, false
	for change, err := range site.Client.Tree("registry").Watch(ctx) {
		if err == nil && began.IsZero() {
			began = time.Now()
			_, err = register(ctx, site.Client, deadHolder)
			err = errors.Join(err, fault(ctx, site))
		}
		switch {
		case err != nil:
			return nil, err
		case change.Kind != kv.ChangeProgress && !strings.HasPrefix(change.Entry.Key, deadHolder):
			figures[strayChanges]++
		case change.Kind == kv.ChangeDelete:
			figures[deadLateness], gone = (time.Since(began) - leaseTTL).Seconds(), true
		}
		if gone && time.Since(began) > r.Duration {
			break
		}
	}
	return figures, nil
}
