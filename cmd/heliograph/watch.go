package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

type watchCommand struct {
	treeArgument
	Prefix     string       `help:"Only keys that start with this."`
	Initial    bool         `xor:"start" help:"Begin with a put for each key that exists, and then \"synced\"."`
	ResumeFrom *kv.Position `xor:"start" placeholder:"POSITION" help:"Begin just after the change that had this position."`
	Revision   *int64       `placeholder:"N" help:"In a history tree, begin with this revision's changes or, with --initial, with the keys as it left them."`
	Limit      uint32       `placeholder:"N" help:"End after this many puts, deletes and expiries."`
	Progress   bool         `help:"Print \"progress\", with a position, each second while the tree is quiet."`
	JSON       bool         `help:"Print each change, with its version and position, as a line of JSON."`
	Site       connection   `embed:""`
}

func (c *watchCommand) Run(ctx context.Context) error {
	options := []kv.WatchOption{kv.Prefix(c.Prefix)}
	if c.Initial {
		options = append(options, kv.WithInitial())
	}
	if c.ResumeFrom != nil {
		options = append(options, kv.ResumeFrom(*c.ResumeFrom))
	}
	if c.Revision != nil {
		options = append(options, kv.AtRevision(*c.Revision))
	}
	err := c.Site.stream(ctx, false, func(client *kv.Client) error {
		var printed uint32
		for change, err := range client.Tree(c.Tree).Watch(ctx, options...) {
			if err == nil {
				err = c.print(change)
			}
			if err != nil {
				return err
			}
			if change.Entry.Key != "" && c.Limit > 0 {
				if printed++; printed == c.Limit {
					break
				}
			}
		}
		return nil
	})
	// Ctrl-C is how a watch is meant to end.
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (c *watchCommand) print(change kv.Change) error {
	switch {
	case change.Kind == kv.ChangeProgress && !c.Progress:
		return nil
	case c.JSON:
		return jsonl.NewWriter(os.Stdout).WriteChange(change)
	}
	_, err := fmt.Println(strings.Join(changeColumns(change), "\t"))
	return err
}

func changeColumns(change kv.Change) []string {
	kind, key := string(change.Kind), printable(change.Entry.Key)
	switch {
	case key == "":
		return []string{kind, change.Position.String()}
	case change.Delta != nil:
		return append([]string{kind, key}, deltaColumns(change.Delta)...)
	case change.Kind == kv.ChangePut:
		return []string{kind, key, printable(string(change.Entry.Value))}
	}
	return []string{kind, key}
}

func deltaColumns(delta *kv.Delta) (columns []string) {
	if delta.Mode == kv.ModeSet {
		return []string{printable(delta.Member)}
	}
	for _, cell := range delta.Cells {
		if cell.Live && delta.Mode == kv.ModeCounter {
			columns = append(columns, fmt.Sprintf("%s=%d", cell.Writer, cell.Count))
		} else if cell.Live {
			columns = append(columns, printable(string(cell.Value)))
		}
	}
	return columns
}
