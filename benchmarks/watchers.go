package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func idleWatchers(ctx context.Context, b *bench) error {
	count := b.scaled(1000)
	return b.against(ctx, report.AtLeast(0.9),
		ourClient.labelled("No watcher").doing(fullLoad),
		watchedBy(count, "of other trees", func(i int) string { return fmt.Sprint("tree-", i) }),
		watchedBy(count, "of other prefixes in the written tree", func(int) string { return heliograph.TreeName }),
	)
}

// watchedBy has another client watch keys that the load never writes.
func watchedBy(count int, what string, tree func(watcher int) string) trial {
	return onSite(fmt.Sprint(count, " watchers ", what), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		client, err := site.Dial(ctx)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		watching, cancel := context.WithCancel(ctx)
		defer cancel()
		var watchers errgroup.Group
		for i := range count {
			started := make(chan struct{})
			watchers.Go(func() error {
				start := sync.OnceFunc(func() { close(started) })
				defer start()
				for _, err := range client.Tree(tree(i)).Watch(watching, kv.Prefix(fmt.Sprint("idle/", i, "/"))) {
					if err != nil && watching.Err() == nil {
						return fmt.Errorf("a watch ended: %w", err)
					}
					start()
				}
				return nil
			})
			<-started
		}
		figures, err := fullLoad(ctx, r, site)
		cancel()
		return figures, errors.Join(err, watchers.Wait())
	})
}
