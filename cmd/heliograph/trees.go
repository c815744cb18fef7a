package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type treesCommand struct {
	List treesListCommand `cmd:"" default:"withargs" help:"List the trees. So does \"trees\" alone."`
	Drop treesDropCommand `cmd:"" help:"Delete a whole tree, here and at linked sites."`
}

type treesListCommand struct {
	Long bool       `short:"l" xor:"form" help:"Print each tree's mode and size too."`
	JSON bool       `xor:"form" help:"Print the same as a JSON array."`
	Site connection `embed:""`
}

func (c *treesListCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		trees, err := client.Trees(ctx)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printJSON(append([]kv.TreeInfo{}, trees...))
		case c.Long:
			table := newTable("NAME", "MODE", "KEYS", "SIZE")
			for _, tree := range trees {
				table.row(tree.Name, string(tree.Mode), about(tree)+fmt.Sprint(tree.Keys), about(tree)+humanize.IBytes(tree.Bytes))
			}
			return table.Flush()
		}
		out := bufio.NewWriter(os.Stdout)
		for _, tree := range trees {
			fmt.Fprintln(out, tree.Name)
		}
		return out.Flush()
	})
}

func about(tree kv.TreeInfo) string {
	if tree.Approximate {
		return "about "
	}
	return ""
}

type treesDropCommand struct {
	treeArgument
	consent
	Site connection `embed:""`
}

func (c *treesDropCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(listing context.Context, client *kv.Client) error {
		trees, err := client.Trees(listing)
		if err != nil {
			return err
		}
		question := fmt.Sprintf("The tree %q is not listed. Drop it all the same?", c.Tree)
		if i := slices.IndexFunc(trees, func(tree kv.TreeInfo) bool { return tree.Name == c.Tree }); i >= 0 {
			question = fmt.Sprintf("Delete the tree %q and its %s%s, here and at linked sites?", c.Tree, about(trees[i]), count(trees[i].Keys, "key"))
		}
		if err := c.ask(ctx, question); err != nil {
			return err
		}
		dropping, cancel := c.Site.step(ctx, bulkWait)
		defer cancel()
		if err := client.DropTree(dropping, c.Tree); err != nil {
			return err
		}
		fmt.Println("dropped", c.Tree)
		return nil
	})
}
