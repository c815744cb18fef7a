package main

import (
	"context"
	"fmt"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type failoverCommand struct {
	To   string     `placeholder:"NAME" help:"The mirror to hand over to. Default: the best one."`
	Site connection `embed:""`
}

func (c *failoverCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		primary, err := client.Failover(ctx, c.To)
		if err == nil {
			fmt.Println(primary, "is the primary")
		}
		return err
	})
}

type memberCommand struct {
	List    memberListCommand    `cmd:"" help:"List the members. To add one, start it with \"serve --join\"."`
	Remove  memberRemoveCommand  `cmd:"" help:"Take a member out of the site."`
	Promote memberPromoteCommand `cmd:"" help:"Give a replica or a standby witness a vote."`
	Demote  memberDemoteCommand  `cmd:"" help:"Take a member's vote away."`
}

type memberListCommand struct {
	JSON bool       `help:"Print the members as a JSON array."`
	Site connection `embed:""`
}

func (c *memberListCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		status, err := client.Status(ctx)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printJSON(status.Members)
		}
		return printMembers(status.Members)
	})
}

type memberChange struct {
	Name string     `arg:"" help:"The member's name."`
	Site connection `embed:""`
}

func (c *memberChange) run(ctx context.Context, done string, change func(*kv.Client, context.Context, string) error) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		err := change(client, ctx, c.Name)
		if err == nil {
			fmt.Println(done, c.Name)
		}
		return err
	})
}

type memberRemoveCommand struct{ memberChange }

func (c *memberRemoveCommand) Run(ctx context.Context) error {
	return c.run(ctx, "removed", (*kv.Client).RemoveMember)
}

type memberPromoteCommand struct{ memberChange }

func (c *memberPromoteCommand) Run(ctx context.Context) error {
	return c.run(ctx, "promoted", (*kv.Client).PromoteMember)
}

type memberDemoteCommand struct{ memberChange }

func (c *memberDemoteCommand) Run(ctx context.Context) error {
	return c.run(ctx, "demoted", (*kv.Client).DemoteMember)
}
