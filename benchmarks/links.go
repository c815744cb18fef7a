package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const longRoundTrip = 50 * time.Millisecond

var (
	catchUp     = report.Figure{Title: "Far site's catching up afterward, s", Decimals: 2}
	idleCPU     = report.Figure{Title: "Idle primary's CPU, % of a core", Decimals: 1}
	idleMemory  = report.Figure{Title: "Idle primary's peak memory, MiB"}
	idleTraffic = report.Figure{Title: "Idle link, bytes/s"}
	drainRate   = report.Figure{Title: "Records/s"}
	beyondDelay = report.Figure{Title: "Median beyond the one-way delay, ms", Decimals: 1}
)

func linked(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, ourClient.labelled("No link").doing(fullLoad), onPair("One link", 0, loadAndShip))
	if err != nil {
		return err
	}
	b.say("The far site shares the cores, so the primary's CPU says more than the rate.")
	b.table(rows, append(loadColumns, catchUp)...)
	b.checks(ratio(rate, rows[1], rows[0], noTarget), ratio(primaryCPU, rows[1], rows[0], noTarget))
	return nil
}

func loadAndShip(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
	load := workload.New(pair, randomWrites)
	figures, err := r.steadyLoad(ctx, pair, load, manyCallers)
	if err != nil {
		return nil, err
	}
	if err := pair.AwaitShipped(ctx); err != nil {
		return nil, err
	}
	figures[catchUp] = time.Since(load.LastAnswer()).Seconds()
	return figures, load.Verify(ctx, pair.Far, sampledWrites)
}

func idleTrees(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, besideIdleTrees(0), besideIdleTrees(b.scaled(1000)))
	if err != nil {
		return err
	}
	b.say("Two linked sites rest, and then one more tree gets %d writers.", manyCallers)
	b.table(rows, idleCPU, idleMemory, idleTraffic, rate, p99, failed)
	b.checks(ratio(rate, rows[1], rows[0], report.AtLeast(0.9)))
	return nil
}

func besideIdleTrees(count int) trial {
	return onPair(fmt.Sprint(count, " idle trees"), 0, func(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
		if _, err := someTrees(ctx, pair.Site, count); err != nil {
			return nil, err
		}
		if err := errors.Join(pair.AwaitStreaming(ctx, count+1), workload.Sleep(ctx, r.Duration/3)); err != nil {
			return nil, err
		}
		carried := pair.Bytes()
		before, err := readUsage(pair)
		if err := errors.Join(err, workload.Sleep(ctx, r.Duration)); err != nil {
			return nil, err
		}
		carried = pair.Bytes() - carried
		after, err := readUsage(pair)
		memory, memoryErr := pair.Primary().PeakMemoryBytes()
		if err := errors.Join(err, memoryErr); err != nil {
			return nil, err
		}
		figures, err := loadAndShip(ctx, r, pair)
		if err != nil {
			return nil, err
		}
		rest := after.at.Sub(before.at).Seconds()
		figures[idleCPU] = 100 * after.secondsOf(pair.Primary(), before) / rest
		figures[idleMemory], figures[idleTraffic] = float64(memory)/mebibyte, float64(carried)/rest
		return figures, nil
	})
}

func backlog(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, onPair("Loopback", 0, drain), onPair("50 ms round trip", longRoundTrip, drain))
	if err != nil {
		return err
	}
	b.say("%d writes are made while the link is cut.", b.scaled(backlogWrites))
	b.table(rows, drainRate)
	b.checks(ratio(drainRate, rows[1], rows[0], report.AtLeast(0.7)))
	return nil
}

const backlogWrites = 200_000

// drain times from the first write's arrival to the last's, which leaves out the wait for a redial.
func drain(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
	heal, count := pair.Cut(), r.scaled(backlogWrites)
	load, mark := workload.New(pair, randomWrites), []byte("here")
	if err := errors.Join(pair.Put(ctx, "begin", mark), load.Fill(ctx, count), pair.Put(ctx, "end", mark)); err != nil {
		return nil, err
	}
	arrival := func(key string) (time.Time, error) {
		err := process.Poll(ctx, func() error {
			_, err := pair.Far.Trees[0].Get(ctx, key)
			return err
		})
		return time.Now(), err
	}
	heal()
	from, err := arrival("begin")
	if err != nil {
		return nil, err
	}
	profiled := r.profile(ctx, pair)
	to, err := arrival("end")
	if err != nil {
		return nil, err
	}
	return report.Round{drainRate: float64(count) / to.Sub(from).Seconds()}, errors.Join(profiled(), load.Verify(ctx, pair.Far, sampledWrites))
}

func delivery(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx, onPair("50 ms round trip", longRoundTrip, deliverOneByOne))
	if err != nil {
		return err
	}
	b.say("From the call of a put at one site to its arrival in a watch at the other.")
	b.table(rows, p50, longest)
	b.checks(report.Value(rows[0], beyondDelay, report.AtMost(10)))
	return nil
}

func deliverOneByOne(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Duration+time.Minute)
	defer cancel()
	var times []time.Duration
	var key string
	var sent time.Time
	began := time.Now()
	// The watch's first change sets off the first put, and each put's arrival the next.
	for change, err := range pair.Far.Trees[0].Watch(ctx) {
		if err != nil {
			return nil, err
		}
		if key != "" {
			if change.Kind != kv.ChangePut || change.Entry.Key != key {
				continue
			}
			if times = append(times, time.Since(sent)); time.Since(began) > r.Duration {
				break
			}
		}
		// The last acknowledgement gets home, so that the link is idle.
		if err := workload.Sleep(ctx, longRoundTrip+rand.N(longRoundTrip)); err != nil {
			return nil, err
		}
		number := uint64(len(times) + 1)
		key, sent = workload.Key(number), time.Now()
		if err := pair.Put(ctx, key, randomWrites.Values(number)); err != nil {
			return nil, err
		}
	}
	m := workload.Latencies(times)
	return report.Round{p50: millis(m.P50), longest: millis(m.Longest), beyondDelay: millis(m.P50 - longRoundTrip/2)}, nil
}
