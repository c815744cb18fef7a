package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type linkCommand struct {
	Add       linkAddCommand       `cmd:"" help:"Share trees with another site, or change which. That site must add this one too."`
	List      linkListCommand      `cmd:"" help:"List the links, and how each tree's shipping stands."`
	Remove    linkRemoveCommand    `cmd:"" help:"Stop sharing with a site. Both keep the data that they have."`
	Wait      linkWaitCommand      `cmd:"" help:"Wait until a site has all that has been written here."`
	Conflicts linkConflictsCommand `cmd:"" help:"List the keys that this site and another wrote at once, and the values that lost."`
	Reverse   linkReverseCommand   `cmd:"" help:"Hand one-way trees to the other site to write."`
	Resolve   linkResolveCommand   `cmd:"" help:"Decide for the trees that a link has blocked."`
}

type peerArgument struct {
	Peer string `arg:"" name:"site" help:"The other site's name."`
}

type linkAddCommand struct {
	peerArgument
	Addr    []string   `required:"" placeholder:"HOST:PORT" help:"The peer addresses, not the API addresses, of that site's data nodes."`
	Trees   []string   `placeholder:"GLOB" help:"Two-way trees, which both sites write, such as users or logs-*."`
	Send    []string   `placeholder:"GLOB" help:"One-way trees that only this site writes. The other must receive them."`
	Receive []string   `placeholder:"GLOB" help:"One-way trees that only the other site writes."`
	All     bool       `help:"Share every tree, two-way."`
	Elide   bool       `help:"Ask before sending a large value whether the other site has it."`
	Site    connection `embed:""`
}

func (c *linkAddCommand) Validate() error {
	if c.All == (len(c.Trees)+len(c.Send)+len(c.Receive) > 0) {
		return errors.New("give either --trees or --all; --send and --receive may go with --trees, or in its place")
	}
	return nil
}

func (c *linkAddCommand) Run(ctx context.Context) error {
	link := kv.Link{Site: c.Peer, Addresses: trimmed(c.Addr), Trees: trimmed(c.Trees), Send: trimmed(c.Send), Receive: trimmed(c.Receive), Elide: c.Elide}
	if c.All {
		link.Trees = []string{"*"}
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		err := client.AddLink(ctx, link)
		if err != nil {
			return err
		}
		fmt.Printf("added the link to %s, which must add this site too; \"heliograph link list\" shows whether it works\n", c.Peer)
		status, _ := client.Status(ctx) // The link is added, whether or not more can be said.
		for _, row := range status.Links {
			if row.Site == c.Peer && row.State == kv.LinkLocal {
				fmt.Printf("tree %s stays in this site, since %s\n", row.Tree, row.Reason)
			}
		}
		return nil
	})
}

type linkListCommand struct {
	JSON bool       `help:"Print the links as GET /v1/links does."`
	Site connection `embed:""`
}

type linkListing struct {
	Links   []kv.Link       `json:"links"`
	Status  []kv.LinkStatus `json:"status"`
	Drained bool            `json:"drained"`
}

func (c *linkListCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		links, err := client.Links(ctx)
		if err != nil {
			return err
		}
		status, err := client.Status(ctx)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printJSON(linkListing{append([]kv.Link{}, links...), status.Links, status.Drained})
		case len(links) == 0:
			return nil
		}
		// A site with no one-way tree has the columns that scripts know.
		columns := 4
		if slices.ContainsFunc(links, func(link kv.Link) bool { return len(link.Send)+len(link.Receive) > 0 }) {
			columns = 7
		}
		table := newTable([]string{"SITE", "ADDRESSES", "TREES", "ELIDE", "SEND", "RECEIVE", "REVERSED"}[:columns]...)
		for _, link := range links {
			table.row([]string{
				link.Site, strings.Join(link.Addresses, ","), strings.Join(link.Trees, ","), fmt.Sprint(link.Elide),
				strings.Join(link.Send, ","), strings.Join(link.Receive, ","), describeReversals(link.Reversals),
			}[:columns]...)
		}
		return errors.Join(table.Flush(), printLinks(status.Links))
	})
}

func describeReversals(reversals []kv.Reversal) string {
	var all []string
	for _, r := range reversals {
		all = append(all, fmt.Sprintf("%s to %s", r.Trees, r.Writer))
		if !r.Done {
			all[len(all)-1] += " (not confirmed)"
		}
	}
	return strings.Join(all, ", ")
}

type linkRemoveCommand struct {
	peerArgument
	Site connection `embed:""`
}

func (c *linkRemoveCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		err := client.RemoveLink(ctx, c.Peer)
		if err == nil {
			fmt.Println("removed the link to", c.Peer)
		}
		return err
	})
}

type linkWaitCommand struct {
	peerArgument
	Site connection `embed:""`
}

func (c *linkWaitCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		err := client.WaitLink(ctx, c.Peer)
		if err == nil {
			fmt.Println(c.Peer, "has caught up")
		} else if errors.Is(err, kv.ErrUnavailable) {
			return advised{err, lagAdvice}
		}
		return err
	})
}

const lagAdvice = `"heliograph link list" shows how each tree stands. To wait longer, raise --timeout.`

type linkResolveCommand struct {
	peerArgument
	Merge        bool     `help:"Keep what both sites hold. Keys that one had deleted may come back."`
	DiscardLocal bool     `help:"Replace this site's copy with the other's."`
	Trees        []string `placeholder:"GLOB" help:"Only the blocked trees that match. Default: all of them."`
	consent
	Site connection `embed:""`
}

func (c *linkResolveCommand) Validate() error {
	if c.Merge == c.DiscardLocal {
		return errors.New("give either --merge or --discard-local")
	}
	return nil
}

func (c *linkResolveCommand) Run(ctx context.Context) error {
	how := kv.Merge
	if c.DiscardLocal {
		how = kv.DiscardLocal
		if err := c.ask(ctx, fmt.Sprintf("Erase this site's copy of the blocked trees, and take %s's?", c.Peer)); err != nil {
			return err
		}
	}
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		err := client.ResolveLink(ctx, c.Peer, how, trimmed(c.Trees)...)
		if err == nil {
			fmt.Printf("resolved the link to %s: %s\n", c.Peer, how)
		}
		return err
	})
}

type linkReverseCommand struct {
	peerArgument
	Trees []string `required:"" placeholder:"GLOB" help:"The one-way trees to turn round."`
	Force bool     `help:"At the site that receives them, take them from a site that is gone, without what it had yet to ship."`
	consent
	Site connection `embed:""`
}

func (c *linkReverseCommand) Run(ctx context.Context) error {
	reverse, writer := (*kv.Client).ReverseLink, c.Peer
	if c.Force {
		reverse, writer = (*kv.Client).ForceReverseLink, "this site"
		if err := c.ask(ctx, fmt.Sprintf("Write these trees here, though %s may still be writing them?", c.Peer)); err != nil {
			return err
		}
	}
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		err := reverse(client, ctx, c.Peer, trimmed(c.Trees)...)
		if err == nil {
			fmt.Printf("reversed: %s writes %s\n", writer, strings.Join(trimmed(c.Trees), ", "))
		} else if errors.Is(err, kv.ErrUnknownOutcome) {
			return advised{err, "It is safe to run this again. " + lagAdvice}
		}
		return err
	})
}
