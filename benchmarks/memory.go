package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	treePath = "/v1/trees/" + heliograph.TreeName
	// So many of the stalled readers read on, and must get everything.
	resumedReaders = 4
	largeValues    = 20
)

// swellingValue is the largest value, and six times as long in JSON.
var swellingValue = bytes.Repeat([]byte{1}, kv.MaxValueBytes)

func memory(ctx context.Context, b *bench) error {
	watches, listings, writers := b.scaled(4096), b.scaled(256), b.scaled(512)
	rows, err := b.compare(ctx,
		onSite(fmt.Sprint(watches, " stalled watches"), stalling(watches, "/watch", rewriteLargeKey, readRewrites)),
		onSite(fmt.Sprint(listings, " stalled listings"), func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
			for i := range largeValues {
				if err := site.Put(ctx, fmt.Sprint(i), swellingValue); err != nil {
					return nil, err
				}
			}
			return stalling(listings, "/keys?limit=10000", nil, readListing)(ctx, r, site)
		}),
		ourHTTP.labelled(fmt.Sprint(writers, " writers of 1 MiB")).doing(func(ctx context.Context, r *run, store system) (report.Round, error) {
			return writeLargeValues(ctx, r, store, writers)
		}),
	)
	if err != nil {
		return err
	}
	b.memoryTable(rows)
	return nil
}

// memoryTable takes rows of watches, listings and writers.
func (b *bench) memoryTable(rows []report.Row) {
	b.table(rows, primaryMemory, elections)
	b.checks(
		report.Value(rows[0], primaryMemory, report.AtMost(400)), report.Value(rows[1], primaryMemory, report.AtMost(400)),
		report.Value(rows[2], primaryMemory, report.AtMost(512)),
	)
}

// stalling has readers ask for something and read nothing, until a few of them read on.
func stalling(count int, path string, meanwhile func(context.Context, *heliograph.Site) error, readOn func(io.Reader) error) siteUse {
	return func(ctx context.Context, r *run, site *heliograph.Site) (report.Round, error) {
		bodies := make([]io.Reader, count)
		for i := range bodies {
			reader, err := site.Primary().Stall(treePath + path)
			if err != nil {
				return nil, err
			}
			defer reader.Close()
			if bodies[i], err = reader.Resume(); err != nil {
				return nil, err
			}
		}
		if meanwhile != nil {
			if err := meanwhile(ctx, site); err != nil {
				return nil, err
			}
		}
		if err := workload.Sleep(ctx, r.Duration); err != nil {
			return nil, err
		}
		err := workload.Each(ctx, min(count, resumedReaders), resumedReaders, func(_ context.Context, i int) error { return readOn(bodies[i]) })
		figures := report.Round{}
		return figures, errors.Join(err, inspect(ctx, site, figures))
	}
}

func rewriteLargeKey(ctx context.Context, site *heliograph.Site) (err error) {
	for i := 0; i < largeValues && err == nil; i++ {
		err = site.Put(ctx, "large", swellingValue)
	}
	return err
}

func readRewrites(events io.Reader) error {
	for lines, puts := bufio.NewReader(events), 0; puts < largeValues; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("a watch ended after %d puts: %w", puts, err)
		}
		var change struct{ Value string }
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok && json.Unmarshal(data, &change) == nil && change.Value == string(swellingValue) {
			puts++
		}
	}
	return nil
}

func readListing(body io.Reader) error {
	var page struct{ Entries []struct{ Value string } }
	if err := json.NewDecoder(body).Decode(&page); err != nil {
		return err
	}
	if len(page.Entries) == 0 || page.Entries[len(page.Entries)-1].Value != string(swellingValue) {
		return errors.New("a listing is not what was stored")
	}
	return nil
}

// writeLargeValues pauses a writer that the node refuses, which most are.
func writeLargeValues(ctx context.Context, r *run, store system, writers int) (report.Round, error) {
	values, end := workload.RandomValues(kv.MaxValueBytes), time.Now().Add(r.Duration)
	err := workload.Each(ctx, writers, writers, func(ctx context.Context, i int) (err error) {
		for value := values(uint64(i)); err == nil && time.Now().Before(end); {
			if store.Put(ctx, fmt.Sprint(i), value) != nil {
				err = workload.Sleep(ctx, r.Duration/20)
			}
		}
		return err
	})
	figures := report.Round{}
	return figures, errors.Join(err, store.Put(ctx, "last", values(0)), inspect(ctx, store, figures))
}
