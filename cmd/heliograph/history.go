package main

import (
	"context"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// historyCommand has what scan, watch and export, which take a tree of any mode, do not.
type historyCommand struct {
	Put       historyPutCommand       `cmd:"" help:"Store a value, as a new revision."`
	Get       historyGetCommand       `cmd:"" help:"Print a value, as it is or as it was."`
	Del       historyDelCommand       `cmd:"" aliases:"delete" help:"Delete a key, or a range of keys, as one revision."`
	Revisions historyRevisionsCommand `cmd:"" help:"Print the first and the latest revision that can be read."`
	Compact   historyCompactCommand   `cmd:"" help:"Give up the revisions before one."`
}

// pastRevision is the flag of the commands that read.
type pastRevision struct {
	Revision *int64 `placeholder:"N" help:"In a history tree, read as this revision left it."`
}

type ifRevision struct {
	IfRevision *int64 `xor:"condition" placeholder:"N" help:"Only if the key was last put at this revision."`
}

type historyPutCommand struct {
	valueArguments
	Lease    *kv.LeaseID `placeholder:"ID" help:"Remove the key when this lease ends."`
	IfAbsent bool        `xor:"condition" help:"Only if the key does not exist."`
	ifRevision
	Site connection `embed:""`
}

func (c *historyPutCommand) Run(ctx context.Context) error {
	value, err := c.valueWithin(ctx, kv.MaxHistoryValueBytes)
	if err != nil {
		return err
	}
	var options []kv.PutOption
	if c.Lease != nil {
		options = append(options, kv.WithLease(*c.Lease))
	}
	if c.IfAbsent {
		options = append(options, kv.IfAbsent())
	}
	if c.IfRevision != nil {
		options = append(options, kv.IfRevision(*c.IfRevision))
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		result, err := client.History(c.Tree).Put(ctx, c.Key, value, options...)
		if err == nil {
			fmt.Printf("stored on %s as revision %d\n", count(result.Copies, "node"), result.Revision)
		}
		return err
	})
}

type historyGetCommand struct {
	keyArguments
	freshness
	pastRevision
	JSON bool       `help:"Print the key, the value and their revisions as JSON."`
	Site connection `embed:""`
}

func (c *historyGetCommand) Run(ctx context.Context) error {
	options := c.getOptions()
	if c.Revision != nil {
		options = append(options, kv.AtRevision(*c.Revision))
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		entry, err := client.History(c.Tree).Get(ctx, c.Key, options...)
		return c.printValue(entry, c.JSON, err)
	})
}

type historyDelCommand struct {
	deletion
	ifRevision
}

func (c *historyDelCommand) Validate() error {
	return c.validateWith("--if-revision", c.IfRevision != nil)
}

func (c *historyDelCommand) Run(ctx context.Context) error {
	var options []kv.DeleteOption
	if c.IfRevision != nil {
		options = append(options, kv.IfRevision(*c.IfRevision))
	}
	return c.run(ctx, "key",
		func(client *kv.Client) rangeDeleter { return client.History(c.Tree) },
		func(ctx context.Context, client *kv.Client) (kv.Result, error) {
			return client.History(c.Tree).Delete(ctx, c.Key, options...)
		})
}

type historyRevisionsCommand struct {
	treeArgument
	freshness
	JSON bool       `help:"Print them as JSON."`
	Site connection `embed:""`
}

func (c *historyRevisionsCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		revisions, err := client.History(c.Tree).Revisions(ctx, c.getOptions()...)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printJSON(revisions)
		}
		_, err = fmt.Printf("%d to %d\n", revisions.First, revisions.Latest)
		return err
	})
}

type historyCompactCommand struct {
	treeArgument
	Revision int64 `arg:"" help:"The first revision to keep."`
	consent
	Site connection `embed:""`
}

func (c *historyCompactCommand) Run(ctx context.Context) error {
	if err := c.ask(ctx, fmt.Sprintf("Give up every revision of tree %q before %d?", c.Tree, c.Revision)); err != nil {
		return err
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		err := client.History(c.Tree).Compact(ctx, c.Revision)
		if err == nil {
			fmt.Println("the first revision is now", c.Revision)
		}
		return err
	})
}
