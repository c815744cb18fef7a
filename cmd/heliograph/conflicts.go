package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// previewCharacters of a value fit in a table.
const previewCharacters = 40

type linkConflictsCommand struct {
	Trees []string   `placeholder:"GLOB" help:"Only in the trees that match."`
	Limit int        `default:"100" placeholder:"N" help:"List at most so many, newest first. Default: ${default}."`
	JSON  bool       `help:"Print each on a line, with its whole value, as GET /v1/conflicts gives it."`
	Site  connection `embed:""`
}

func (c *linkConflictsCommand) Validate() error {
	if c.Limit < 1 {
		return errors.New("--limit is at least 1")
	}
	return nil
}

func (c *linkConflictsCommand) Run(ctx context.Context) error {
	if c.JSON {
		return c.each(ctx, jsonl.NewWriter(os.Stdout).WriteConflict)
	}
	var rows table
	err := c.each(ctx, func(conflict kv.Conflict) error {
		if rows.Writer == nil {
			rows = newTable("TREE", "KEY", "WON", "LOST", "LOST VALUE")
		}
		rows.row(conflict.Tree, conflict.Key, describeWrite(conflict.Won), describeWrite(conflict.Lost), preview(string(conflict.LostValue)))
		return nil
	})
	if rows.Writer != nil {
		return errors.Join(err, rows.Flush())
	}
	return err
}

func (c *linkConflictsCommand) each(ctx context.Context, use func(kv.Conflict) error) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		for query := (kv.ConflictQuery{Trees: trimmed(c.Trees), Limit: c.Limit}); query.Limit > 0; {
			page, err := client.Conflicts(ctx, query)
			if len(page) == 0 {
				return err
			}
			for _, conflict := range page {
				if err := use(conflict); err != nil {
					return err
				}
				query.Before, query.Limit = conflict.ID, query.Limit-1
			}
		}
		return nil
	})
}

func describeWrite(w kv.ConflictingWrite) string {
	verb := "put"
	if w.Deleted {
		verb = "deleted"
	}
	return fmt.Sprintf("%s %s %s", w.Site, verb, w.Time.Format("2006-01-02T15:04:05.000Z07:00"))
}

func preview(value string) string {
	if start := fmt.Sprintf("%.*s", previewCharacters, value); start != value {
		return start + "…"
	}
	return value
}
