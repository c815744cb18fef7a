package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"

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
	err := c.Site.eachEntry(ctx, c.Tree, c.freshness, options, func(entry kv.Entry) (err error) {
		switch {
		case c.JSON:
			err = lines.Write(entry.Key, entry.Value, entry.Version.String())
		case c.Keys:
			_, err = fmt.Fprintln(out, printable(entry.Key))
		default:
			_, err = fmt.Fprintf(out, "%s\t%s\n", printable(entry.Key), printable(string(entry.Value)))
		}
		return err
	})
	return cmp.Or(err, out.Flush())
}

type exportCommand struct {
	treeArgument
	freshness
	Site connection `embed:""`
}

func (c *exportCommand) Run(ctx context.Context) error {
	out := bufio.NewWriterSize(os.Stdout, outputBufferBytes)
	lines := jsonl.NewWriter(out)
	meter := newProgress()
	meter.enabled = meter.enabled && !isTerminal(os.Stdout)
	defer meter.clear()
	exported := 0
	err := c.Site.eachEntry(ctx, c.Tree, c.freshness, nil, func(entry kv.Entry) error {
		exported++
		meter.show("exported %d entries", exported)
		return lines.Write(entry.Key, entry.Value, "")
	})
	if err = cmp.Or(err, out.Flush()); err != nil && exported > 0 {
		return fmt.Errorf("the export is not complete: %w", err)
	}
	return err
}

func (c *connection) eachEntry(ctx context.Context, tree string, read freshness, options []kv.ScanOption, use func(kv.Entry) error) error {
	if read.Stale {
		options = append(options, kv.Stale())
	}
	return c.stream(ctx, read.Stale, func(client *kv.Client) error {
		for entry, err := range client.Tree(tree).Scan(ctx, options...) {
			if err == nil {
				err = use(entry)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

type treesCommand struct {
	Site connection `embed:""`
}

func (c *treesCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		trees, err := client.Trees(ctx)
		out := bufio.NewWriter(os.Stdout)
		for _, tree := range trees {
			fmt.Fprintln(out, tree.Name)
		}
		return cmp.Or(err, out.Flush())
	})
}
