package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

const outputBufferBytes = 64 << 10

type scanCommand struct {
	treeArgument
	Prefix  string `help:"Only keys that start with this."`
	Start   string `placeholder:"KEY" help:"Only this key and those after it."`
	End     string `placeholder:"KEY" help:"Only keys before this one."`
	Limit   uint32 `placeholder:"N" help:"At most this many."`
	Reverse bool   `help:"From the last key to the first."`
	freshness
	pastRevision
	Keys bool       `xor:"form" help:"Print only the keys."`
	JSON bool       `xor:"form" help:"Print each key, value and version as a line of JSON."`
	Site connection `embed:""`
}

func (c *scanCommand) Run(ctx context.Context) error {
	options := []kv.ScanOption{kv.Prefix(c.Prefix), kv.Range(c.Start, c.End), kv.Limit(int(c.Limit))}
	if c.Reverse {
		options = append(options, kv.Reverse())
	}
	out := bufio.NewWriterSize(os.Stdout, outputBufferBytes)
	lines := jsonl.NewWriter(out)
	var previous string
	err := c.Site.eachEntry(ctx, c.Tree, c.freshness, c.Revision, options, func(entry jsonl.Entry) (err error) {
		switch {
		case c.JSON:
			err = lines.Write(entry)
		case !c.Keys:
			err = printEntry(out, entry)
		case entry.Key != previous: // A large set comes in parts.
			_, err = fmt.Fprintln(out, printable(entry.Key))
		}
		previous = entry.Key
		return err
	})
	return cmp.Or(err, out.Flush())
}

// printEntry gives each member of a set, and each value of a register, a line of its own.
func printEntry(out io.Writer, entry jsonl.Entry) error {
	values := entry.Items
	switch entry.Mode {
	case kv.ModeLWW, kv.ModeHistory:
		values = [][]byte{entry.Value}
	case kv.ModeCounter:
		values = [][]byte{strconv.AppendInt(nil, entry.Count, 10)}
	}
	for _, value := range values {
		if _, err := fmt.Fprintf(out, "%s\t%s\n", printable(entry.Key), printable(string(value))); err != nil {
			return err
		}
	}
	return nil
}

type exportCommand struct {
	treeArgument
	freshness
	pastRevision
	Site connection `embed:""`
}

func (c *exportCommand) Run(ctx context.Context) error {
	out := bufio.NewWriterSize(os.Stdout, outputBufferBytes)
	lines := jsonl.NewWriter(out)
	meter := newProgress()
	meter.enabled = meter.enabled && !isTerminal(os.Stdout)
	defer meter.clear()
	exported := 0
	err := c.Site.eachEntry(ctx, c.Tree, c.freshness, c.Revision, nil, func(entry jsonl.Entry) error {
		exported++
		meter.show("exported %d entries", exported)
		entry.Version = kv.Version{} // An import makes new ones.
		return lines.Write(entry)
	})
	if err = cmp.Or(err, out.Flush()); err != nil && exported > 0 {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	if err == nil && exported == 0 && isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "tree %s is empty; \"heliograph trees\" lists those that are not\n", c.Tree)
	}
	return err
}

func (c *connection) eachEntry(ctx context.Context, tree string, read freshness, revision *int64, options []kv.ScanOption, use func(jsonl.Entry) error) error {
	if read.Stale {
		options = append(options, kv.Stale())
	}
	return c.stream(ctx, read.Stale, func(client *kv.Client) error {
		if revision != nil {
			return scanHistory(ctx, client, tree, append(options, kv.AtRevision(*revision)), use)
		}
		return scanEntries(ctx, client, tree, options, use)
	})
}
