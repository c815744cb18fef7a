package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

var (
	gap      = report.Figure{Title: "Gap in writes, ms", Decimals: 1}
	readBack = report.Figure{Title: "Acknowledged, and all read back"}
)

// elective is a system whose primary can be taken away.
type elective interface {
	// AwaitHealthy waits until the store could lose its primary, and returns that.
	AwaitHealthy(ctx context.Context) (*process.Process, error)
	// AwaitSuccessor waits until another process is the primary.
	AwaitSuccessor(ctx context.Context, former *process.Process) error
	// HandOver makes a planned failover.
	HandOver(ctx context.Context) error
}

// fault is one way to lose a primary.
type fault func(ctx context.Context, store elective, primary *process.Process) error

func kill(_ context.Context, _ elective, primary *process.Process) error {
	primary.Kill()
	return nil
}

func freeze(_ context.Context, _ elective, primary *process.Process) error { return primary.Freeze() }

func handOver(ctx context.Context, store elective, _ *process.Process) error {
	return store.HandOver(ctx)
}

func failover(ctx context.Context, b *bench, work workload.Work) error {
	rows, err := b.compare(ctx,
		ourClient.labelled("Heliograph, SIGKILL").doing(suffering(kill, work)),
		etcdImpatient.labelled("etcd, SIGKILL").doing(suffering(kill, work)),
		ourClient.labelled("Heliograph, SIGSTOP").doing(suffering(freeze, work)),
		etcdImpatient.labelled("etcd, SIGSTOP").doing(suffering(freeze, work)),
		ourClient.labelled("Heliograph, planned").doing(suffering(handOver, work)),
		etcdImpatient.labelled("etcd, planned").doing(suffering(handOver, work)),
	)
	if err != nil {
		return err
	}
	killed, etcdKilled, frozen, etcdFrozen, planned := rows[0], rows[1], rows[2], rows[3], rows[4]
	b.say("%d writers.", fewCallers)
	b.table(rows, gap, longest, failed, readBack)
	b.checks(
		ratio(gap, killed, etcdKilled, report.AtMost(0.05)),
		ratio(gap, frozen, etcdFrozen, report.AtMost(0.5)),
		report.Ratio("Longest write: Heliograph, planned ÷ the gap of etcd, SIGKILL", planned.Of(longest), etcdKilled.Of(gap), report.AtMost(0.05)),
	)
	return nil
}

func suffering(cause fault, work workload.Work) systemUse {
	return sufferingThrough(func(store system) workload.Client { return store }, cause, work)
}

func sufferingThrough(client func(system) workload.Client, cause fault, work workload.Work) systemUse {
	return func(ctx context.Context, r *run, store system) (report.Round, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute+2*r.Duration)
		defer cancel()
		site, load := store.(elective), workload.New(client(store), work)
		stop := load.Start(ctx, fewCallers)
		defer stop()
		// A fixed wait would put every fault at the same point between two heartbeats.
		if err := errors.Join(workload.Sleep(ctx, r.Duration+rand.N(r.Duration)), load.AwaitFreshCall(ctx)); err != nil {
			return nil, err
		}
		primary, err := site.AwaitHealthy(ctx)
		if err != nil {
			return nil, err
		}

		from := time.Now()
		if err := cause(ctx, site, primary); err != nil {
			return nil, err
		}
		// A signal takes a moment to land, so only a write sent after the election surely ends the gap.
		if err := site.AwaitSuccessor(ctx, primary); err != nil {
			return nil, err
		}
		if err := load.AwaitFreshCall(ctx); err != nil {
			return nil, err
		}
		to := time.Now()
		stop()
		figures := r.figuresOf(load, from, to)
		figures[readBack] = float64(load.Answered())
		return figures, load.Verify(ctx, store, 0)
	}
}
