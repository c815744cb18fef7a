package main

import (
	"context"
	"fmt"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

// against compares each of some trials' rates with the first's.
func (b *bench) against(ctx context.Context, target report.Target, trials ...trial) error {
	rows, err := b.compare(ctx, trials...)
	if err != nil {
		return err
	}
	var checks []report.Check
	for _, row := range rows[1:] {
		checks = append(checks, ratio(rate, row, rows[0], target))
	}
	b.table(rows, loadColumns...)
	b.checks(checks...)
	return nil
}

var fullLoad = steadily(randomWrites, manyCallers)

func manyTrees(ctx context.Context, b *bench) error {
	count := b.scaled(1000)
	return b.against(ctx, noTarget,
		ourClient.labelled("1 tree").doing(fullLoad),
		onSite(fmt.Sprint(count, " trees"), func(ctx context.Context, r *run, site *heliograph.Site) (_ report.Round, err error) {
			if site.Trees, err = someTrees(ctx, site, count); err != nil {
				return nil, err
			}
			return fullLoad(ctx, r, site)
		}),
	)
}

func crowd(ctx context.Context, b *bench) error {
	for _, way := range []contender{ourClient, ourHTTP} {
		if err := b.against(ctx, report.AtLeast(0.8),
			way.labelled(way.label+", 256 writers").doing(fullLoad),
			way.labelled(way.label+", 4096 writers").doing(steadily(randomWrites, 4096)),
		); err != nil {
			return err
		}
	}
	return nil
}

func mixed(ctx context.Context, b *bench) error {
	for _, percent := range []float64{50, 90} {
		load := storingFirst(workload.Work{Values: randomWrites.Values, Stored: uint64(b.scaled(10_000)), ReadShare: percent / 100})
		share := fmt.Sprintf(", %.0f%% reads", percent)
		if err := b.against(ctx, noTarget, etcdClient.labelled("etcd"+share).doing(load), ourClient.labelled("Heliograph"+share).doing(load)); err != nil {
			return err
		}
	}
	return nil
}
