package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

var errLost = errors.New("an acknowledged write is lost or changed")

// Verify fails if a read has seen a wrong value, or if from lacks an
// acknowledged write. It reads every write if sample is 0. Otherwise it looks at
// so many calls: half are the latest, and half are spread evenly over the rest.
func (l *Load) Verify(ctx context.Context, from Client, sample int) error {
	l.mu.Lock()
	calls, wrongRead := l.answered, l.wrongRead
	l.mu.Unlock()
	if wrongRead != nil {
		return wrongRead
	}
	if sample == 0 || sample > calls.length {
		sample = calls.length
	}
	spread := sample / 2
	earlier := calls.length - (sample - spread)
	reader, latest := Load{client: from, work: l.work}, l.latestOverwrites(calls)
	return Each(ctx, sample, ManyCallers, func(ctx context.Context, i int) error {
		index := earlier + i - spread
		if i < spread {
			index = i * earlier / spread
		}
		if number := calls.at(index).number; number != 0 {
			return reader.check(ctx, number, latest[l.work.keyNumber(number)]...)
		}
		return nil
	})
}

// latestOverwrites returns, by key, the writes that no other is known to have followed.
func (l *Load) latestOverwrites(calls history) map[uint64][]call {
	if !l.work.Overwrites {
		return nil
	}
	latest := map[uint64][]call{}
	for i := range calls.length {
		next := calls.at(i)
		key := l.work.keyNumber(next.number)
		latest[key] = append(slices.DeleteFunc(latest[key], func(c call) bool { return c.answered < next.sent }), next)
	}
	return latest
}

// VerifyStored reads so many of the writes that the store had before the load, evenly spread.
func (l *Load) VerifyStored(ctx context.Context, sample int) error {
	count := min(uint64(sample), l.work.Stored)
	return Each(ctx, int(count), ManyCallers, func(ctx context.Context, i int) error {
		return l.check(ctx, 1+uint64(i)*l.work.Stored/count)
	})
}

// check reads a write's key. It must have that write's value, or one of the latest if any is given.
func (l *Load) check(ctx context.Context, number uint64, latest ...call) error {
	if len(latest) == 0 {
		latest = []call{{number: number}}
	}
	key := Key(l.work.keyNumber(number))
	value, err := l.client.Get(ctx, key)
	if err == nil && !slices.ContainsFunc(latest, func(c call) bool { return bytes.Equal(value, l.work.Values(c.number)) }) {
		err = errLost
	}
	if err != nil {
		return fmt.Errorf("read key %s: %w", key, err)
	}
	return nil
}

// Each calls do with 0 to count-1, so many at a time, until one fails.
func Each(ctx context.Context, count, atATime int, do func(ctx context.Context, i int) error) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range atATime {
		group.Go(func() error {
			for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
				if err := do(ctx, i-1); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
