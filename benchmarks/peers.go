package main

import (
	"context"
	"path/filepath"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

var recordSets = []string{"artworks", "birdstrikes", "earthquakes"}

func recordFile(set string) string { return filepath.Join("testdata", set+".jsonl") }

// forEachValues runs a benchmark once for each kind of value that was asked for.
func forEachValues(run func(context.Context, *bench, workload.Work) error) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) (err error) {
		for _, kind := range b.Values {
			work, title := randomWrites, "256 random bytes"
			if kind == "records" {
				var files []string
				for _, set := range recordSets {
					files = append(files, recordFile(set))
				}
				title = "The test records"
				if work.Values, err = workload.FileValues(files...); err != nil {
					return err
				}
			}
			b.say("### %s", title)
			own := *b
			own.name += " " + kind
			if err := run(ctx, &own, work); err != nil {
				return err
			}
		}
		return nil
	}
}

func writes(ctx context.Context, b *bench, work workload.Work) error {
	load := steadily(work, manyCallers)
	rows, err := b.compare(ctx,
		ourClient.doing(load), natsClient.doing(load), etcdClient.doing(load),
		ourEmbedded.doing(load), dragonboatPebble.doing(load), dragonboatTan.doing(load),
		ourHTTP.doing(load), etcdHTTP.doing(load),
	)
	if err != nil {
		return err
	}
	client, nats, etcd, embedded, dragonboat, tan, http, gateway := rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
	if tan.Of(rate).Median() > dragonboat.Of(rate).Median() {
		dragonboat = tan
	}
	b.table(rows, loadColumns...)
	b.checks(append([]report.Check{
		ratio(rate, client, nats, report.AtLeast(2)),
		ratio(rate, client, etcd, noTarget),
		ratio(rate, embedded, dragonboat, report.AtLeast(1.1)),
		ratio(rate, http, gateway, report.AtLeast(2)),
	}, witnessChecks(client)...)...)
	return nil
}

func latency(ctx context.Context, b *bench, work workload.Work) error {
	load := steadily(work, 1)
	rows, err := b.compare(ctx, ourClient.doing(load), ourHTTP.doing(load), natsClient.doing(load), etcdClient.doing(load))
	if err != nil {
		return err
	}
	client, http, nats, etcd := rows[0], rows[1], rows[2], rows[3]
	b.table(rows, loadColumns...)
	b.checks(ratio(p50, client, nats, report.AtMost(0.7)), ratio(p50, http, nats, report.AtMost(0.8)), ratio(p50, client, etcd, noTarget))
	return nil
}

func reads(ctx context.Context, b *bench, work workload.Work) error {
	work.Stored, work.ReadShare = uint64(b.scaled(10_000)), 1
	rows, err := b.compare(ctx, ourClient.doing(storingFirst(work)), etcdClient.doing(storingFirst(work)))
	if err != nil {
		return err
	}
	b.say("Reads pick among %d keys.", work.Stored)
	b.table(rows, loadColumns...)
	b.checks(ratio(rate, rows[0], rows[1], report.AtLeast(3)))
	return nil
}

// storingFirst writes the keys that a full load will read.
func storingFirst(work workload.Work) func(context.Context, *run, system) (report.Round, error) {
	return func(ctx context.Context, r *run, store system) (report.Round, error) {
		if err := workload.New(store, workload.Work{Values: work.Values}).Fill(ctx, int(work.Stored)); err != nil {
			return nil, err
		}
		return steadily(work, manyCallers)(ctx, r, store)
	}
}
