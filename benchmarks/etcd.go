package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/etcd"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

// pageKeys is how many Kubernetes' own clients ask for.
const pageKeys = 500

var (
	ourEtcd = contender{"Heliograph", "", func(ctx context.Context, r *run) (system, error) {
		return heliograph.StartForEtcd(ctx, r.Binary, r.dir, r.Flag...)
	}}
	realEtcd = etcdClient.labelled("etcd")

	firstPaging = report.Figure{Title: "The first listing, ms"}
	laterPaging = report.Figure{Title: "Later ones, median ms"}
	deleteTime  = report.Figure{Title: "The delete, ms"}
)

// etcdSpeaker is a system that etcd's client can call at its leader, or at another member.
type etcdSpeaker interface {
	Leader() etcd.Caller
	Follower() etcd.Caller
}

// besideEtcd has both stores do the same, and checks our figure against etcd's.
func besideEtcd(ctx context.Context, b *bench, use systemUse, figure report.Figure, target report.Target, columns ...report.Figure) error {
	rows, err := b.compare(ctx, ourEtcd.doing(use), realEtcd.doing(use))
	if err != nil {
		return err
	}
	b.table(rows, columns...)
	b.checks(ratio(figure, rows[0], rows[1], target))
	return nil
}

func etcdWrites(ctx context.Context, b *bench, work workload.Work) error {
	return besideEtcd(ctx, b, steadily(work, manyCallers), rate, report.AtLeast(1.7), loadColumns...)
}

func etcdCompares(ctx context.Context, b *bench, work workload.Work) error {
	return besideEtcd(ctx, b, func(ctx context.Context, r *run, store system) (report.Round, error) {
		return r.steadyLoad(ctx, store, workload.New(etcd.Comparing{Caller: store.(etcdSpeaker).Leader()}, work), manyCallers)
	}, rate, report.AtLeast(1.7), loadColumns...)
}

func etcdReads(ctx context.Context, b *bench, work workload.Work) error {
	work.Stored, work.ReadShare = uint64(b.scaled(10_000)), 1
	return besideEtcd(ctx, b, storingFirst(work), rate, report.AtLeast(1.3), loadColumns...)
}

func etcdLatency(ctx context.Context, b *bench, work workload.Work) error {
	return besideEtcd(ctx, b, steadily(work, 1), p50, report.AtMost(1), loadColumns...)
}

func etcdFailover(ctx context.Context, b *bench, work workload.Work) error {
	survivor := func(store system) workload.Client { return etcd.Retrying{Caller: store.(etcdSpeaker).Follower()} }
	return besideEtcd(ctx, b, sufferingThrough(survivor, kill, work), gap, report.AtMost(0.05), gap, longest, failed, readBack)
}

func etcdPaging(ctx context.Context, b *bench, work workload.Work) error {
	keys := b.scaled(100_000)
	use := func(ctx context.Context, r *run, store system) (report.Round, error) {
		if err := workload.New(store, work).Fill(ctx, keys); err != nil {
			return nil, err
		}
		var times []time.Duration
		profiled := r.profile(ctx, store)
		for end := time.Now().Add(r.Duration); len(times) < 2 || time.Now().Before(end); {
			took, err := pageThrough(ctx, store.(etcdSpeaker).Leader(), keys)
			if err != nil {
				return nil, err
			}
			times = append(times, took)
		}
		return report.Round{firstPaging: millis(times[0]), laterPaging: millis(workload.Latencies(times[1:]).P50)}, profiled()
	}
	rows, err := b.compare(ctx, ourEtcd.doing(use), realEtcd.doing(use))
	if err != nil {
		return err
	}
	b.say("%d keys, in pages of %d.", keys, pageKeys)
	b.table(rows, firstPaging, laterPaging)
	b.checks(ratio(firstPaging, rows[0], rows[1], report.AtMost(1)), ratio(laterPaging, rows[0], rows[1], report.AtMost(1)))
	return nil
}

// pageThrough writes a key first, so that each listing is of a revision that nobody has counted.
func pageThrough(ctx context.Context, caller etcd.Caller, keys int) (time.Duration, error) {
	if err := caller.Put(ctx, "listed", nil); err != nil {
		return 0, err
	}
	began := time.Now()
	found, err := caller.Page(ctx, pageKeys)
	if err == nil && found != keys+1 {
		err = fmt.Errorf("a listing has %d keys of %d", found, keys+1)
	}
	return time.Since(began), err
}

// prefixed keeps a load's keys out of the range that is deleted.
type prefixed struct{ workload.Client }

func (p prefixed) Put(ctx context.Context, key string, value []byte) error {
	return p.Client.Put(ctx, "other/"+key, value)
}

func (p prefixed) Get(ctx context.Context, key string) ([]byte, error) {
	return p.Client.Get(ctx, "other/"+key)
}

func etcdDelete(ctx context.Context, b *bench, work workload.Work) error {
	keys := b.scaled(200_000)
	use := func(ctx context.Context, r *run, store system) (report.Round, error) {
		if err := workload.New(store, work).Fill(ctx, keys); err != nil {
			return nil, err
		}
		load := workload.New(prefixed{store}, work)
		stop := load.Start(ctx, fewCallers)
		defer stop()
		if err := load.AwaitFreshCall(ctx); err != nil {
			return nil, err
		}
		began, profiled := time.Now(), r.profile(ctx, store)
		deleted, err := store.(etcdSpeaker).Leader().DeleteRange(ctx, "0", "g")
		took := time.Since(began)
		if err == nil && deleted != keys {
			err = fmt.Errorf("%d keys of %d were deleted", deleted, keys)
		}
		if err := errors.Join(err, workload.Sleep(ctx, r.Duration), load.AwaitFreshCall(ctx)); err != nil {
			return nil, err
		}
		figures := r.figuresOf(load, began, time.Now())
		figures[deleteTime] = millis(took)
		stop()
		return figures, errors.Join(profiled(), inspect(ctx, store, figures), load.Verify(ctx, prefixed{store}, sampledWrites))
	}
	rows, err := b.compare(ctx, ourEtcd.doing(use), realEtcd.doing(use))
	if err != nil {
		return err
	}
	b.say("%d keys are deleted at once, beside %d writers.", keys, fewCallers)
	b.table(rows, deleteTime, longest, failed, primaryMemory, elections)
	b.checks(report.Value(rows[0], elections, report.AtMost(0)))
	return nil
}
