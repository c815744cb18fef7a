package main

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// setPartBytes is where a large set goes on in another entry, so that each fits
// in memory, and in a batch when it is imported.
const setPartBytes = 512 << 10

// scanEntries scans a tree of any mode. It tries each in turn, because asking for
// the mode would need a primary, which a stale scan must do without.
func scanEntries(ctx context.Context, client *kv.Client, tree string, options []kv.ScanOption, use func(jsonl.Entry) error) error {
	err := each(client.Tree(tree).Scan(ctx, options...), func(e kv.Entry) error { return use(jsonl.Plain(e)) })
	if errors.Is(err, kv.ErrWrongMode) {
		err = each(client.Counters(tree).Scan(ctx, options...), func(c kv.Counter) error {
			return use(jsonl.Entry{Mode: kv.ModeCounter, Key: c.Key, Count: c.Value})
		})
	}
	if errors.Is(err, kv.ErrWrongMode) {
		err = each(client.Registers(tree).Scan(ctx, options...), func(r kv.Register) error {
			return use(jsonl.Entry{Mode: kv.ModeRegister, Key: r.Key, Items: r.Values})
		})
	}
	if errors.Is(err, kv.ErrWrongMode) {
		err = gatherSets(client.Sets(tree).Scan(ctx, options...), use)
	}
	if errors.Is(err, kv.ErrWrongMode) {
		err = scanHistory(ctx, client, tree, options, use)
	}
	return err
}

func scanHistory(ctx context.Context, client *kv.Client, tree string, options []kv.ScanOption, use func(jsonl.Entry) error) error {
	return each(client.History(tree).Scan(ctx, options...), func(e kv.Entry) error { return use(jsonl.Plain(e)) })
}

func each[T any](items iter.Seq2[T, error], use func(T) error) error {
	for item, err := range items {
		if err == nil {
			err = use(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func gatherSets(members iter.Seq2[kv.SetMember, error], use func(jsonl.Entry) error) error {
	var set jsonl.Entry
	var bytes int
	flush := func() error {
		if len(set.Items) == 0 {
			return nil
		}
		return use(set)
	}
	err := each(members, func(m kv.SetMember) (err error) {
		if m.Key != set.Key || len(set.Items) == kv.MaxBatchOps || bytes >= setPartBytes {
			err = flush()
			set, bytes = jsonl.Entry{Mode: kv.ModeSet, Key: m.Key}, 0
		}
		set.Items = append(set.Items, []byte(m.Member))
		bytes += len(m.Key) + len(m.Member)
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}

// storeEntries stores entries of one mode, at least one, as an atomic batch that
// does no harm if it is repeated. It leaves out, and counts, those that have expired.
func storeEntries(ctx context.Context, client *kv.Client, tree string, entries []jsonl.Entry) (expired int, err error) {
	switch entries[0].Mode {
	case kv.ModeCounter:
		var batch kv.CounterBatch
		for _, e := range entries {
			batch.Delete(e.Key)
			batch.Add(e.Key, e.Count)
		}
		_, err = client.Counters(tree).Apply(ctx, &batch)
	case kv.ModeSet:
		var batch kv.SetBatch
		for _, e := range entries {
			for _, member := range e.Items {
				batch.Add(e.Key, string(member))
			}
		}
		_, err = client.Sets(tree).Apply(ctx, &batch)
	case kv.ModeRegister:
		var batch kv.RegisterBatch
		for _, e := range entries {
			batch.Put(e.Key, e.Items[0])
		}
		_, err = client.Registers(tree).Apply(ctx, &batch)
	case kv.ModeHistory:
		var batch kv.Batch
		for _, e := range entries {
			batch.Put(e.Key, e.Value)
		}
		_, err = client.History(tree).Apply(ctx, &batch)
	default:
		return storeValues(ctx, client.Tree(tree), entries)
	}
	return 0, err
}

func storeValues(ctx context.Context, tree *kv.Tree, entries []jsonl.Entry) (expired int, err error) {
	var batch kv.Batch
	now := time.Now()
	for _, e := range entries {
		switch {
		case e.Expires.IsZero():
			batch.Put(e.Key, e.Value)
		case e.Expires.After(now):
			batch.Put(e.Key, e.Value, kv.TTL(max(e.Expires.Sub(now), kv.MinTTL)))
		default:
			expired++
		}
	}
	if batch.Len() > 0 {
		_, err = tree.Apply(ctx, &batch)
	}
	return expired, err
}
