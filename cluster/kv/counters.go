package kv

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/heliograph-kv/heliograph/messages"
)

// Counters is a tree of 64-bit counters. Concurrent adds at linked sites all
// count, and a delete removes only what its site had seen.
type Counters struct{ handle }

// Counter is a counter as a scan found it.
type Counter struct {
	Key   string
	Value int64
}

// CounterResult describes a [CounterBatch] that took effect.
type CounterResult struct {
	Result
	// Values has the counter's value after each add, in the batch's order.
	Values []int64
}

// Add adds amount, which may be negative, and returns the counter's new value. It
// counts once however often it is retried within the call. An add that would go
// beyond an int64 is [ErrOverflow].
func (c *Counters) Add(ctx context.Context, key string, amount int64, options ...WriteOption) (int64, error) {
	var batch CounterBatch
	batch.Add(key, amount)
	result, err := c.apply(ctx, "add", &batch, options)
	if err != nil {
		return 0, err
	}
	return result.Values[0], nil
}

// Get returns a counter's value, which is 0 if it is absent.
func (c *Counters) Get(ctx context.Context, key string, options ...GetOption) (int64, error) {
	found, err := c.get(ctx, key, "", options)
	return found.GetCount(), err
}

// Delete removes a counter. It is no error if it is absent.
func (c *Counters) Delete(ctx context.Context, key string, options ...WriteOption) (Result, error) {
	return c.commitOne(ctx, "delete", newOp(messages.Op_DELETE, key, nil), options)
}

// Scan yields counters as [Tree.Scan] yields entries.
func (c *Counters) Scan(ctx context.Context, options ...ScanOption) iter.Seq2[Counter, error] {
	return scanAs(ctx, &c.handle, scanOf(options), func(found *messages.KeyValue) Counter {
		return Counter{Key: string(found.Key), Value: found.Count}
	})
}

// Apply makes all of a batch's changes, in order and at one moment, or none of them.
func (c *Counters) Apply(ctx context.Context, batch *CounterBatch, options ...WriteOption) (CounterResult, error) {
	return c.apply(ctx, "batch", cmp.Or(batch, new(CounterBatch)), options)
}

func (c *Counters) apply(ctx context.Context, verb string, batch *CounterBatch, options []WriteOption) (CounterResult, error) {
	result, err := c.send(ctx, verb, c.newWrite(batch.ops, options))
	if err != nil {
		return CounterResult{}, err
	}
	values := result.More.GetCounts()
	if len(values) != batch.adds {
		return CounterResult{}, c.wrap(verb, fmt.Errorf("%w: the site gave %d values for %d adds", ErrUnknownOutcome, len(values), batch.adds))
	}
	return CounterResult{newResult(result), slices.Clone(values)}, nil
}

// CounterBatch is a [Batch] for [Counters.Apply].
type CounterBatch struct {
	opList
	adds int
}

// Add adds an operation that adds amount to a counter.
func (b *CounterBatch) Add(key string, amount int64) {
	b.add(messages.Op_ADD, key, nil).Amount = amount
	b.adds++
}

// Delete adds an operation that removes a counter.
func (b *CounterBatch) Delete(key string) { b.add(messages.Op_DELETE, key, nil) }

// Reset empties the batch.
func (b *CounterBatch) Reset() { *b = CounterBatch{} }
