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
		ourHTTP.doing(load), etcdHTTP.doing(load), release1Client.doing(load),
	)
	if err != nil {
		return err
	}
	client, nats, etcd, embedded, dragonboat, tan, http, gateway := rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
	release1 := rows[8]
	if tan.Of(rate).Median() > dragonboat.Of(rate).Median() {
		dragonboat = tan
	}
	b.table(rows, loadColumns...)
	b.checks(append([]report.Check{
		ratio(rate, client, nats, report.AtLeast(2.5)),
		ratio(rate, client, release1, noTarget),
		ratio(rate, client, etcd, noTarget),
		ratio(rate, embedded, dragonboat, report.AtLeast(1.2)),
		ratio(p99, embedded, dragonboat, report.AtMost(1)),
		ratio(rate, http, gateway, report.AtLeast(2)),
		ratio(witnessOwnMemory, client, release1, report.AtMost(1)),
	}, witnessChecks(client)...)...)
	return nil
}

func overwrite(ctx context.Context, b *bench, work workload.Work) error {
	work.Stored, work.Overwrites = uint64(b.scaled(1_000_000)), true
	load := storingFirst(work)
	rows, err := b.compare(ctx, ourClient.doing(load), natsClient.doing(load), etcdClient.doing(load), release1Client.doing(load))
	if err != nil {
		return err
	}
	b.say("Writes pick among %d keys.", work.Stored)
	b.table(rows, loadColumns...)
	b.checks(ratio(rate, rows[0], rows[1], noTarget), ratio(rate, rows[0], rows[2], noTarget), ratio(rate, rows[0], rows[3], noTarget))
	return nil
}

func latency(ctx context.Context, b *bench, work workload.Work) error {
	load := steadily(work, 1)
	rows, err := b.compare(ctx, ourClient.doing(load), ourHTTP.doing(load), natsClient.doing(load), etcdClient.doing(load), release1Client.doing(load))
	if err != nil {
		return err
	}
	client, http, nats, etcd, release1 := rows[0], rows[1], rows[2], rows[3], rows[4]
	b.table(rows, loadColumns...)
	b.checks(
		ratio(p50, client, nats, report.AtMost(0.6)), ratio(p50, http, nats, report.AtMost(0.8)),
		ratio(p50, client, etcd, noTarget), ratio(p50, client, release1, noTarget),
	)
	return nil
}

func reads(ctx context.Context, b *bench, work workload.Work) error {
	work.Stored, work.ReadShare = uint64(b.scaled(10_000)), 1
	load := storingFirst(work)
	rows, err := b.compare(ctx, ourClient.doing(load), etcdClient.doing(load), release1Client.doing(load))
	if err != nil {
		return err
	}
	b.say("Reads pick among %d keys.", work.Stored)
	b.table(rows, loadColumns...)
	b.checks(ratio(rate, rows[0], rows[1], report.AtLeast(3)), ratio(rate, rows[0], rows[2], nearlyAsFast))
	return nil
}

// storingFirst writes the keys that a full load will read or overwrite.
func storingFirst(work workload.Work) systemUse {
	return func(ctx context.Context, r *run, store system) (report.Round, error) {
		if err := workload.New(store, workload.Work{Values: work.Values}).Fill(ctx, int(work.Stored)); err != nil {
			return nil, err
		}
		return steadily(work, manyCallers)(ctx, r, store)
	}
}
