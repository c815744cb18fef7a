package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type leaseCommand struct {
	Grant  leaseGrantCommand  `cmd:"" help:"Make a lease, and print its id."`
	Renew  leaseRenewCommand  `cmd:"" help:"Have a lease last for its TTL from now."`
	Keep   leaseKeepCommand   `cmd:"" help:"Renew a lease until Ctrl-C."`
	Get    leaseGetCommand    `cmd:"" help:"Print a lease's TTL, what is left of it, and how many keys it has."`
	List   leaseListCommand   `cmd:"" help:"List the leases, with the first few keys and locks of each."`
	Revoke leaseRevokeCommand `cmd:"" help:"End a lease, and delete its keys."`
}

type leaseGrantCommand struct {
	TTL  time.Duration `arg:"" help:"How long it lasts after each renewal, such as 10s."`
	Site connection    `embed:""`
}

func (c *leaseGrantCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		lease, err := client.Leases().Grant(ctx, c.TTL)
		if err == nil {
			_, err = fmt.Println(lease)
		}
		return err
	})
}

type leaseArguments struct {
	ID   kv.LeaseID `arg:"" help:"What the grant printed."`
	Site connection `embed:""`
}

type leaseRenewCommand struct{ leaseArguments }

func (c *leaseRenewCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		ttl, err := client.Leases().Renew(ctx, c.ID)
		if err == nil {
			_, err = fmt.Println("renewed for", ttl)
		}
		return err
	})
}

type leaseKeepCommand struct{ leaseArguments }

func (c *leaseKeepCommand) Run(ctx context.Context) error {
	err := c.Site.stream(ctx, false, func(client *kv.Client) error { return client.Leases().Keep(ctx, c.ID) })
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how it is meant to end.
	}
	return err
}

type leaseGetCommand struct{ leaseArguments }

func (c *leaseGetCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		info, err := client.Leases().Get(ctx, c.ID)
		if err == nil {
			_, err = fmt.Printf("%v of %v left, with %s\n", info.Remaining.Round(time.Millisecond), info.TTL, count(info.Keys, "key"))
		}
		return err
	})
}

type leaseListCommand struct {
	Site connection `embed:""`
}

func (c *leaseListCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, longWait, func(ctx context.Context, client *kv.Client) error {
		table := newTable("ID", "TTL", "LEFT", "KEYS", "HOLDS")
		for after := (kv.LeaseID{}); ; {
			leases, err := client.Leases().List(ctx, after, kv.MaxListedLeases)
			if err != nil {
				return err
			}
			for _, lease := range leases {
				after = lease.ID
				table.row(lease.ID.String(), lease.TTL.String(), lease.Remaining.Round(time.Millisecond).String(), fmt.Sprint(lease.Keys), describeHolds(lease.Holds))
			}
			if len(leases) < kv.MaxListedLeases {
				return table.Flush()
			}
		}
	})
}

func describeHolds(holds []kv.Hold) string {
	var all []string
	for _, hold := range holds {
		text := fmt.Sprintf("%s %s/%s", hold.Kind, hold.Tree, hold.Key)
		if hold.Holder != "" {
			text += " as " + hold.Holder
		}
		if hold.Waiters > 0 {
			text += fmt.Sprintf(" (%d waiting)", hold.Waiters)
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

type leaseRevokeCommand struct{ leaseArguments }

func (c *leaseRevokeCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error { return client.Leases().Revoke(ctx, c.ID) })
}
