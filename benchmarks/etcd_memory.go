package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/etcd"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

const (
	// As many as one kube-apiserver has.
	stalledConnections = 64
	objectBytes        = 16 << 10
)

func etcdMemory(ctx context.Context, b *bench) error {
	watches, listings, writers := b.scaled(4096), b.scaled(256), b.scaled(512)
	rows, err := b.compare(ctx,
		ourEtcd.labelled(fmt.Sprint(watches, " stalled watches")).doing(stallingEtcd(func(ctx context.Context, store system, staller *etcd.Staller) (err error) {
			for i := 0; i < watches && err == nil; i++ {
				err = staller.Watch(ctx, "large")
			}
			for i := 0; i < largeValues && err == nil; i++ {
				err = store.Put(ctx, "large", swellingValue)
			}
			return err
		})),
		ourEtcd.labelled(fmt.Sprint(listings, " stalled listings")).doing(stallingEtcd(func(ctx context.Context, store system, staller *etcd.Staller) (err error) {
			for i := 0; i < largeValues && err == nil; i++ {
				err = store.Put(ctx, fmt.Sprint(i), swellingValue)
			}
			for i := 0; i < listings && err == nil; i++ {
				err = staller.List(ctx)
			}
			return err
		})),
		ourEtcd.labelled(fmt.Sprint(writers, " writers of 1 MiB")).doing(func(ctx context.Context, r *run, store system) (report.Round, error) {
			return writeLargeValues(ctx, r, store, writers)
		}),
	)
	if err != nil {
		return err
	}
	b.memoryTable(rows)
	return nil
}

// stallingEtcd has the node serve a small write and read while the stalled calls wait.
func stallingEtcd(stall func(context.Context, system, *etcd.Staller) error) systemUse {
	return func(ctx context.Context, r *run, store system) (report.Round, error) {
		staller, err := etcd.NewStaller(store.(*heliograph.EtcdSite).Primary().Etcd, stalledConnections)
		if err != nil {
			return nil, err
		}
		defer staller.Close()
		if err := errors.Join(stall(ctx, store, staller), workload.Sleep(ctx, r.Duration)); err != nil {
			return nil, err
		}
		load, figures := workload.New(store, randomWrites), report.Round{}
		return figures, errors.Join(load.Fill(ctx, 1), load.Verify(ctx, store, 0), inspect(ctx, store, figures))
	}
}

// etcdSize stores more than etcd's makers suggest that it should hold.
func etcdSize(ctx context.Context, b *bench) error {
	keys := b.scaled(10 << 30 / objectBytes)
	label := fmt.Sprintf("%d keys of %d KiB", keys, objectBytes>>10)
	rows, err := b.compare(ctx, ourEtcd.labelled(label).doing(func(ctx context.Context, _ *run, store system) (report.Round, error) {
		site, load := store.(*heliograph.EtcdSite), workload.New(store, workload.Work{Values: workload.RandomValues(objectBytes)})
		figures, peaks := report.Round{}, []float64{}
		for _, total := range []int{keys / 10, keys} {
			if err := errors.Join(load.Fill(ctx, total-load.Answered()), load.Verify(ctx, store, sampledWrites)); err != nil {
				return nil, err
			}
			took, err := pageThrough(ctx, site.Leader(), total)
			if err := errors.Join(err, inspect(ctx, store, figures)); err != nil {
				return nil, err
			}
			figures[firstPaging], peaks = millis(took), append(peaks, figures[primaryMemory])
		}
		figures[memoryGrowth] = peaks[1] / peaks[0]
		return figures, nil
	}))
	if err != nil {
		return err
	}
	b.say("The keys are written by %d writers. They are listed at a tenth, and at the end.", manyCallers)
	b.table(rows, primaryMemory, mirrorMemory, memoryGrowth, firstPaging, elections)
	b.checks(report.Value(rows[0], memoryGrowth, report.AtMost(1.25)))
	return nil
}
