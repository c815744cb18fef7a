package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/report"
	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const trickledRecords = 200

// pace is a way to write records.
type pace struct {
	name  string
	write func(shipment, context.Context, []record) error
}

var (
	trickle = pace{"trickle", shipment.oneByOne}
	bulk    = pace{"bulk", shipment.together}
)

func frameBytes(set string, p pace) report.Figure { return report.Figure{Title: set + ", " + p.name} }

func socketBytes(set string, p pace) report.Figure {
	return report.Figure{Title: set + ", " + p.name + ", in all"}
}

func wireBytes(ctx context.Context, b *bench) error {
	rows, err := b.compare(ctx,
		onPair("Uncompressed", 0, shipRecords(false), "--compression=none"),
		onPair("zstd", 0, shipRecords(false)),
		onPair("zstd, trained dictionary", 0, shipRecords(true), "--train-dictionaries"),
	)
	if err != nil {
		return err
	}
	var frames, sockets []report.Figure
	for _, p := range []pace{trickle, bulk} {
		for _, set := range recordSets {
			frames, sockets = append(frames, frameBytes(set, p)), append(sockets, socketBytes(set, p))
		}
	}
	b.say("Bytes of frames for each record. A trickle is one write at a time, and a bulk load %d.", manyCallers)
	b.table(rows, frames...)
	b.say("Bytes through the link's sockets for each record, in both directions.")
	b.table(rows, sockets...)
	return nil
}

// shipRecords gives each set a tree. Its first half goes unmeasured, so that a
// dictionary is never judged on the records that it was trained on.
func shipRecords(trained bool) func(context.Context, *run, *heliograph.Pair) (report.Round, error) {
	return func(ctx context.Context, r *run, pair *heliograph.Pair) (report.Round, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
		defer cancel()
		figures := report.Round{}
		for _, set := range recordSets {
			records, err := readRecords(set)
			if err != nil {
				return nil, err
			}
			s, half := shipment{pair, set}, len(records)/2
			if err := s.together(ctx, records[:half]); err != nil {
				return nil, err
			}
			if err := s.awaitTerms(ctx, trained); err != nil {
				return nil, err
			}
			trickled := half + min(r.scaled(trickledRecords), half/2)
			if err := errors.Join(s.weigh(ctx, trickle, records[half:trickled], figures), s.weigh(ctx, bulk, records[trickled:], figures)); err != nil {
				return nil, err
			}
		}
		return figures, nil
	}
}

type record struct {
	ID   string `json:"id"`
	line []byte
}

func readRecords(set string) ([]record, error) {
	lines, err := workload.Lines(recordFile(set))
	records := make([]record, len(lines))
	for i, line := range lines {
		records[i].line, err = line, errors.Join(err, json.Unmarshal(line, &records[i]))
	}
	return records, err
}

// shipment is one tree on its way between two sites.
type shipment struct {
	pair *heliograph.Pair
	tree string
}

func (s shipment) put(ctx context.Context, r record) error {
	_, err := s.pair.Client.Tree(s.tree).Put(ctx, r.ID, r.line)
	return err
}

func (s shipment) together(ctx context.Context, records []record) error {
	return workload.Each(ctx, len(records), manyCallers, func(ctx context.Context, i int) error { return s.put(ctx, records[i]) })
}

// oneByOne lets each record arrive before it writes the next, so that each has a frame of its own.
func (s shipment) oneByOne(ctx context.Context, records []record) error {
	next, stop := iter.Pull2(s.pair.Far.Client.Tree(s.tree).Watch(ctx))
	defer stop()
	change, err, _ := next()
	for _, r := range records {
		for err = errors.Join(err, s.put(ctx, r)); err == nil && change.Entry.Key != r.ID; {
			change, err, _ = next()
		}
	}
	return err
}

func (s shipment) awaitTerms(ctx context.Context, trained bool) error {
	return process.Poll(ctx, func() error {
		link, err := s.pair.Shipping(ctx, s.tree)
		if err == nil && (link.State != kv.LinkStreaming || trained != (link.Dictionary != 0)) {
			err = fmt.Errorf("tree %q is %s, with dictionary %d", s.tree, link.State, link.Dictionary)
		}
		return err
	})
}

func (s shipment) weigh(ctx context.Context, p pace, records []record, figures report.Round) error {
	before, err := s.carried(ctx)
	if err := errors.Join(err, p.write(s, ctx, records)); err != nil {
		return err
	}
	after, err := s.carried(ctx)
	figures[frameBytes(s.tree, p)] = float64(after.frames-before.frames) / float64(len(records))
	figures[socketBytes(s.tree, p)] = float64(after.sockets-before.sockets) / float64(len(records))
	return err
}

type carried struct{ frames, sockets uint64 }

func (s shipment) carried(ctx context.Context) (carried, error) {
	if err := s.pair.AwaitShipped(ctx); err != nil {
		return carried{}, err
	}
	link, err := s.pair.Shipping(ctx, s.tree)
	return carried{link.WireBytes, s.pair.Bytes()}, err
}
