package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type drainCommand struct {
	Site connection `embed:""`
}

func (c *drainCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		unshipped, err := client.Drain(ctx)
		switch {
		case errors.Is(err, kv.ErrUnavailable) || errors.Is(err, context.Canceled):
			return advised{err, `If the site had begun to refuse writes, it does so until "heliograph undrain". ` + lagAdvice}
		case err != nil:
			return err
		}
		fmt.Println("drained: the site refuses writes, and every link has caught up")
		if len(unshipped) > 0 {
			fmt.Println("these trees are on no link, or are history trees, and were not shipped:", strings.Join(unshipped, ", "))
		}
		return nil
	})
}

type undrainCommand struct {
	Site connection `embed:""`
}

func (c *undrainCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		err := client.Undrain(ctx)
		if err == nil {
			fmt.Println("the site takes writes")
		}
		return err
	})
}
